//! What can go wrong. No error is ever a yes.

use std::path::{Path, PathBuf};

use assize_gate::Ruling;
use assize_record::{ActionError, Ending, Hash, Reason, Verdict, canonical};

/// The result of a kernel call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the kernel did not do what it was asked. Each message says what to do next.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the other variants only carry another crate's error")]
pub enum Error {
    /// The request is malformed.
    #[error("{0}")]
    Input(String),
    /// The request is well formed, and not allowed.
    #[error("{0}")]
    Refused(String),
    /// Another server did not do what it was asked.
    #[error("{0}")]
    Peer(String),
    /// An action was carried out, and then its receipt could not be sealed.
    #[error(
        "{} ran ({ending}), so do not run it again, but it has no receipt yet: {cause}. Once that \
         is mended, `assize status` records it, and it can be undone",
        action.short()
    )]
    Unsealed { action: Hash, ending: Ending, cause: Box<Error> },
    #[error("{}: {source}{}", path.display(), remedy(source))]
    Io { path: PathBuf, source: std::io::Error },
    #[error(transparent)]
    Action(#[from] ActionError),
    #[error(transparent)]
    Ledger(#[from] assize_ledger::Error),
    #[error(transparent)]
    Policy(#[from] assize_gate::Error),
    #[error(transparent)]
    Look(#[from] assize_workspace::look::Error),
    #[error(transparent)]
    Snapshot(#[from] assize_snapshot::Error),
    #[error(transparent)]
    Run(#[from] assize_sandbox::Error),
    #[error(transparent)]
    Evidence(#[from] assize_evidence::Error),
    #[error(transparent)]
    Encoder(#[from] assize_encoder::Error),
    #[error(transparent)]
    Model(#[from] assize_remote::Error),
    #[error(transparent)]
    Canonical(#[from] canonical::Error),
    #[error("an entry cannot be read ({0}); run `assize verify`")]
    Json(#[from] serde_json::Error),
    #[error("an operator's key cannot be used: {0}")]
    Key(#[from] ssh_key::Error),
    #[error("the system gave no random bytes: {0}")]
    Random(#[from] getrandom::Error),
    #[error(
        "the graph's index cannot be used ({0}); run `assize verify`, then `assize graph --rebuild`"
    )]
    Graph(String),
    #[error("the time is out of range: {0}")]
    Time(#[from] jiff::Error),
}

impl Error {
    /// Whether the request itself is at fault, and nothing on our side.
    pub fn is_input(&self) -> bool {
        use assize_ledger::Error::{Ambiguous, Invalid};
        matches!(
            self,
            Self::Input(_)
                | Self::Action(_)
                | Self::Policy(_)
                | Self::Ledger(Ambiguous(_) | Invalid(_))
        )
    }

    pub(crate) fn io(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::Io { path: path.to_owned(), source }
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
pub(crate) fn within(field: &str, text: &str, limit: usize) -> Result<()> {
    match text.len() {
        size if size > limit => Err(Error::Input(format!(
            "{field} is {size} bytes, over the limit of {limit}; shorten it"
        ))),
        _ => Ok(()),
    }
}

/// Reasons as the end of a message, each after a space.
pub(crate) fn in_a_row(reasons: &[Reason]) -> String {
    reasons.iter().map(|reason| format!(" {reason}")).collect()
}

/// Refuses a read that is made with no sealed verdict, unless the gate would seal it.
pub(crate) fn check_sealed(Ruling { verdict, reasons, .. }: &Ruling) -> Result<()> {
    match verdict {
        Verdict::Seal => Ok(()),
        _ => Err(Error::Refused(format!("{verdict}.{}", in_a_row(reasons)))),
    }
}
