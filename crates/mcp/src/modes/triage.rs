//! How a session and its kernel stand, for an agent that takes up its work again.

use std::collections::BTreeMap;

use assize_kernel::{Caller, Filed, Hold, HoldState, Kernel, Tag};
use assize_record::body::{Judgment, Receipt};
use assize_record::error::Result;
use assize_record::{Timestamp, Verdict};
use assize_runner::Named;
use serde::Serialize;

use crate::modes::epoch::{epoch_id, unsealed_epoch};

/// How many of a session's newest verdicts and receipts are counted, and how many things are listed.
const COUNTED: usize = 10_000;
const LISTED: usize = 10;

/// What a session has done, and what it has open.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Triage {
    /// Its verdicts, by kind.
    pub verdicts: BTreeMap<Verdict, u64>,
    /// Its actions that ran.
    pub actions: usize,
    /// Those of them that did not exit with 0.
    pub failed: usize,
    /// Its newest SEALs that can still be spent.
    pub unspent: Vec<Named>,
    /// Its newest holds.
    pub holds: Vec<Held>,
    /// Its epoch that is not yet sealed.
    pub epoch_id: Option<String>,
    /// Whether an operator has stopped all work.
    pub stopped: bool,
}

/// A hold, in short.
#[derive(Clone, Debug, Serialize)]
pub struct Held {
    /// Its id and action.
    #[serde(flatten)]
    pub hold: Named,
    /// Where it stands.
    pub state: HoldState,
}

/// The signs of life that anyone may ask for.
#[derive(Clone, Debug, Serialize)]
pub struct Pulse {
    /// The kernel's clock.
    pub time: Timestamp,
    /// How many entries the ledger has.
    pub entries: u64,
    /// Whether an operator has stopped all work.
    pub stopped: bool,
}

/// Reads the ledger, and writes nothing.
pub fn read_pulse(kernel: &Kernel) -> Result<Pulse> {
    let (entries, stop) = (kernel.ledger().reader().size()?, kernel.journal().stop()?);
    Ok(Pulse { time: kernel.now(), entries, stopped: stop.is_some() })
}

/// Sums up the caller's session.
pub fn triage_session(kernel: &Kernel, caller: &Caller) -> Result<Triage> {
    let journal = kernel.journal();
    let session = Tag::Session(&caller.session);
    let receipts = journal.newest::<Receipt>(session, COUNTED)?;
    let failed = |it: &&Filed<Receipt>| it.body.ending.status().is_some_and(|status| status != 0);
    let holds = kernel.holds()?.into_iter().rev().filter(|hold| hold.session == caller.session);
    let held = |it: Hold| Held { hold: Named { id: it.id, summary: it.summary }, state: it.state };
    let mut triage = Triage {
        actions: receipts.len(),
        failed: receipts.iter().filter(failed).count(),
        holds: holds.take(LISTED).map(held).collect(),
        epoch_id: unsealed_epoch(journal, &caller.session)?.map(|epoch| epoch_id(&epoch)),
        stopped: journal.stop()?.is_some(),
        ..Triage::default()
    };
    for verdict in journal.newest::<Judgment>(session, COUNTED)? {
        *triage.verdicts.entry(verdict.body.verdict).or_default() += 1;
        let listed = verdict.body.verdict == Verdict::Seal && triage.unspent.len() < LISTED;
        if listed && journal.check_spendable(&verdict).is_ok() {
            triage.unspent.push(Named { id: verdict.id, summary: verdict.body.summary });
        }
    }
    Ok(triage)
}
