//! One event of a host, from its hook to its reply. The hook has read it with the host's own folder
//! and variables, so the rest can be done here or by the resident process.

use std::time::Instant;

use assize_kernel::{Caller, Machine};
use assize_record::error::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::handle::Runner;
use crate::host::{Answer, HostCall, HostResult};
use crate::resident::{self, NoReply};

/// What a hook reports.
#[derive(Serialize, Deserialize)]
pub struct HostEvent {
    /// Whose it is.
    pub caller: Caller,
    /// The subagent that has gone on, so that its batch is over.
    pub ends_batch_of: Option<String>,
    /// What has happened.
    pub kind: EventKind,
}

/// What has happened in a host.
#[derive(Serialize, Deserialize)]
pub enum EventKind {
    /// A person has given this prompt.
    TurnStart(String),
    /// The turn is over.
    TurnEnd,
    /// A call is about to run.
    Before {
        /// The call.
        call: HostCall,
        /// See [`Runner::before`].
        batch: Option<String>,
        /// It may have been announced already.
        may_repeat: bool,
    },
    /// A call has run, and this is how it ended and all that it gave.
    After(HostCall, HostResult, Value),
    /// Nothing but the end of a batch.
    Other,
}

/// What the hook is to pass on.
#[derive(Serialize, Deserialize)]
pub enum HostReply {
    /// The answer before a call.
    Answer(Answer),
    /// What the agent must be told, if anything.
    Told(Option<String>),
    /// A call's result with its secrets masked, and what the agent must be told, or why the receipt
    /// could not be sealed.
    Masked(Value, Result<Option<String>, String>),
}

impl HostEvent {
    /// Has it answered by `deadline`, in the home that this process's environment names.
    pub fn answer(&self, deadline: Instant) -> Result<HostReply> {
        let machine = Machine::of_this_process()?;
        resident::answer(&machine, self, deadline).unwrap_or_else(|cause| {
            // The rules are made ready while the ledger is opened.
            drop(std::thread::Builder::new().spawn(warm_up));
            let mut runner = Runner::on(machine)?;
            match (runner.answer(self, deadline)?, &self.kind) {
                // It may have sealed the receipt, and the agent has not heard of a loss.
                (HostReply::Told(None), EventKind::After(call, ..))
                    if cause == NoReply::Interrupted =>
                {
                    runner.told_of_call(&self.caller, call).map(HostReply::Told)
                }
                (reply, _) => Ok(reply),
            }
        })
    }
}

fn warm_up() {
    assize_effects::warm_up();
    assize_gate::warm_up();
}

impl Runner {
    pub(crate) fn answer(&mut self, event: &HostEvent, deadline: Instant) -> Result<HostReply> {
        let HostEvent { caller, ends_batch_of, kind } = event;
        let notices = ends_batch_of.as_ref().map(|it| self.end_batch(caller, it, deadline));
        let (notices, mut caller) = (notices.transpose()?.flatten(), caller.clone());
        caller.agent = self.kernel().authenticated_agent()?.unwrap_or(caller.agent);
        Ok(match kind {
            EventKind::TurnStart(prompt) => {
                self.begin_turn(&caller, prompt, deadline).map(|()| HostReply::Told(None))?
            }
            EventKind::TurnEnd => {
                self.end_turn(&caller, deadline).map(|()| HostReply::Told(None))?
            }
            EventKind::Other => HostReply::Told(notices),
            EventKind::Before { call, batch: None, may_repeat: true } => {
                HostReply::Answer(self.before_again(&caller, call)?)
            }
            EventKind::Before { call, batch, .. } => {
                HostReply::Answer(self.before(&caller, call, batch.as_deref())?)
            }
            EventKind::After(call, result, response) => {
                // In this order, so that a fault in sealing the receipt shows no secret.
                let masked = self.masked_result(&caller, call, response.clone());
                let told = self.after(&caller, call.clone(), result.clone());
                match masked {
                    Ok(Some(masked)) => {
                        HostReply::Masked(masked, told.map_err(|it| it.to_string()))
                    }
                    _ => HostReply::Told(told?),
                }
            }
        })
    }
}
