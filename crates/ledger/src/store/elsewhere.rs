//! A ledger that a server holds. It can be read through that server, and all else is refused.

use std::sync::Arc;

use super::database::{Each, Param, Rows};
use super::{Backing, Ledger, Query, Store};
use crate::{Error, Sealed};

/// What a server shows of its ledger. Each method answers as [`Reader`](super::Reader)'s does.
#[expect(missing_docs, reason = "described at Reader")]
pub trait Source: Send + Sync {
    /// The server, for messages.
    fn name(&self) -> String;
    fn size(&self) -> Result<u64, Error>;
    fn by_id(&self, digits: &str) -> Result<Option<Sealed>, Error>;
    fn find(&self, query: &Query) -> Result<Vec<Sealed>, Error>;
    fn attachment(&self, seq: u64, name: &str) -> Result<Option<String>, Error>;
}

pub(super) struct Elsewhere(pub Arc<dyn Source>);

impl Ledger {
    /// The ledger that `source` reads. Nothing of it is kept here, and no key.
    pub fn elsewhere(source: Arc<dyn Source>) -> Self {
        Self(Backing::Elsewhere(Elsewhere(source)))
    }

    pub(super) fn store(&self) -> Result<&Store, Error> {
        match &self.0 {
            Backing::Here(store) => Ok(store),
            Backing::Elsewhere(elsewhere) => Err(elsewhere.refusal()),
        }
    }
}

impl Elsewhere {
    fn refusal(&self) -> Error {
        let server = self.0.name();
        Error::Elsewhere(format!(
            "that works only where the ledger is, and this is a client of {server}"
        ))
    }
}

impl Rows for Elsewhere {
    fn scan(&self, _: &'static str, _: &[Param<'_>], _: Each<'_>) -> Result<(), Error> {
        Err(self.refusal())
    }

    fn source(&self) -> Option<&dyn Source> {
        Some(&*self.0)
    }
}
