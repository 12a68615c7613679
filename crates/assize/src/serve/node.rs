//! What every route of one server shares.

use std::sync::{Arc, Mutex, PoisonError};

use assize_kernel::{Error, Kernel, Result};
use url::Url;

/// One running server.
#[derive(Clone)]
pub struct Node(Arc<Shared>);

struct Shared {
    url: Url,
    idle: Mutex<Vec<Kernel>>,
}

impl Node {
    pub fn new(url: Url) -> Result<Self> {
        Ok(Self(Arc::new(Shared { url, idle: Mutex::default() })))
    }

    /// Where people and agents reach it.
    pub fn url(&self) -> &Url {
        &self.0.url
    }

    /// Lends `work` a kernel, on a thread that may block.
    pub async fn kernel<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Kernel) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let shared = self.0.clone();
        let lend = move || {
            let idle = || shared.idle.lock().unwrap_or_else(PoisonError::into_inner);
            let kernel = idle().pop();
            let mut kernel = kernel.map_or_else(Kernel::open, Ok)?;
            let result = work(&mut kernel);
            idle().push(kernel);
            result
        };
        let failed = |panic| Error::Refused(format!("Assize failed, which is no yes: {panic}"));
        tokio::task::spawn_blocking(lend).await.map_err(failed)?
    }
}
