//! Runners that stay open between calls.

use std::sync::{Arc, Mutex};

use assize_record::error::{Error, Result};
use assize_record::lock;

use crate::handle::Runner;

/// How many runners are kept open while nobody uses them.
const MOST_IDLE: usize = 16;

/// Runners that are lent to one caller at a time.
#[derive(Clone, Default)]
pub struct Pool(Arc<Mutex<Vec<Runner>>>);

impl Pool {
    /// Lends `work` a runner.
    pub fn lend<T>(&self, work: impl FnOnce(&mut Runner) -> Result<T>) -> Result<T> {
        let idle = lock(&self.0).pop();
        let mut runner = idle.map_or_else(Runner::open, Ok)?;
        let result = work(&mut runner);
        let mut idle = lock(&self.0);
        match result {
            // The ledger may have been moved, which only a newly opened runner finds.
            Err(Error::Ledger(_)) => idle.clear(),
            _ if idle.len() < MOST_IDLE => idle.push(runner),
            _ => {}
        }
        result
    }
}
