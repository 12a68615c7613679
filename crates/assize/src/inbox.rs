//! What a person needs in the morning: what waits, and what was done.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use assize_audit::failures::{Failures, failures};
use assize_kernel::{Filed, HoldState, Journal, Tag, of_kind, tagged};
use assize_ledger::Query;
use assize_reason::graph::{Fall, fallen_claims};
use assize_record::Timestamp;
use assize_record::body::{
    Authority, Grant, Judgment, Notice, Receipt, Resume, Signed, Statement, Stop,
};
use assize_record::error::Result;
use assize_runner::{LostCopy, Named, Runner, alert_fault, lost_copy};
use serde::Serialize;

use crate::approval::HoldView;

/// Items under one heading.
const LISTED: usize = 10;
const LISTED_LOSSES: usize = 50;
/// Receipts of one session that are read from before the time in question.
const EARLIER: usize = 2_000;
/// Actions that are summed up however long that takes.
const COUNTED: u64 = 500;
/// How long each heading is searched for.
const PATIENCE: Duration = Duration::from_millis(30);

/// The inbox, for all workspaces.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Inbox {
    /// The size of the ledger, which a resume names.
    pub seen: u64,
    /// From when it sums up.
    #[schemars(with = "String")]
    pub since: Timestamp,
    /// The stop that is in force.
    pub stop: Option<Filed<Stop>>,
    /// The notices that hold changes in a workspace until an operator resumes.
    pub alarms: Vec<Filed<Notice>>,
    /// The only copies that went, and that nobody has brought back or dismissed, newest first.
    pub lost: Vec<LostCopy>,
    /// How many older ones there are.
    pub more_lost: usize,
    /// What failed.
    #[serde(flatten)]
    pub failures: Failures,
    /// The actions that have not ended.
    pub running: Vec<Named>,
    /// Why the last alert did not reach the person.
    pub alert_fault: Option<String>,
    /// The holds that need a person, newest first.
    pub waiting: Vec<HoldView>,
    /// The newest of those that are approved and not yet run, denied, or beyond approval.
    pub answered: Vec<HoldView>,
    /// The `before` with which to go on to older holds.
    pub next: Option<u64>,
    /// The grants that are in force.
    pub grants: Vec<Filed<Statement<Grant>>>,
    /// The claims that fell, with what was done on their strength.
    pub fallen: Vec<Filed<Fall>>,
    /// What else the operator must know.
    pub notices: Vec<Filed<Notice>>,
    /// What was done.
    pub work: Work,
}

/// Sums up the time from `since`, and lists the holds before the entry `before`.
pub fn inbox(runner: &mut Runner, since: Timestamp, before: Option<u64>) -> Result<Inbox> {
    let running = runner.close_interrupted()?.into_iter();
    let running =
        running.map(|start| Named { id: start.action(), summary: start.body.summary }).collect();
    let newest = runner.journal().find::<Judgment>(Query {
        before,
        limit: Some(LISTED),
        ..tagged(Some(Tag::AnyHold))
    })?;
    let began = Instant::now();
    for hold in newest.iter().take_while(|_| began.elapsed() < 2 * PATIENCE) {
        runner.close_if_moot(&hold.id.to_string())?;
    }
    let kernel = runner.kernel();
    let (journal, limits) = (kernel.journal(), kernel.base_constitution()?.limits);
    let (seen, first) = (journal.size()?, journal.size_at(since)?);

    let holds = journal.recent_holds(&limits)?;
    let (mut waiting, mut answered) = (Vec::new(), Vec::new());
    let next = journal.scan(&[holds], before, PATIENCE, |sealed| {
        if answered.len() >= LISTED && journal.answers(sealed.id)?.1.is_some() {
            return Ok(true);
        }
        match HoldView::listed(kernel, sealed, &limits)? {
            Some(view) if view.state() != Some(HoldState::Waiting) => answered.push(view),
            Some(_) if waiting.len() == LISTED => return Ok(false),
            view => waiting.extend(view),
        }
        Ok(true)
    })?;
    answered.truncate(LISTED);

    let resumed = journal.last::<Signed<Resume>>(None)?;
    let resumed = resumed.map_or(0, |resume| resume.body.statement.says.seen);
    let (mut alarms, mut notices) = (Vec::new(), Vec::new());
    let recent = Query { after: first.min(resumed).checked_sub(1), ..of_kind::<Notice>() };
    journal.scan(&[recent], None, PATIENCE, |sealed| {
        match journal.notice(sealed)? {
            notice if notice.body.alarm && notice.seq >= resumed => alarms.push(notice),
            notice => notices.extend((notice.seq >= first).then_some(notice)),
        }
        Ok(true)
    })?;
    alarms.truncate(LISTED);
    notices.truncate(LISTED);

    let lost = journal.open_losses(None)?;
    Ok(Inbox {
        more_lost: lost.len().saturating_sub(LISTED_LOSSES),
        failures: failures(journal, since, |_| true)?,
        running,
        alert_fault: alert_fault(kernel.machine()),
        seen,
        since,
        stop: journal.stop()?,
        alarms,
        lost: lost
            .into_iter()
            .take(LISTED_LOSSES)
            .map(|it| lost_copy(journal, it))
            .collect::<Result<_>>()?,
        waiting,
        answered,
        next,
        grants: journal.grants()?,
        fallen: fallen_claims(kernel, since)?,
        notices,
        work: work_since(journal, first)?,
    })
}

