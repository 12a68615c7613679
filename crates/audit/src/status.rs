//! The morning after: what happened in a workspace, and what waits.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;

use assize_kernel::{Filed, Hold, HoldState, Journal, Question, Tag};
use assize_reason::graph::fall_notices;
use assize_record::body::{Judgment, Notice, Receipt, Stop};
use assize_record::error::Result;
use assize_record::{Change, ChangeKind, Timestamp, Verdict, unplaced};
use assize_runner::{LostCopy, Named, Runner, alert_fault};
use assize_snapshot::{Store, Window};
use serde::Serialize;

use crate::agent_reports::{Mail, operator_mail};
use crate::failures::{Failures, failures};
use crate::witness::dispute_notices;

/// A summing-up of one workspace, or of all.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Status {
    /// The only copies that went, and that nobody has brought back or dismissed.
    pub lost: Vec<LostCopy>,
    /// How many more there are in other workspaces.
    pub lost_elsewhere: usize,
    /// What failed.
    #[serde(flatten)]
    pub failures: Failures,
    /// The workspace in which it was asked for.
    pub workspace: String,
    /// It covers every workspace, so its changes have whole paths.
    pub all: bool,
    /// From when.
    pub since: Timestamp,
    /// The stop that is in force.
    pub stop: Option<Filed<Stop>>,
    /// The notice that holds changes here.
    pub alarm: Option<Filed<Notice>>,
    /// The sessions, in the order in which they began.
    pub sessions: Vec<SessionSummary>,
    /// The net changes of them all.
    pub changes: Vec<Change>,
    /// Whether some receipt had more changes than it lists.
    pub more_changes: bool,
    /// The actions that have not ended.
    pub running: Vec<Named>,
    /// What the operator must know.
    pub notices: Vec<Filed<Notice>>,
    /// The holds that wait for a person, in any workspace.
    pub holds: Vec<Hold>,
    /// The decisions and blocks that agents have reported, in any workspace, and nobody has read.
    pub reports: Mail,
    /// Why the last alert did not reach the person.
    pub alert_fault: Option<String>,
}

/// What one session did.
#[derive(Clone, Debug, Serialize)]
pub struct SessionSummary {
    /// Its id.
    pub id: String,
    /// Its agent.
    pub agent: String,
    /// The first line of its prompt.
    pub title: Option<String>,
    /// Its last run of tests failed.
    pub tests_failed: bool,
    /// Its workspace.
    pub workspace: String,
    #[serde(skip)]
    began: u64,
    /// Its purpose.
    pub purpose: String,
    /// Its first action, in short.
    pub first: String,
    /// When it last proposed something.
    pub last: Timestamp,
    /// Its verdicts, by kind.
    pub verdicts: BTreeMap<Verdict, u64>,
    /// How many paths and refs it left changed.
    pub changed: usize,
    /// Whether those are more, since some receipt had more changes than it lists.
    pub more_changes: bool,
}

