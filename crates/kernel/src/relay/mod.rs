//! Remote mode: a client that gathers facts, and the server that judges them.
//!
//! Each write of the action flow is an [`Errand`]. A kernel that has the ledger carries it out, and
//! a client posts it to one that has. So both modes run one flow, and a client can ask for nothing
//! else to be sealed. It reads through the server, which shows it only what is its own.

mod client;
mod question;
mod sender;
mod sight;

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use assize_remote::server::{is_loopback, origin};
pub(crate) use client::Client;
pub use client::{PLACE, SERVER_VARIABLE};
pub(crate) use question::Question;
pub(crate) use sender::Sender;
pub use sight::{Head, Sight};

use crate::execute::Spending;
use crate::host::{Announcement, Unjudged};
use crate::judge::{Judging, SettingAside};
use crate::receipt::Closing;
use crate::session::Attribution;
use crate::think::Tying;
use crate::{Caller, Error, Kernel, Result};

/// A server would pass over facts that only a later client knows, so both have the same.
const VERSION: &str =
    concat!(env!("CARGO_PKG_VERSION_MAJOR"), ".", env!("CARGO_PKG_VERSION_MINOR"));

/// One transaction of the action flow, with all that it needs from the agent's machine.
pub(crate) trait Errand: Serialize + DeserializeOwned {
    /// The last part of the path to which it is posted.
    const NAME: &'static str;
    /// What it gives.
    type Done: Serialize + DeserializeOwned;

    /// Makes what a client sent fit to be carried out: its facts stay, and whatever the ledger
    /// knows is taken from the ledger.
    fn vet(&mut self, from: &Sender<'_>) -> Result<()>;

    /// Runs the transaction.
    fn carry_out(self, kernel: &mut Kernel) -> Result<Self::Done>;
}

/// What a client posts.
#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    version: String,
    machine: String,
    content: T,
}

impl Kernel {
    /// Has an errand carried out where the ledger is.
    pub(crate) fn transact<E: Errand>(&mut self, errand: E) -> Result<E::Done> {
        match &self.client {
            Some(client) => client.post(E::NAME, &errand),
            None => errand.carry_out(self),
        }
    }

    /// Answers what a client posted under `name`, for the agent whose token was presented. The
    /// client's own faults are [`Error::Input`] and [`Error::Refused`].
    pub fn receive(&mut self, name: &str, body: &[u8]) -> Result<Value> {
        use assize_ledger::Error::{Ambiguous, Invalid};
        let answer = match name {
            Question::NAME => self.answer(body),
            Judging::NAME => self.run_errand::<Judging>(body),
            SettingAside::NAME => self.run_errand::<SettingAside>(body),
            Announcement::NAME => self.run_errand::<Announcement>(body),
            Spending::NAME => self.run_errand::<Spending>(body),
            Closing::NAME => self.run_errand::<Closing>(body),
            Unjudged::NAME => self.run_errand::<Unjudged>(body),
            Attribution::NAME => self.run_errand::<Attribution>(body),
            Tying::NAME => self.run_errand::<Tying>(body),
            _ => Err(Error::Input("the relay has no such request".into())),
        };
        answer.map_err(|error| match error {
            Error::Ledger(Invalid(_) | Ambiguous(_)) | Error::Policy(_) | Error::Canonical(_) => {
                Error::Input(error.to_string())
            }
            error => error,
        })
    }

    /// Refuses a session that would act on a server's machine anywhere but in `workspace`. It may
    /// have been opened through another door, or before a restart with another workspace.
    pub fn check_served_in(&self, caller: &Caller, workspace: &Path) -> Result<()> {
        let is_server = self.machine.served || is_distant(workspace);
        if !is_server || caller.cwd == workspace || is_distant(&caller.cwd) {
            return Ok(());
        }
        let fault = format!("that session was opened in {}", caller.cwd.display());
        Err(Error::Refused(format!("F11 Auth: {fault}; call arif_init for one here")))
    }

    fn answer(&self, body: &[u8]) -> Result<Value> {
        let (question, from) = self.open_envelope::<Question>(body)?;
        question.answer(&from)
    }

    fn run_errand<E: Errand>(&mut self, body: &[u8]) -> Result<Value> {
        let (mut errand, from) = self.open_envelope::<E>(body)?;
        errand.vet(&from)?;
        Ok(serde_json::to_value(errand.carry_out(self)?)?)
    }

    fn open_envelope<T: DeserializeOwned>(&self, body: &[u8]) -> Result<(T, Sender<'_>)> {
        let malformed = |fault| Error::Input(format!("the request cannot be read: {fault}"));
        let Envelope { version, machine, content } =
            serde_json::from_slice::<Envelope<&serde_json::value::RawValue>>(body)
                .map_err(malformed)?;
        if version != VERSION {
            let fault = format!("the server runs Assize {VERSION}, and this client does not");
            return Err(Error::Input(format!("{fault}; install the same version")));
        }
        Ok((serde_json::from_str(content.get()).map_err(malformed)?, Sender::new(self, machine)?))
    }
}

/// Whether `path` is a folder on a client's machine, spelled `MACHINE:/PATH`.
pub fn is_distant(path: &Path) -> bool {
    let (machine, path) = assize_record::unplaced(path.to_str().unwrap_or_default());
    machine.is_some_and(is_machine) && path.starts_with('/')
}

fn is_machine(name: &str) -> bool {
    let plain = |c: char| c.is_ascii_alphanumeric() || c == '-';
    (1..=assize_record::limits::NAME_BYTES).contains(&name.len()) && name.chars().all(plain)
}

/// Refuses to look at or change a folder that is on another machine.
pub(crate) fn check_near(folder: &Path) -> Result<()> {
    if !is_distant(folder) {
        return Ok(());
    }
    Err(Error::Refused(
        "the server cannot reach this session's workspace; use arif_judge and arif_forge, one \
         action at a time, through `assize mcp` on the machine that has it, or ask an operator \
         to start the server with --workspace DIR"
            .into(),
    ))
}
