//! The join of the graph to actions, in both directions: what rests on a claim (`impact`), and what a
//! change rests on (`why`).

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use assize_graph::Node;
use assize_kernel::{Filed, Journal, Kernel, Line, Story, Tag, tagged, unknown_claim};
use assize_ledger::Query;
use assize_record::act::{Act, Recheck};
use assize_record::body::{Body, Judgment, Notice, Receipt, Start};
use assize_record::error::{Error, Result};
use assize_record::memory::Memory;
use assize_record::{Ground, Hash, Timestamp, Verdict};
use assize_runner::{Runner, commits_made, resolve_paths};
use assize_snapshot::Window;
use serde::Serialize;

use super::{Argument, Edge, argument_of, edges_to};

/// Of how many acts the fallen claims are listed in `status`, the latest to fall.
const LISTED_FALLS: usize = 20;
/// How many acts, and how many verdicts, a glance at an impact takes in.
const GLANCE: usize = 50;

/// All that rests on an act or a claim, directly or through other acts.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Impact {
    /// The act or claim.
    #[serde(flatten)]
    pub ground: Ground,
    /// The acts, oldest first.
    pub acts: Vec<Argument>,
    /// The memories.
    pub memories: Vec<Remembered>,
    /// The actions that ran, newest first, which is the order in which to undo them.
    pub actions: Vec<Consequence>,
    /// The SEAL verdicts that have been neither used nor outlived.
    pub unused_verdicts: Vec<Hash>,
    /// It was cut short, so more may rest on it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
}

/// A memory. What it says may be private.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Remembered {
    /// Its id.
    pub id: Hash,
    /// Whether all that it rests on still stands.
    pub sound: bool,
}

/// An action that ran on the strength of a claim.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Consequence {
    /// Its id, which `undo` takes.
    pub id: Hash,
    /// The action, in short.
    pub summary: String,
    /// Its agent.
    pub agent: String,
    /// When it began.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// Its workspace.
    pub workspace: String,
    /// All that it cited.
    pub because: Vec<String>,
    /// How many paths and refs it changed.
    pub changed: u64,
    /// The commits at which it left the branches that it moved.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commits: Vec<String>,
    /// Whether all that it cited still stands.
    pub sound: bool,
    /// Whether an undo of it is in effect.
    pub undone: bool,
}

/// A claim that is down.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Fall {
    /// The question of its act.
    pub question: String,
    /// The agent whose act brought it down. None if it went stale.
    pub by: Option<String>,
    /// The claim, and all that rests on it.
    pub impact: Impact,
}

/// What rests on an act, with all its claims, or on one claim.
pub fn impact_of(kernel: &Kernel, id: &str) -> Result<Impact> {
    impact_within(kernel, id, None)
}

/// As much of that as one page can show, at a cost that does not grow with the rest.
pub fn glance_at_impact(kernel: &Kernel, id: &str) -> Result<Impact> {
    impact_within(kernel, id, Some(GLANCE))
}

fn impact_within(kernel: &Kernel, id: &str, limit: Option<usize>) -> Result<Impact> {
    let most = limit.unwrap_or(usize::MAX);
    let journal = kernel.journal();
    let ground = kernel.grounds(&[id.into()], None)?.pop().ok_or_else(|| unknown_claim(id))?;
    let (act, name) = Ground::parse(&ground.id).ok_or_else(|| unknown_claim(id))?;
    let (own, resting) = journal.with_graph(|index| {
        let own = index.act(act)?;
        let claims = own.addressed().filter(|(_, it)| name.is_none_or(|name| it.name == name));
        let resting = assize_graph::resting_on(index, claims.map(|(at, _)| at).collect(), most)?;
        Ok((own, resting))
    })?;
    let ids = |node: &Node| {
        let claims = node.claims.iter().map(|claim| node.id_of(claim));
        Vec::from_iter(claims.chain([node.id.to_string()]))
    };
    let needed = name.is_some_and(|name| own.needs(name)).then_some(&own);
    let mut reached: HashSet<String> = resting.iter().flat_map(ids).collect();
    reached.extend(name.map_or_else(|| ids(&own), |_| vec![ground.id.clone()]));
    reached.extend(needed.map(|own| own.id.to_string()));

    let (mut verdicts, mut memories) = (BTreeMap::new(), Vec::new());
    let mut read = 0;
    for node in [&own].into_iter().chain(&resting) {
        if read >= most {
            break;
        }
        let cites = |it: &Filed<Judgment>| {
            it.body.case.grounds.iter().any(|ground| reached.contains(&ground.id))
        };
        let found =
            journal.find::<Judgment>(Query { limit, ..tagged(Some(Tag::RestsOn(node.id))) })?;
        read += found.len();
        let found = found.into_iter().filter(cites);
        verdicts.extend(found.map(|verdict| (verdict.seq, verdict)));
        memories.extend(memories_on(journal, node.id, &reached)?);
    }
    memories.sort_by_key(|it| it.id);
    memories.dedup_by_key(|it| it.id);
    let (mut actions, mut unused_verdicts) = (Vec::new(), Vec::new());
    for verdict in verdicts.into_values() {
        let live = verdict.body.expires.is_some_and(|expires| expires > kernel.now());
        match journal.start_of(verdict.id)? {
            Some(start) => actions.push((start.seq, consequence(kernel, verdict, &start)?)),
            None if live && verdict.body.verdict == Verdict::Seal => {
                unused_verdicts.push(verdict.id);
            }
            None => {}
        }
    }
    actions.sort_by_key(|(seq, _)| std::cmp::Reverse(*seq));
    let acts = needed.into_iter().chain(&resting).map(|node| argument_of(journal, node));
    Ok(Impact {
        acts: acts.collect::<Result<_>>()?,
        memories,
        actions: actions.into_iter().map(|(_, action)| action).collect(),
        unused_verdicts,
        partial: read.max(resting.len()) >= most,
        ground,
    })
}