/// Sums up the workspace at `cwd` or, with `all` or where there is none, every workspace.
pub fn status(runner: &mut Runner, cwd: &Path, since: Timestamp, all: bool) -> Result<Status> {
    let (workspace, store) = (runner.workspace_with_history(cwd)?, runner.store()?);
    let all = all || assize_runner::find_site(runner.machine(), cwd)?.workspace.is_none();
    let mut tops = BTreeSet::from([workspace.clone()]);
    if all {
        tops.extend(
            store.timeline()?.workspaces()?.iter().filter_map(|it| Some(it.to_str()?.to_owned())),
        );
    }
    let mut running = Vec::new();
    for top in &tops {
        running.extend(runner.catch_up_in(&store, top, None, |_| false)?);
    }
    let lost = if all { runner.lost_anywhere(&store)? } else { runner.lost(&store, &workspace)? };
    let mut holds = runner.current_holds()?;
    holds.retain(|hold| hold.state == HoldState::Waiting);
    // Mail is the operator's, who reads it where the ledger is.
    let reports = match runner.api.client() {
        Some(_) => Default::default(),
        None => operator_mail(runner.kernel_mut(), false)?,
    };
    let (journal, timeline) = (runner.journal(), store.timeline()?);
    let mut status = Status {
        lost_elsewhere: journal.open_losses(None)?.len().saturating_sub(lost.len()),
        lost,
        all,
        since,
        stop: journal.stop()?,
        running: running
            .into_iter()
            .map(|start| Named { id: start.action(), summary: start.body.summary })
            .collect(),
        notices: dispute_notices(runner.kernel(), &workspace)?,
        holds,
        reports,
        alert_fault: alert_fault(runner.machine()),
        workspace,
        ..Status::default()
    };
    let mut names = Vec::new();
    for top in &tops {
        let own = Vec::from_iter(
            timeline.names_of(top.as_ref())?.iter().filter_map(|it| Some(it.to_str()?.to_owned())),
        );
        add_work(&mut status, (journal, &store), top, &own)?;
        names.extend(own);
        status.alarm = status.alarm.or(journal.alarm(top)?);
        status.notices.extend(journal.since(Tag::Workspace(top), since)?);
        status.notices.extend(match runner.api.client() {
            Some(client) => client.ask(&Question::Falls(top.clone(), since))?,
            None => fall_notices(runner.kernel(), top, since)?,
        });
    }
    let mut shown = HashSet::new();
    status.notices.retain(|it| shown.insert((it.id, it.body.text.clone())));
    status.sessions.sort_by_key(|session| session.began);
    status.failures =
        failures(journal, since, |place| all || names.iter().any(|it| it == unplaced(place).1))?;
    Ok(status)
}

/// Adds the sessions and the changes of the workspace `top`, which has had these `names`.
fn add_work(
    status: &mut Status,
    (journal, store): (Journal<'_>, &Store),
    top: &str,
    names: &[String],
) -> Result<()> {
    let (mut receipts, mut verdicts) = (Vec::new(), Vec::new());
    for name in names {
        receipts.extend(journal.since::<Receipt>(Tag::Changes(name), status.since)?);
        verdicts.extend(journal.since::<Judgment>(Tag::Workspace(name), status.since)?);
    }
    let mut receipts: Vec<&Receipt> = receipts.iter().rev().map(|entry| &entry.body).collect();
    receipts.sort_by_key(|receipt| receipt.from);
    let mut by_session = HashMap::<&str, Vec<&Receipt>>::new();
    for receipt in &receipts {
        by_session.entry(&receipt.session).or_default().push(receipt);
    }
    let mut sessions = BTreeMap::new();
    for Filed { seq, time, body, .. } in verdicts.into_iter().rev() {
        // A check at the command line is a session of its own, and did nothing.
        let is_check = body.verdict == Verdict::Seal && body.expires.is_none();
        // A command that is refused more adds to its one hold.
        let is_addition = body.case.circumstances.during.is_some() && body.hold.is_some();
        if is_check || is_addition && body.verdict == Verdict::Hold {
            continue;
        }
        let session = match sessions.entry(body.case.session) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let id = new.key().clone();
                let own = by_session.get(id.as_str()).map_or(&[][..], Vec::as_slice);
                new.insert(SessionSummary {
                    title: journal.title_at(&id, seq)?,
                    tests_failed: journal.has_last_failed(Tag::Tests(&id))?,
                    changed: net(own).len(),
                    more_changes: has_more_changes(own),
                    id,
                    agent: body.case.agent,
                    workspace: top.into(),
                    purpose: body.purpose,
                    first: body.summary,
                    began: seq,
                    last: time,
                    verdicts: BTreeMap::new(),
                })
            }
        };
        session.last = time;
        *session.verdicts.entry(body.verdict).or_default() += 1;
    }
    status.sessions.extend(sessions.into_values());
    for mut change in net_changes(journal, store, (top.as_ref(), &receipts))? {
        if status.all {
            change.path = Path::new(top).join(&change.path).to_string_lossy().into();
        }
        status.changes.push(change);
    }
    status.more_changes |= has_more_changes(&receipts);
    Ok(())
}

