//! What can go wrong, as a caller hears of it. No error is ever a yes.
//!
//! A library with an error of its own says, by a `From` beside it, which of these that is.

use std::path::{Path, PathBuf};

use crate::{ActionError, Ending, Hash, Reason, canonical};

/// The result of a call that a door makes.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why Assize did not do what it was asked. Each message says what to do next.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request is malformed.
    #[error("{0}")]
    Input(String),
    /// The request is well formed, and not allowed.
    #[error("{0}")]
    Refused(String),
    /// A constitution or a project's policy is not valid.
    #[error("{0}")]
    Policy(String),
    /// Another server did not do what it was asked.
    #[error("{0}")]
    Peer(String),
    /// The ledger cannot be read or written.
    #[error("{0}")]
    Ledger(String),
    /// An index is damaged. It can be made anew from the ledger.
    #[error("{0}")]
    Index(String),
    /// An action was carried out, and then its receipt could not be sealed.
    #[error(
        "{} ran ({ending}), so do not run it again, but it has no receipt yet: {cause}. Once that \
         is mended, `assize status` records it, and it can be undone",
        action.short()
    )]
    #[expect(missing_docs, reason = "the message names each")]
    Unsealed { action: Hash, ending: Ending, cause: Box<Error> },
    /// A file cannot be read or written.
    #[error("{}: {source}{}", path.display(), remedy(source))]
    #[expect(missing_docs, reason = "the message names each")]
    Io { path: PathBuf, source: std::io::Error },
    /// Anything else on our side.
    #[error("{0}")]
    Other(String),
}

impl Error {
    /// For `map_err`: a failure of the file at `path`.
    pub fn io(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::Io { path: path.to_owned(), source }
    }

    /// For `map_err`: a failure that has no kind of its own.
    pub fn other(error: impl ToString) -> Self {
        Self::Other(error.to_string())
    }
}

impl From<ActionError> for Error {
    fn from(error: ActionError) -> Self {
        Self::Input(error.to_string())
    }
}

impl From<canonical::Error> for Error {
    fn from(error: canonical::Error) -> Self {
        Self::Input(error.to_string())
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Other(format!("an entry cannot be read ({error}); run `assize verify`"))
    }
}

impl From<jiff::Error> for Error {
    fn from(error: jiff::Error) -> Self {
        Self::Other(format!("the time is out of range: {error}"))
    }
}

/// What to do about the common failures of a file.
fn remedy(error: &std::io::Error) -> &'static str {
    use std::io::ErrorKind::*;
    match error.kind() {
        NotFound | NotADirectory | IsADirectory => "; check the path",
        PermissionDenied => "; check its owner and mode",
        StorageFull | QuotaExceeded => "; free some space, for example with `assize gc`",
        _ => "",
    }
}

/// Refuses `text` if it is longer than `limit`.
pub fn within(field: &str, text: &str, limit: usize) -> Result<()> {
    match text.len() {
        size if size > limit => Err(Error::Input(format!(
            "{field} is {size} bytes, over the limit of {limit}; shorten it"
        ))),
        _ => Ok(()),
    }
}

/// Reasons as the end of a message, each after a space.
pub fn in_a_row(reasons: &[Reason]) -> String {
    reasons.iter().map(|reason| format!(" {reason}")).collect()
}
