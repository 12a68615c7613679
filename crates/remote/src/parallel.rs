//! Asking several servers at once.

use assize_record::error::{Error, Result};

/// Does `work` on each of `items`, on a thread of its own, so that servers that are down cost one
/// wait between them.
pub fn side_by_side<T: Send, U: Send>(
    items: Vec<T>,
    work: impl Fn(T) -> U + Sync,
) -> Result<Vec<U>> {
    let failed = || Error::Peer("a thread that asks another server failed; try again".into());
    let work = &work;
    std::thread::scope(|scope| {
        let spawn = |item| std::thread::Builder::new().spawn_scoped(scope, move || work(item));
        let threads: Vec<_> = items.into_iter().map(spawn).collect();
        threads
            .into_iter()
            .map(|it| it.ok().and_then(|it| it.join().ok()).ok_or_else(failed))
            .collect()
    })
}
