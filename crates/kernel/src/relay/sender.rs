//! The client from which a request came, and the checks that its claims go through.

use assize_record::body::{Judgment, Session, Start};
use assize_record::{Case, Circumstances, Hash, limits, placed};

use super::{Sight, is_machine};
use crate::error::within;
use crate::journal::{Journal, Tag};
use crate::{Error, Filed, Kernel, Result, SessionState};

/// Linux has no longer path.
const PATH_BYTES: usize = 4096;

/// An agent, by its token, on the machine that it names.
pub(crate) struct Sender<'a> {
    pub kernel: &'a Kernel,
    pub agent: String,
    pub machine: String,
}

impl<'a> Sender<'a> {
    pub(super) fn new(kernel: &'a Kernel, machine: String) -> Result<Self> {
        let nameless = || Error::Refused("F11 Auth: a client needs an agent's token".into());
        let agent = kernel.authenticated_agent()?.ok_or_else(nameless)?;
        if !is_machine(&machine) {
            return Err(Error::Input("a machine's name has only letters, digits and -".into()));
        }
        Ok(Self { kernel, agent, machine })
    }

    pub fn journal(&self) -> Journal<'a> {
        self.kernel.journal()
    }

    pub fn sight(&self) -> Sight<'a> {
        Sight::new(self.kernel, Some(self.agent.clone()), Some(self.machine.clone()))
    }

    /// A folder of the client, as the ledger knows it.
    pub fn place(&self, path: &str) -> Result<String> {
        check_path(path).map(|()| placed(Some(&self.machine), path))
    }

    /// A host makes up its own session ids. One that Assize gave out must be the sender's, and live.
    pub fn check_session(&self, id: &str) -> Result<()> {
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
    pub fn vet_case(&self, case: &mut Case) -> Result<()> {
        self.check_session(&case.session)?;
        check_path(&case.cwd).and(check_path(&case.workspace))?;
        // An undo adds one effect of its own.
        if case.effects.len() > limits::EFFECTS + 1 {
            return Err(Error::Input(format!("an action has at most {} effects", limits::EFFECTS)));
        }
        let Circumstances { runner, escalated, .. } = case.circumstances;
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
            circumstances: Circumstances { runner, escalated, ..Circumstances::default() },
            ..Case::default()
        };
        Ok(())
    }

    /// Puts a start in the sender's name. With a case, it must be where that was judged.
    pub fn vet_start(&self, start: &mut Start, case: Option<&Case>) -> Result<()> {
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
    pub fn own_verdict(&self, id: Hash) -> Result<Filed<Judgment>> {
        let found = self.journal().get::<Judgment>(id)?;
        let own = found.filter(|it| self.is(&it.body.case.agent, &it.body.case.reported_by));
        own.ok_or_else(|| foreign(id))
    }

    /// The start of an action that this agent ran on this machine.
    pub fn own_start(&self, action: Hash) -> Result<Filed<Start>> {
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
