//! The server's side of remote mode. A client gathers the facts and posts each [`Request`]. It reads
//! by asking, and is shown only what is its own.

use std::borrow::Cow;
use std::path::Path;

use assize_ledger::{Query, Sealed};
use assize_record::body::{Body, Judgment, Notice, Receipt};
use assize_record::error::{Error, Result};
use assize_record::upkeep::Prompt;
use assize_record::{Case, Hash, Timestamp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::action::{BeginHostCall, FinishAction, LinkAction, NoteUnjudged, StartAction};
use crate::handle::{Caller, Kernel};
use crate::history::ScopedLedger;
use crate::journal::{Filed, tag_on};
use crate::losses::NoteWorkspace;
use crate::request::{AttributeActor, Request, Sender, is_distant};
use crate::verdict::{CoolAction, JudgeAction};

/// A server would pass over facts that only a later client knows, so both have the same.
const VERSION: &str =
    concat!(env!("CARGO_PKG_VERSION_MAJOR"), ".", env!("CARGO_PKG_VERSION_MINOR"));

/// What a client posts.
#[derive(Serialize, Deserialize)]
pub struct Envelope<T> {
    version: String,
    machine: String,
    content: T,
}

impl<T> Envelope<T> {
    /// `content`, from the machine with this name.
    pub fn new(machine: &str, content: T) -> Self {
        Self { version: VERSION.into(), machine: machine.into(), content }
    }
}

/// Gives the claims that have fallen since some time, as notices for a workspace.
pub type Falls = fn(&Kernel, &str, Timestamp) -> Result<Vec<Filed<Notice>>>;

impl Kernel {
    /// Answers what a client posted under `name`, for the agent whose token was presented. The
    /// client's own faults are [`Error::Input`] and [`Error::Refused`].
    pub fn receive(&mut self, name: &str, body: &[u8], falls: Falls) -> Result<Value> {
        let answer = match name {
            Question::NAME => {
                self.open_envelope::<Question>(body).and_then(|(it, from)| it.answer(&from, falls))
            }
            JudgeAction::NAME => self.apply::<JudgeAction>(body),
            CoolAction::NAME => self.apply::<CoolAction>(body),
            BeginHostCall::NAME => self.apply::<BeginHostCall>(body),
            StartAction::NAME => self.apply::<StartAction>(body),
            FinishAction::NAME => self.apply::<FinishAction>(body),
            NoteUnjudged::NAME => self.apply::<NoteUnjudged>(body),
            NoteWorkspace::NAME => self.apply::<NoteWorkspace>(body),
            AttributeActor::NAME => self.apply::<AttributeActor>(body),
            LinkAction::NAME => self.apply::<LinkAction>(body),
            _ => Err(Error::Input("the relay has no such request".into())),
        };
        answer.map_err(|error| match error {
            Error::Policy(fault) => Error::Input(fault),
            error => error,
        })
    }

    /// Refuses a session that would act on a server's machine anywhere but in `workspace`. It may
    /// have been opened through another door, or before a restart with another workspace.
    pub fn check_served_in(&self, caller: &Caller, workspace: &Path) -> Result<()> {
        let is_server = self.served || is_distant(workspace);
        if !is_server || caller.cwd == workspace || is_distant(&caller.cwd) {
            return Ok(());
        }
        let fault = format!("that session was opened in {}", caller.cwd.display());
        Err(Error::Refused(format!("F11 Auth: {fault}; call arif_init for one here")))
    }

    fn apply<E: Request>(&mut self, body: &[u8]) -> Result<Value> {
        let (mut request, from) = self.open_envelope::<E>(body)?;
        request.validate(&from)?;
        Ok(serde_json::to_value(request.apply(self)?)?)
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

/// Entries in one answer.
pub const ANSWER_ENTRIES: usize = 256;

/// What a client may ask of its server. None of it writes.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the others are the reads of a ledger, by their names")]
pub enum Question {
    /// The name that goes with the token.
    Agent,
    Size,
    Head,
    Entry(String),
    Find(Query),
    Attachment(u64, String),
    Holds,
    /// See [`Falls`].
    Falls(String, Timestamp),
    /// This case, with what the ledger would add to it.
    Forecast {
        case: Box<Case>,
        project: Option<String>,
        verdict: Option<Hash>,
    },
}

impl Question {
    /// As [`Request::NAME`].
    pub const NAME: &'static str = "ask";

    fn answer(self, from: &Sender<'_>, falls: Falls) -> Result<Value> {
        let Sender { kernel, agent, machine } = from;
        let scope = ScopedLedger::new(kernel, Some(agent.clone()), Some(machine.clone()));
        // What a session withholds lies in the server's home.
        let readable = |sealed: Sealed| kernel.machine.reveal(&sealed).map(Cow::into_owned);
        Ok(match self {
            Self::Agent => json!(from.agent),
            Self::Size => json!(from.journal().size()?),
            Self::Head => json!(kernel.head()?),
            Self::Entry(id) => json!(scope.by_id(&id)?.map(readable).transpose()?),
            Self::Find(query) => {
                let tag = query.tag.map(|tag| tag_on(&from.machine, tag));
                let limit = Some(query.limit.unwrap_or(ANSWER_ENTRIES).min(ANSWER_ENTRIES));
                let found = scope.find(Query { tag, limit, ..query })?.into_iter().map(readable);
                json!(found.collect::<Result<Vec<_>>>()?)
            }
            Self::Attachment(seq, name) => {
                // Those of other kinds are served by the verb that knows who may read them.
                let of_action = |it: &Sealed| {
                    [Judgment::KIND, Receipt::KIND, Prompt::KIND].contains(&&*it.entry.kind)
                };
                match from.journal().reader.at(seq)?.filter(of_action) {
                    Some(sealed) if scope.sees(&sealed)? => {
                        json!(from.journal().attachment(seq, &name)?)
                    }
                    _ => Value::Null,
                }
            }
            Self::Holds => json!(scope.own(kernel.holds()?)),
            Self::Falls(workspace, since) => json!(falls(kernel, &workspace, since)?),
            Self::Forecast { mut case, project, verdict } => {
                from.validate_case(&mut case)?;
                let verdict = verdict.map(|id| from.own_verdict(id)).transpose()?;
                let judged = verdict.as_ref().map(|verdict| &verdict.body.case);
                kernel.journal().forecast(
                    &mut case,
                    judged,
                    &kernel.constitution_with(project)?.limits,
                )?;
                json!(case)
            }
        })
    }
}
