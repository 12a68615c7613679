//! The processes that `start` steps leave running. Each lasts as long as its session.

use std::sync::{Arc, Mutex};

use assize_kernel::{Kernel, Result, SessionState, Started};
use assize_record::Hash;
use assize_record::lock;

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

    /// Whether any process belongs to a session that is over.
    pub fn has_lapsed(&self, kernel: &Kernel) -> Result<bool> {
        for launch in lock(&self.0).iter() {
            if launch.has_lapsed(kernel)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Ends every process. Returns whether that leaves anything for [`Self::settle`] to record.
    pub fn end_all(&self) -> bool {
        let mut launches = lock(&self.0);
        launches.iter_mut().for_each(|launch| launch.processes.clear());
        !launches.is_empty()
    }

    /// Ends the processes of sessions that are over, and has the kernel record what any process has
    /// changed meanwhile. It comes before each action, so that those changes are not taken for its.
    pub fn settle(&self, kernel: &mut Kernel) -> Result<()> {
        let mut launches = lock(&self.0);
        for launch in launches.iter_mut() {
            if launch.has_lapsed(kernel)? {
                launch.processes.clear();
            }
        }
        let recorded = launches.iter().rev().try_for_each(|launch| kernel.catch_up(launch.action));
        launches.retain(|launch| !launch.processes.is_empty());
        recorded
    }
}

impl Launch {
    fn has_lapsed(&self, kernel: &Kernel) -> Result<bool> {
        Ok(kernel.session_state(&self.session)? != SessionState::Live)
    }
}
