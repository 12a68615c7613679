//! Witnesses, by `c2sp.org/tlog-witness` and `c2sp.org/tlog-cosignature`. A witness cosigns a
//! checkpoint only if it extends the last that it saw, so not even the key's holder can show two
//! histories. `docs/reference/audit.md` has the whole picture.

mod cosignature;
mod demands;
mod keeper;
mod submission;
mod watch;

use assize_record::Hash;
use assize_record::body::Body;
use serde::{Deserialize, Serialize};

pub use self::cosignature::{Algorithm, Cosigner};
pub use self::demands::{Demands, Heard, Kept, Testimony, Witnessed};
pub use self::keeper::{Refusal, Witness};
pub use self::submission::{Endpoint, Submission};
pub(crate) use self::watch::Sightings;
pub use self::watch::Watch;
use crate::checkpoint::Note;
use crate::key::Verifier;
use crate::{Error, Sealed};

/// The most witnesses of one log: a checkpoint has room for their signatures and the log's own.
pub const MOST_WITNESSES: usize = crate::checkpoint::SIGNATURES - 1;

/// Witnesses have cosigned a checkpoint. As an entry it goes wherever the log does.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cosigned {
    /// Who cosigned what.
    pub summary: String,
    /// The checkpoint's size.
    pub size: u64,
    /// The checkpoint, with the log's signature and theirs.
    pub checkpoint: String,
    /// The proof that the entries before this one extend it. So a verifier needs no old roots.
    pub consistency: Vec<Hash>,
}

/// A witness has refused a checkpoint. That stands until it next cosigns one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dispute {
    /// What it said, and what to do.
    pub summary: String,
    /// Its verifier key.
    pub witness: String,
}

impl Body for Cosigned {
    const KIND: &str = "cosigned";
}

impl Body for Dispute {
    const KIND: &str = "dispute";
}

impl Cosigned {
    /// The body of an entry of this kind.
    pub fn of(sealed: &Sealed) -> Option<Self> {
        body(sealed)
    }

    /// The names on its cosignatures. Only their keys can bear those out.
    pub fn names(&self) -> Vec<String> {
        let Some(note) = Note::parse(&self.checkpoint) else { return Vec::new() };
        let names = note.signatures.iter().map(|signature| signature.name);
        names.filter(|name| *name != note.origin).map(str::to_owned).collect()
    }
}

/// Whether an entry only records what witnesses said. Such entries need no cosignature of their
/// own, or gathering would never end.
pub fn is_about_witnesses(sealed: &Sealed) -> bool {
    [Cosigned::KIND, Dispute::KIND].contains(&sealed.entry.kind.as_str())
}

/// The name under which a witness publishes the log that has this verifier key.
pub fn origin_hash(verifier_key: &str) -> Result<Hash, Error> {
    Ok(Hash::of(Verifier::from_argument(verifier_key)?.origin))
}

fn body<B: Body>(Sealed { entry, .. }: &Sealed) -> Option<B> {
    (entry.kind == B::KIND).then(|| B::deserialize(&entry.body).ok())?
}
