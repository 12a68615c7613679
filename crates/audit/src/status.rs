//! The morning after: what happened in a workspace, and what waits.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use assize_kernel::{Filed, Hold, HoldState, Journal, Question, Tag};
use assize_reason::graph::fall_notices;
use assize_record::body::{Judgment, Notice, Receipt, Stop};
use assize_record::error::Result;
use assize_record::{Change, ChangeKind, Timestamp, Verdict};
use assize_runner::{LostCopy, Named, Runner};
use assize_snapshot::{Store, Window};
use serde::Serialize;

use crate::agent_reports::{Mail, operator_mail};
use crate::witness::dispute_notices;

/// A summing-up of one workspace.
#[derive(Clone, Debug, Serialize)]
pub struct Status {
    /// The only copies that went, and that nobody has brought back or dismissed.
    pub lost: Vec<LostCopy>,
    /// The workspace.
    pub workspace: String,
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
}

/// What one session did.
#[derive(Clone, Debug, Serialize)]
pub struct SessionSummary {
    /// Its id.
    pub id: String,
    /// Its agent.
    pub agent: String,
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
}

/// Sums up the workspace at `cwd`.
pub fn status(runner: &mut Runner, cwd: &Path, since: Timestamp) -> Result<Status> {
    let workspace = runner.workspace_with_history(cwd)?;
    let store = runner.store()?;
    let running = runner.catch_up_in(&store, &workspace, None, |_| false)?;
    let mut lost = runner.lost(&store, &workspace)?;
    // A home is no workspace, and there a person looks for all.
    if assize_runner::find_site(runner.machine(), cwd)?.workspace.is_none() {
        lost = runner.lost_anywhere(&store)?;
    }
    // Mail is the operator's, who reads it where the ledger is.
    let (reports, falls) = match runner.api.client() {
        Some(client) => {
            (Default::default(), client.ask(&Question::Falls(workspace.clone(), since))?)
        }
        None => (
            operator_mail(runner.kernel_mut(), false)?,
            fall_notices(runner.kernel(), &workspace, since)?,
        ),
    };
    let (journal, here) = (runner.journal(), Tag::Workspace(&workspace));

    let (mut receipts, mut verdicts) = (Vec::new(), Vec::new());
    for name in store.timeline()?.names_of(workspace.as_ref())?.iter().filter_map(|it| it.to_str())
    {
        receipts.extend(journal.since::<Receipt>(Tag::Changes(name), since)?);
        verdicts.extend(journal.since::<Judgment>(Tag::Workspace(name), since)?);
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
        let (_, session) = sessions.entry(body.case.session.clone()).or_insert_with_key(|id| {
            let changed = by_session.get(id.as_str()).map_or(0, |own| net(own).len());
            let Judgment { summary: first, purpose, case, .. } = body.clone();
            let (id, agent, verdicts) = (id.clone(), case.agent, BTreeMap::new());
            (seq, SessionSummary { id, agent, purpose, first, last: time, verdicts, changed })
        });
        session.last = time;
        *session.verdicts.entry(body.verdict).or_default() += 1;
    }
    let sessions: BTreeMap<u64, SessionSummary> = sessions.into_values().collect();
    let mut holds = runner.api.holds()?;
    holds.retain(|hold| hold.state == HoldState::Waiting);
    Ok(Status {
        since,
        stop: journal.stop()?,
        alarm: journal.alarm(&workspace)?,
        sessions: sessions.into_values().collect(),
        lost,
        changes: net_changes(journal, &store, &receipts)?,
        more_changes: receipts.iter().any(|receipt| receipt.changed > receipt.changes.len() as u64),
        running: running
            .into_iter()
            .map(|start| Named { id: start.action(), summary: start.body.summary })
            .collect(),
        notices: [
            dispute_notices(runner.kernel(), &workspace)?,
            journal.since(here, since)?,
            falls,
        ]
        .concat(),
        holds,
        reports,
        workspace,
    })
}

/// Leaves out a file that was edited and then put back, which the receipts alone do not show.
fn net_changes(journal: Journal<'_>, store: &Store, receipts: &[&Receipt]) -> Result<Vec<Change>> {
    let (mut changes, mut earliest) = (net(receipts), HashMap::new());
    for receipt in receipts.iter().rev() {
        let outside = receipt.changes.iter().filter(|change| change.path.starts_with('/'));
        earliest.extend(outside.filter_map(|it| Some((it.path.as_str(), receipt.snapshots?[0]))));
    }
    changes.retain(|Change { path, .. }| {
        let is_same = |id: &_| store.unchanged_since(*id, path.as_ref()).unwrap_or(false);
        !earliest.get(path.as_str()).is_some_and(is_same)
    });
    // A traced receipt's own first snapshot holds what others did meanwhile.
    let first = receipts.first().map(|first| journal.start_of(first.action)).transpose()?.flatten();
    let last = receipts.last().and_then(|last| last.snapshots);
    if let (Some(before), Some([_, after])) = (first.and_then(|start| start.body.before), last)
        && let Ok(differences) = store.changes(Window { before, after })
    {
        let differing: HashSet<&str> = differences.iter().map(|d| d.name.as_str()).collect();
        changes.retain(|change| {
            change.path.starts_with('/') || differing.contains(change.path.as_str())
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
