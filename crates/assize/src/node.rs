//! What every route of one server shares.

use std::sync::Arc;

use assize_kernel::{Kernel, Result};
use url::Url;

use super::metrics::Metrics;
use super::{Bearer, Pool, blocking};

/// One running server.
#[derive(Clone)]
pub struct Node(Arc<Shared>);

struct Shared {
    url: Url,
    pool: Pool,
    metrics: Metrics,
}

impl Node {
    pub fn new(url: Url, pool: Pool) -> Self {
        Self(Arc::new(Shared { url, pool, metrics: Metrics::new() }))
    }

    /// Where people and agents reach it.
    pub fn url(&self) -> &Url {
        &self.0.url
    }

    pub fn pool(&self) -> &Pool {
        &self.0.pool
    }

    pub fn metrics(&self) -> &Metrics {
        &self.0.metrics
    }

    /// Lends `work` a kernel that acts for no agent, on a thread that may block.
    pub async fn kernel<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Kernel) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.kernel_of(Bearer(None), work).await
    }

    /// The same, with a kernel that acts for whoever bears this token.
    pub async fn kernel_of<T: Send + 'static>(
        &self,
        Bearer(token): Bearer,
        work: impl FnOnce(&mut Kernel) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let pool = self.0.pool.clone();
        blocking(move || {
            pool.lend(|kernel| {
                kernel.present(token.as_deref());
                work(kernel)
            })
        })
        .await
    }
}
