//! The processes that `start` steps leave running. Each lasts as long as its session.

use std::sync::{Arc, Mutex};

use assize_kernel::SessionState;
use assize_record::error::Result;
use assize_record::{Hash, lock};
use assize_sandbox::Started;

use crate::handle::Runner;

/// The processes that one server has started, oldest first.
#[derive(Clone, Default)]
pub struct Background(Arc<Mutex<Vec<Launch>>>);

/// The processes of one action. Dropping one ends it.
struct Launch {
    session: String,
    action: Hash,
    processes: Vec<Started>,
}

impl Background {
    /// Keeps an action's processes running.
    pub fn keep(&self, session: &str, action: Hash, processes: Vec<Started>) {
        if !processes.is_empty() {
            lock(&self.0).push(Launch { session: session.into(), action, processes });
        }
    }

    /// Ends the processes of sessions that are over, even if no further action comes.
    pub fn reap(&self, runner: &mut Runner) -> Result<()> {
        let lapsed =
            lock(&self.0).iter().map(|it| it.has_lapsed(runner)).collect::<Result<Vec<_>>>()?;
        if lapsed.contains(&true) { self.settle(runner) } else { Ok(()) }
    }

    /// Ends every process. Returns whether that leaves anything for [`Self::settle`] to record.
    pub fn end_all(&self) -> bool {
        let mut launches = lock(&self.0);
        launches.iter_mut().for_each(|launch| launch.processes.clear());
        !launches.is_empty()
    }

    /// Ends the processes of sessions that are over, and records what any process has
    /// changed meanwhile. It comes before each action, so that those changes are not taken for its.
    pub fn settle(&self, runner: &mut Runner) -> Result<()> {
        let mut launches = lock(&self.0);
        for launch in launches.iter_mut() {
            if launch.has_lapsed(runner)? {
                launch.processes.clear();
            }
        }
        let recorded = launches.iter().rev().try_for_each(|launch| runner.catch_up(launch.action));
        launches.retain(|launch| !launch.processes.is_empty());
        recorded
    }
}

impl Launch {
    fn has_lapsed(&self, runner: &Runner) -> Result<bool> {
        Ok(runner.kernel().session_state(&self.session)? != SessionState::Live)
    }
}
