//! What a log sends a witness.

use assize_record::Hash;
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::checkpoint::{decimal, decode_hash, hash_lines};

/// The protocol's bound on a consistency proof.
const PROOF_LINES: usize = 63;
/// A witness that has missed more rotations than this must be given a newer key by hand.
const ROTATIONS: usize = 100;
const ROTATION: &str = "rotation ";

/// The calls that bring a witness a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint {
    /// The protocol's own.
    Checkpoint,
    /// Assize's addition: the same, after the rotations that lead to the key that signed it.
    Rotation,
}

impl Endpoint {
    /// Its path below the witness's URL.
    pub fn path(self) -> &'static str {
        match self {
            Self::Checkpoint => "add-checkpoint",
            Self::Rotation => "add-rotation",
        }
    }
}

/// A request for a cosignature.
pub struct Submission<'a> {
    /// The bytes of the log's rotations, oldest first. Only [`Endpoint::Rotation`] takes any.
    pub rotations: Vec<String>,
    /// The size that the witness is thought to have cosigned last.
    pub old: u64,
    /// The proof that the checkpoint extends that.
    pub proof: Vec<Hash>,
    /// The signed checkpoint.
    pub checkpoint: &'a str,
}

impl<'a> Submission<'a> {
    /// Bytes in a request's body.
    pub const BYTES: usize = 1024 * 1024;

    /// The request's body.
    pub fn body(&self) -> String {
        let newest = self.rotations.iter().skip(self.rotations.len().saturating_sub(ROTATIONS));
        let rotations: String =
            newest.map(|bytes| format!("{ROTATION}{}\n", BASE64_STANDARD.encode(bytes))).collect();
        format!("{rotations}old {}\n{}\n{}", self.old, hash_lines(&self.proof), self.checkpoint)
    }

    pub(super) fn parse(call: Endpoint, body: &'a [u8]) -> Option<Self> {
        let (head, checkpoint) = str::from_utf8(body).ok()?.split_once("\n\n")?;
        let mut lines = head.split('\n').peekable();
        let mut rotations = Vec::new();
        while call == Endpoint::Rotation
            && rotations.len() < ROTATIONS
            && let Some(line) = lines.next_if(|line| line.starts_with(ROTATION))
        {
            let bytes = BASE64_STANDARD.decode(line.strip_prefix(ROTATION)?).ok()?;
            rotations.push(String::from_utf8(bytes).ok()?);
        }
        let old = decimal(lines.next()?.strip_prefix("old ")?)?;
        let proof = lines.by_ref().take(PROOF_LINES).map(decode_hash).collect::<Option<_>>()?;
        lines.next().is_none().then_some(Self { rotations, old, proof, checkpoint })
    }
}