/// The latest claims that fell since then and are still down, each filed under the act or
/// recheck that brought it down. They are worked out from the graph and never stored, so a crash loses none,
/// and one that is reinstated drops out.
pub fn fallen_claims(kernel: &Kernel, since: Timestamp) -> Result<Vec<Filed<Fall>>> {
    let journal = kernel.journal();
    let latest = journal
        .last::<Act>(None)?
        .map(|it| it.time)
        .max(journal.last::<Recheck>(None)?.map(|it| it.time));
    if latest.is_none_or(|time| time < since) {
        return Ok(Vec::new());
    }
    let falls = kernel.journal().with_graph(|index| {
        let (latest, mut falls) = ("WHERE fell IS NOT NULL ORDER BY fell DESC LIMIT ?", Vec::new());
        for node in index.nodes(latest, [LISTED_FALLS])? {
            for claim in node.claims.iter().filter(|claim| !claim.stands()) {
                let cause =
                    claim.down_since().map(|seq| journal.reader.at(seq)).transpose()?.flatten();
                let Some(cause) = cause.filter(|it| it.entry.time >= since) else { continue };
                let by = index.nodes("WHERE seq = ?", [cause.entry.seq])?.pop().map(|it| it.agent);
                falls.push((node.id_of(claim), Filed::at(&cause, by)));
            }
        }
        Ok(falls)
    })?;
    let fall = |(claim, Filed { id, seq, time, body: by }): (String, Filed<Option<String>>)| {
        let impact = glance_at_impact(kernel, &claim)?;
        let act = kernel.journal().get::<Act>(impact.ground.act().unwrap_or_default())?;
        let question =
            act.ok_or_else(|| unknown_claim(&claim))?.body.reasoning.framing.logic.question;
        Ok(Filed { id, seq, time, body: Fall { question, by, impact } })
    };
    falls.into_iter().map(fall).collect()
}

/// The same, as notices.
pub fn fall_notices(
    kernel: &Kernel,
    workspace: &str,
    since: Timestamp,
) -> Result<Vec<Filed<Notice>>> {
    let notice = |Filed { id, seq, time, body: Fall { by: agent, impact, .. } }: Filed<Fall>| {
        let Impact { ground, acts, memories, actions, partial, .. } = impact;
        let (claim, done) = (Ground::short(&ground.id), actions.iter().filter(|it| !it.undone));
        let cause = agent
            .map_or("After a change in its source".into(), |it| format!("After this act of {it}"));
        let text = format!(
            "{cause}, the claim {claim} of {} is {}. Resting on it{}: \
             actions {}, acts {}, memories {}. See `assize impact {claim}`.",
            ground.author,
            ground.standing,
            if partial { " at least" } else { "" },
            done.count(),
            acts.len(),
            memories.len(),
        );
        let body = Notice { action: None, workspace: workspace.into(), text, alarm: false };
        Filed { id, seq, time, body }
    };
    Ok(fallen_claims(kernel, since)?.into_iter().map(notice).collect())
}

fn consequence(
    kernel: &Kernel,
    verdict: Filed<Judgment>,
    start: &Filed<Start>,
) -> Result<Consequence> {
    let (journal, Judgment { summary, mut case, .. }) = (kernel.journal(), verdict.body);
    let (workspace, receipt) = (case.place(), journal.receipt_of(verdict.id)?);
    journal.reweigh(&mut case.grounds)?;
    Ok(Consequence {
        commits: receipt.iter().flat_map(|it| commits_made(kernel.machine(), &it.body)).collect(),
        sound: case.grounds.iter().all(Ground::is_sound),
        id: verdict.id,
        summary,
        agent: case.agent,
        time: start.time,
        workspace,
        because: case.grounds.into_iter().map(|ground| ground.id).collect(),
        changed: receipt.map_or(0, |receipt| receipt.body.changed),
        undone: journal.is_undone(verdict.id)?,
    })
}