fn has_more_changes(receipts: &[&Receipt]) -> bool {
    receipts.iter().any(|receipt| receipt.changed > receipt.changes.len() as u64)
}

/// Leaves out a file that was edited and then put back, which the receipts alone do not show.
fn net_changes(
    journal: Journal<'_>,
    store: &Store,
    (top, receipts): (&Path, &[&Receipt]),
) -> Result<Vec<Change>> {
    let (mut changes, mut earliest) = (net(receipts), HashMap::new());
    for receipt in receipts.iter().rev() {
        let outside = receipt.changes.iter().filter(|change| change.path.starts_with('/'));
        earliest.extend(outside.filter_map(|it| Some((it.path.as_str(), receipt.snapshots?[0]))));
    }
    let created =
        receipts.iter().flat_map(|it| &it.changes).filter(|it| it.kind == ChangeKind::Created);
    let created = HashSet::<&Path>::from_iter(created.map(|it| Path::new(&it.path)));
    changes.retain(|Change { path, .. }| {
        let has_come_and_gone =
            |up: &Path| up.is_absolute() && created.contains(up) && !up.exists();
        if Path::new(path).ancestors().skip(1).any(has_come_and_gone) {
            return false;
        }
        let is_same = |id: &_| store.unchanged_since(*id, path.as_ref()).unwrap_or(false);
        !earliest.get(path.as_str()).is_some_and(is_same)
    });
    // A person may have made a file between two actions, so each is compared over its own changes.
    let (timeline, mut windows) = (store.timeline()?, HashMap::<&str, (Window, usize)>::new());
    for receipt in receipts {
        let Some([before, after]) = receipt.snapshots else { continue };
        for change in &receipt.changes {
            let own = windows.entry(&change.path).or_insert((Window { before, after }, 0));
            *own = (Window { after, ..own.0 }, own.1 + 1);
        }
    }
    let is_file = |name: &str| !["/", "git:", "db:"].iter().any(|it| name.starts_with(it));
    let is_by_path = |it: &Change| is_file(&it.path) && it.kind != ChangeKind::Created;
    changes.retain(|change| match windows.get(change.path.as_str()) {
        Some((window, 2..)) if is_by_path(change) => {
            !timeline.changed_below(*window, &top.join(&change.path)).is_ok_and(|it| it.is_empty())
        }
        _ => true,
    });
    // A traced receipt's own first snapshot holds what others did meanwhile.
    let first = receipts.first().map(|first| journal.start_of(first.action)).transpose()?.flatten();
    let last = receipts.last().and_then(|last| last.snapshots);
    if let (Some(before), Some([_, after])) = (first.and_then(|start| start.body.before), last)
        && let Ok(differences) = store.changes(Window { before, after })
    {
        let differing: HashSet<&str> = differences.iter().map(|d| d.name.as_str()).collect();
        changes.retain(|change| {
            change.path.starts_with('/')
                || is_by_path(change)
                || differing.contains(change.path.as_str())
        });
    }
    Ok(changes)
}

/// The changes of several receipts, oldest first, as one.
fn net(receipts: &[&Receipt]) -> Vec<Change> {
    let mut net = BTreeMap::<&str, Change>::new();
    for change in receipts.iter().flat_map(|receipt| &receipt.changes) {
        let earlier = net.remove(change.path.as_str());
        let kind = match (earlier.as_ref().map(|earlier| earlier.kind), change.kind) {
            (Some(ChangeKind::Created), ChangeKind::Deleted) => continue,
            (Some(ChangeKind::Created), _) => ChangeKind::Created,
            (Some(ChangeKind::Deleted), ChangeKind::Created) => ChangeKind::Modified,
            (_, kind) => kind,
        };
        let first_rows = earlier.as_ref().and_then(|it| it.rows).map(|[old, _]| old);
        let foreseen = change.foreseen && earlier.is_none_or(|earlier| earlier.foreseen);
        let rows = change.rows.map(|[old, new]| [first_rows.unwrap_or(old), new]);
        net.insert(&change.path, Change { path: change.path.clone(), kind, foreseen, rows });
    }
    net.into_values().collect()
}
