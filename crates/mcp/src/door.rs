//! Open kernels, kept for the next call.

use std::sync::{Arc, Mutex};

use assize_kernel::{Error, Kernel, Result};

use crate::lock;

/// How many are kept open while nobody uses them.
const MOST_IDLE: usize = 16;

/// Kernels that are lent to one caller at a time.
#[derive(Clone, Default)]
pub struct Pool(Arc<Mutex<Vec<Kernel>>>);

impl Pool {
    /// Lends `work` a kernel.
    pub fn lend<T>(&self, work: impl FnOnce(&mut Kernel) -> Result<T>) -> Result<T> {
        let idle = lock(&self.0).pop();
        let mut kernel = idle.map_or_else(Kernel::open, Ok)?;
        let result = work(&mut kernel);
        let mut idle = lock(&self.0);
        match result {
            // The ledger may have been moved, which only a newly opened kernel finds.
            Err(Error::Ledger(_)) => idle.clear(),
            _ if idle.len() < MOST_IDLE => idle.push(kernel),
            _ => {}
        }
        result
    }
}

/// Runs `work` on a thread that may block. A panic is an error.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let failed = |panic| Error::Refused(format!("Assize failed, which is no yes: {panic}"));
    tokio::task::spawn_blocking(work).await.map_err(failed)?
}
