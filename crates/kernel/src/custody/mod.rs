//! The ledger's keys, backups and moves.

mod backup;
mod nodes;
mod rekey;

pub use assize_ledger::Verified;

pub use self::rekey::Rotated;
pub(crate) use self::rekey::Rotations;
use crate::{Kernel, Result};

impl Kernel {
    /// Makes every index anew from the entries: the ledger's own, the graph's and the memories'.
    pub fn reindex(&mut self) -> Result<Verified> {
        let verified = self.ledger.reindex()?;
        self.rebuild_graph()?;
        self.rebuild_memories()?;
        Ok(verified)
    }
}