/// What agents did in some time.
#[derive(Debug, Default, Serialize, schemars::JsonSchema)]
pub struct Work {
    /// How many actions ran.
    pub actions: u64,
    /// How many changes they made to paths and refs.
    pub changes: u64,
    /// How many actions and undos made those.
    pub changing: u64,
    /// How many actions and acts got SABAR or VOID. Holds are listed apart, as what waits.
    pub refused: u64,
    /// There was too much to count, so these are the least that there were.
    pub partial: bool,
    /// The sessions that changed something, the last first.
    pub sessions: Vec<Stint>,
}

/// What one session changed.
#[derive(Debug, Default, Serialize, schemars::JsonSchema)]
pub struct Stint {
    /// Its id.
    pub session: String,
    /// Its agent.
    pub agent: String,
    /// Its purpose.
    pub purpose: String,
    /// The first line of its prompt.
    pub title: Option<String>,
    /// Its last run of tests failed.
    pub tests_failed: bool,
    /// Its workspace.
    pub workspace: String,
    /// When it last changed something.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// That action, in short.
    pub last: String,
    /// Whether all of its changes have been undone.
    pub undone: bool,
    /// How many of its actions changed something, before the time in question too.
    pub actions: u64,
    /// The paths and refs that they changed.
    pub paths: BTreeSet<String>,
    /// How many further changes they made, which their receipts do not list.
    pub unlisted: u64,
    /// The place of the earliest of those actions that is counted.
    #[serde(skip)]
    from: u64,
}

/// Sums up the entries from `first` on.
fn work_since(journal: Journal<'_>, first: u64) -> Result<Work> {
    let (mut work, after) = (Work::default(), first.checked_sub(1));
    let mut places = HashMap::new();
    let receipts = Query { after, ..of_kind::<Receipt>() };
    let began = Instant::now();
    let cut = journal.scan(&[receipts], None, Duration::MAX, |sealed| {
        if work.actions >= COUNTED && began.elapsed() > 2 * PATIENCE {
            return Ok(false);
        }
        let Some(Filed { time, body: receipt, .. }) = journal.typed::<Receipt>(sealed)? else {
            // It is withheld, and lies in another home.
            work.actions += 1;
            return Ok(true);
        };
        work.changing += u64::from(receipt.changed > 0);
        if receipt.authority == Authority::Person {
            return Ok(true);
        }
        work.actions += 1;
        work.changes += receipt.changed;
        if receipt.changed == 0 {
            return Ok(true);
        }
        if !places.contains_key(&receipt.session) {
            places.insert(receipt.session.clone(), work.sessions.len());
            work.sessions.push(stint_of(journal, &receipt, time)?);
        }
        if let Some(stint) = places.get(&receipt.session).and_then(|at| work.sessions.get_mut(*at))
        {
            stint.add(journal, receipt)?;
        }
        Ok(true)
    })?;
    for stint in &mut work.sessions {
        // Its undo takes back all of it.
        let first = stint.from;
        let earlier = journal.find::<Receipt>(Query {
            before: Some(first),
            limit: Some(EARLIER),
            ..tagged(Some(Tag::Session(&stint.session)))
        })?;
        earlier
            .into_iter()
            .filter(|it| it.body.changed > 0)
            .try_for_each(|it| stint.add(journal, it.body))?;
        stint.title = journal.title_at(&stint.session, first)?;
    }
    let refusals = Query { after, ..tagged(Some(Tag::Refused)) };
    let also_cut = journal.scan(&[refusals], None, PATIENCE / 2, |sealed| {
        let verdict = sealed.entry.body.get("verdict");
        work.refused += u64::from(verdict.is_some_and(|verdict| verdict != "HOLD"));
        Ok(true)
    })?;
    Ok(Work { partial: cut.or(also_cut).is_some(), ..work })
}

impl Stint {
    fn add(&mut self, journal: Journal<'_>, receipt: Receipt) -> Result<()> {
        (self.actions, self.from) = (self.actions + 1, receipt.from);
        self.undone = self.undone && journal.is_undone(receipt.action)?;
        self.unlisted += receipt.changed.saturating_sub(receipt.changes.len() as u64);
        self.paths.extend(receipt.changes.into_iter().map(|change| change.path));
        Ok(())
    }
}

fn stint_of(journal: Journal<'_>, last: &Receipt, time: Timestamp) -> Result<Stint> {
    let start = journal.start_of(last.action)?.map(|start| start.body);
    let verdict = journal.get::<Judgment>(last.action)?;
    Ok(Stint {
        session: last.session.clone(),
        tests_failed: journal.has_last_failed(Tag::Tests(&last.session))?,
        workspace: start.as_ref().map(|start| start.place()).unwrap_or_default(),
        agent: start.map(|start| start.agent).unwrap_or_default(),
        purpose: verdict.map(|verdict| verdict.body.purpose).unwrap_or_default(),
        time,
        last: last.summary.clone(),
        undone: true,
        ..Stint::default()
    })
}
