//! Open kernels, kept for the next call.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use assize_kernel::{Error, Kernel, Result};

/// They share their connections to the database.
const MOST_IDLE: usize = 16;

/// Kernels that are lent to one caller at a time.
#[derive(Clone, Default)]
pub struct Pool(Arc<Mutex<Vec<Kernel>>>);

impl Pool {
    /// Lends `work` a kernel.
    pub fn lend<T>(&self, work: impl FnOnce(&mut Kernel) -> Result<T>) -> Result<T> {
        self.hand(|mut kernel| {
            let result = work(&mut kernel);
            (kernel, result)
        })
    }

    /// The same, for `work` that must own it meanwhile.
    pub fn hand<T>(&self, work: impl FnOnce(Kernel) -> (Kernel, Result<T>)) -> Result<T> {
        let idle = self.idle().pop();
        let (kernel, result) = work(idle.map_or_else(Kernel::open, Ok)?);
        let mut idle = self.idle();
        match result {
            // The ledger may have been moved, which only a newly opened kernel finds.
            Err(Error::Ledger(_)) => idle.clear(),
            _ if idle.len() < MOST_IDLE => idle.push(kernel),
            _ => {}
        }
        result
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Kernel>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Runs `work` on a thread that may block. A panic is an error.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let failed = |panic| Error::Refused(format!("Assize failed, which is no yes: {panic}"));
    tokio::task::spawn_blocking(work).await.map_err(failed)?
}