/// The memories that now cite an act or its claims, as far as those are among `reached`.
fn memories_on(
    journal: Journal<'_>,
    act: Hash,
    reached: &HashSet<String>,
) -> Result<Vec<Remembered>> {
    let mut found = Vec::new();
    for revision in journal.all::<Memory>(Tag::RestsOn(act))? {
        found.extend(journal.memory(revision.id)?);
    }
    found.retain(|newest| newest.body.relies_on.iter().any(|id| reached.contains(id)));
    let remembered = |newest: &Filed<Memory>| {
        let sound = journal.weigh(&newest.body.relies_on)?.iter().all(Ground::is_sound);
        Ok(Remembered { id: newest.memory_id(), sound })
    };
    found.iter().map(remembered).collect()
}

/// How many acts are followed back through what they rely on, the nearest first.
const FOLLOWED: usize = 64;

/// Why something was done or is believed.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Why {
    /// The action, unless an act or a memory was asked about.
    pub action: Option<Story>,
    /// The approvals and grants that let it through.
    pub approvals: Vec<Line>,
    /// What it cites, as that stands now.
    pub because: Vec<Ground>,
    /// Those acts, and then the ones that they rely on.
    pub acts: Vec<Argument>,
    /// What later acts have made of their claims.
    pub examinations: Vec<Edge>,
    /// The prompt on which the action's session was at work.
    pub prompt: Option<assize_kernel::Asked>,
}

/// Explains a file, an action, an act, a claim or a memory.
pub fn explain(runner: &Runner, cwd: &Path, subject: &str) -> Result<Why> {
    let journal = runner.journal();
    let exists = cwd.join(subject).symlink_metadata().is_ok();
    let entry = journal.entry(subject.split('#').next().unwrap_or(subject)).ok();
    let mut why = Why::default();
    let action = match entry.filter(|_| !exists) {
        None => Some(last_change(runner, cwd, subject)?),
        Some(sealed) if journal.get::<Act>(sealed.id)?.is_some() => {
            why.because = runner.kernel().grounds(&[subject.into()], None)?;
            None
        }
        Some(sealed) if sealed.entry.kind == Memory::KIND => {
            let grounds = journal.memory(sealed.id)?.map(|newest| newest.body.relies_on);
            why.because = runner.kernel().weigh_afresh(&grounds.unwrap_or_default())?;
            None
        }
        Some(_) => Some(journal.action_id(subject)?),
    };
    if let Some(action) = action {
        if let Some(Filed { seq, body, .. }) = journal.get::<Judgment>(action)? {
            why.prompt = journal.prompt_at(&body.case.session, seq)?;
            let line = |id: &Hash| journal.line(&journal.entry(&id.to_string())?);
            why.approvals = body.cites.iter().map(line).collect::<Result<_>>()?;
            why.because = body.case.grounds;
            runner.kernel().recheck(&why.because)?;
            journal.reweigh(&mut why.because)?;
        }
        let story = runner.kernel().show(&action.to_string())?;
        why.action = Some(Story { attachments: Default::default(), ..story });
    }
    if !why.because.is_empty() {
        (why.acts, why.examinations) = follow(runner.kernel(), &why.because)?;
    }
    Ok(why)
}

fn follow(kernel: &Kernel, grounds: &[Ground]) -> Result<(Vec<Argument>, Vec<Edge>)> {
    let journal = kernel.journal();
    journal.with_graph(|index| {
        let mut queue: VecDeque<Hash> = grounds.iter().filter_map(Ground::act).collect();
        let (mut seen, mut acts, mut edges) = (HashSet::new(), Vec::new(), Vec::new());
        while let Some(id) = queue.pop_front().filter(|_| acts.len() < FOLLOWED) {
            if seen.insert(id) {
                let node = index.act(id)?;
                let act = argument_of(journal, &node)?;
                queue.extend(act.relies_on.iter().filter_map(|id| Some(Ground::parse(id)?.0)));
                edges.extend(edges_to(index, journal, &node)?);
                acts.push(act);
            }
        }
        Ok((acts, edges))
    })
}

/// The last action that changed a file, or anything in a folder.
fn last_change(runner: &Runner, cwd: &Path, path: &str) -> Result<Hash> {
    let workspace = runner.workspace_with_history(cwd)?;
    let wanted = resolve_paths(cwd, &[path.into()]);
    let inside = |path: PathBuf| wanted.iter().any(|wanted| path.starts_with(wanted));
    let store = runner.store()?;
    let changes_it = |Filed { body, .. }: &Filed<Receipt>| {
        // A receipt outlasts its snapshots, but lists only the first of many changes.
        let more = body.snapshots.filter(|_| body.changed > body.changes.len() as u64);
        let more = more.and_then(|[before, after]| store.changes(Window { before, after }).ok());
        let listed = body.changes.iter().map(|change| Path::new(&workspace).join(&change.path));
        Ok(listed.chain(more.into_iter().flatten().filter_map(|it| it.path)).any(inside))
    };
    let found = runner.journal().first_back(Tag::Changes(&workspace), changes_it)?;
    found.map(|receipt| receipt.body.action).ok_or_else(|| {
        let fault = format!("`{path}` is no entry's id, and no action has changed it here");
        Error::Input(format!("{fault}; `assize log` lists what ran"))
    })
}
