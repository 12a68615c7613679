//! A request, and the checks that one from a client goes through.

use std::path::Path;

use assize_record::body::{Judgment, Session, Start};
use assize_record::error::{Error, Result, within};
use assize_record::identity::{ActorClaim, ActorStanding};
use assize_record::{Case, Circumstances, Hash, limits, placed};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::handle::Kernel;
use crate::journal::{Filed, Journal, Tag};
use crate::session::{SessionState, seal_actor};

/// Linux has no longer path.
const PATH_BYTES: usize = 4096;

/// One transaction of an action, with all that it needs from the agent's machine. A client can ask
/// for nothing else to be sealed.
pub trait Request: Serialize + DeserializeOwned {
    /// The last part of the path to which a client posts it.
    const NAME: &'static str;
    /// What it gives.
    type Reply: Serialize + DeserializeOwned;

    /// Makes what a client sent fit to be applied: its facts stay, and whatever the ledger knows is
    /// taken from the ledger.
    fn validate(&mut self, from: &Sender<'_>) -> Result<()>;

    /// Runs the transaction.
    fn apply(self, kernel: &mut Kernel) -> Result<Self::Reply>;
}

/// An agent, by its token, on the machine that it names.
pub struct Sender<'a> {
    pub(crate) kernel: &'a Kernel,
    pub(crate) agent: String,
    pub(crate) machine: String,
}

impl<'a> Sender<'a> {
    pub(crate) fn new(kernel: &'a Kernel, machine: String) -> Result<Self> {
        let nameless = || Error::Refused("F11 Auth: a client needs an agent's token".into());
        let agent = kernel.authenticated_agent()?.ok_or_else(nameless)?;
        if !is_machine(&machine) {
            return Err(Error::Input("a machine's name has only letters, digits and -".into()));
        }
        Ok(Self { kernel, agent, machine })
    }

    pub(crate) fn journal(&self) -> Journal<'a> {
        self.kernel.journal()
    }

    /// A folder of the client, as the ledger knows it.
    pub(crate) fn place(&self, path: &str) -> Result<String> {
        check_path(path).map(|()| placed(Some(&self.machine), path))
    }

    /// A host makes up its own session ids. One that Assize gave out must be the sender's, and live.
    pub(crate) fn check_session(&self, id: &str) -> Result<()> {
        within("the session's id", id, limits::NAME_BYTES)?;
        let Some(session) = self.journal().last::<Session>(Tag::Session(id))? else {
            return Ok(());
        };
        if session.body.agent == self.agent && self.kernel.session_state(id)? == SessionState::Live
        {
            return Ok(());
        }
        Err(Error::Refused(
            "F11 Auth: that is no live session of this agent; call arif_init".into(),
        ))
    }

    /// Keeps of a case only what the client can know, and marks that as reported.
    pub(crate) fn validate_case(&self, case: &mut Case) -> Result<()> {
        self.check_session(&case.session)?;
        check_path(&case.cwd).and(check_path(&case.workspace))?;
        // An undo adds one effect of its own.
        if case.effects.len() > limits::EFFECTS + 1 {
            return Err(Error::Input(format!("an action has at most {} effects", limits::EFFECTS)));
        }
        let Circumstances { runner, escalated, during, .. } = case.circumstances;
        let Case { action, session, cwd, workspace, form, effects, calls, .. } =
            std::mem::take(case);
        *case = Case {
            action,
            agent: self.agent.clone(),
            session,
            cwd,
            workspace,
            reported_by: Some(self.machine.clone()),
            form,
            effects,
            calls,
            circumstances: Circumstances { runner, escalated, during, ..Circumstances::default() },
            ..Case::default()
        };
        Ok(())
    }

    /// Puts a start in the sender's name. With a case, it must be where that was judged.
    pub(crate) fn validate_start(&self, start: &mut Start, case: Option<&Case>) -> Result<()> {
        check_path(&start.cwd).and(check_path(start.root()))?;
        within("the summary", &start.summary, limits::NOTE_BYTES)?;
        self.check_session(&start.session)?;
        let place = (&start.session, &start.cwd, start.root());
        if case.is_some_and(|case| place != (&case.session, &case.cwd, case.workspace.as_str())) {
            return Err(Error::Refused("that verdict is for another session or place".into()));
        }
        start.undoes.iter().try_for_each(|undone| self.own_start(*undone).map(drop))?;
        (start.agent, start.reported_by) = (self.agent.clone(), Some(self.machine.clone()));
        (start.open, start.node) = (Vec::new(), None);
        Ok(())
    }

    /// A verdict that this agent got on this machine.
    pub(crate) fn own_verdict(&self, id: Hash) -> Result<Filed<Judgment>> {
        let found = self.journal().get::<Judgment>(id)?;
        let own = found.filter(|it| self.is(&it.body.case.agent, &it.body.case.reported_by));
        own.ok_or_else(|| foreign(id))
    }

    /// The start of an action that this agent ran on this machine.
    pub(crate) fn own_start(&self, action: Hash) -> Result<Filed<Start>> {
        let found = self.journal().start_of(action)?.filter(|start| start.action() == action);
        found
            .filter(|it| self.is(&it.body.agent, &it.body.reported_by))
            .ok_or_else(|| foreign(action))
    }

    fn is(&self, agent: &str, machine: &Option<String>) -> bool {
        agent == self.agent && machine.as_ref() == Some(&self.machine)
    }
}

fn foreign(id: Hash) -> Error {
    Error::Refused(format!("F11 Auth: {} is no action of this agent on this machine", id.short()))
}

fn check_path(path: &str) -> Result<()> {
    within("a folder's path", path, PATH_BYTES)?;
    let relative = || Error::Input("a folder's path must be absolute".into());
    path.starts_with('/').then_some(()).ok_or_else(relative)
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

/// Who a call in a session says that it is. It is sealed unless the session is already this
/// actor's, and a bad signature is refused.
#[derive(Serialize, Deserialize)]
pub struct AttributeActor {
    /// The session's agent.
    pub agent: String,
    /// The session.
    pub session: String,
    /// The name, and any signature.
    pub claim: ActorClaim,
}

impl Request for AttributeActor {
    const NAME: &'static str = "attribute";
    type Reply = Option<ActorStanding>;

    fn validate(&mut self, from: &Sender<'_>) -> Result<()> {
        self.agent.clone_from(&from.agent);
        from.check_session(&self.session)
    }

    fn apply(self, kernel: &mut Kernel) -> Result<Self::Reply> {
        let (journal, Self { agent, session, claim }) = (kernel.journal(), &self);
        let Some(actor) = journal.identify(agent, session, claim)? else {
            return Ok(None);
        };
        let known = journal.actor(session)?.filter(|(name, _)| *name == actor.actor_id);
        match known.filter(|_| actor.proof.is_none()) {
            Some((_, standing)) => Ok(Some(standing)),
            None => kernel.write(|tx| seal_actor(tx, agent, actor)).map(Some),
        }
    }
}
