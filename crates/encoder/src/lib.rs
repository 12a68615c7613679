//! The sentence encoder: all-MiniLM-L6-v2, with vectors that are the same bits everywhere.
//!
//! A score in the ledger must be recomputable on any machine, which inference libraries do not
//! promise: their kernels sum in an order that depends on the CPU. This forward pass uses only
//! `f32` operations that IEEE 754 defines exactly (`+`, `-`, `*`, `/`, square root), in a fixed
//! order. Vector instructions compute several outputs at once and never reorder a sum.
//!
//! ```no_run
//! # fn main() -> Result<(), assize_encoder::Error> {
//! let encoder = assize_encoder::Encoder::open("models/minilm".as_ref())?;
//! let question = encoder.encode("How deep is the well?")?;
//! let millionths = question.similarity(&encoder.encode("The borehole reaches 40 m.")?);
//! # Ok(()) }
//! ```

mod arithmetic;
mod files;
mod instructions;
mod matrix;
mod network;
mod tokenizer;
mod vector;

use std::io;
use std::path::{Path, PathBuf};

pub use files::{FILES, Pinned};
pub use instructions::InstructionSet;
use network::Network;
use tokenizer::Tokenizer;
pub use vector::Vector;

/// The model's name on the Hugging Face hub.
pub const MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";

/// Names the weights and the arithmetic. The last part goes up whenever any vector or similarity
/// would change, so two scores can be compared only under the same `ID`.
pub const ID: &str = "all-MiniLM-L6-v2@53aa51172d14/1";

/// The number of components in a [`Vector`].
pub const DIMENSIONS: usize = 384;

/// The most tokens that are encoded, counting the two that mark the start and the end.
pub const MAX_TOKENS: usize = 256;

/// Why the encoder could not be opened or run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file of the model is not in the folder.
    #[error("{path} is missing; download it from the model {MODEL}")]
    Missing {
        /// The file.
        path: PathBuf,
    },
    /// A file of the model cannot be read.
    #[error("cannot read {path}: {cause}; check that it is a file that you may read")]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A file is cut short, damaged or from another model.
    #[error(
        "{path} is not the pinned file: it has {found}, not {pinned}; \
         delete it and download it again from the model {MODEL}"
    )]
    Mismatch {
        /// The file.
        path: PathBuf,
        /// Its size or hash.
        found: String,
        /// The size or hash that it should have.
        pinned: String,
    },
    /// The network's output cannot be scaled to unit length.
    #[error("the sentence encoder gave a vector with no direction; report this with the text")]
    Degenerate,
}

/// The model in memory, about 90 MB. Threads can share one.
pub struct Encoder {
    tokenizer: Tokenizer,
    network: Network,
    instructions: InstructionSet,
}

impl Encoder {
    /// Loads [`FILES`] from `folder`, checking the size and hash of each.
    pub fn open(folder: &Path) -> Result<Encoder, Error> {
        Ok(Encoder {
            tokenizer: files::VOCABULARY.load(folder, Tokenizer::read)?,
            network: files::WEIGHTS.load(folder, Network::read)?,
            instructions: InstructionSet::fastest(),
        })
    }

    /// The meaning of `text`, as the mean of its first [`MAX_TOKENS`] tokens at unit length.
    pub fn encode(&self, text: &str) -> Result<Vector, Error> {
        self.encode_with(self.instructions, text)
    }

    /// [`Encoder::encode`] on chosen instructions, which change the speed and nothing else.
    pub fn encode_with(&self, instructions: InstructionSet, text: &str) -> Result<Vector, Error> {
        let pooled = instructions.run(&self.network, &self.tokens(text));
        Vector::along(&pooled).ok_or(Error::Degenerate)
    }

    /// The tokens that stand for `text`. With fewer than [`MAX_TOKENS`], all of it was read,
    /// unless it is longer than 256 KiB.
    pub fn tokens(&self, text: &str) -> Vec<u16> {
        self.tokenizer.tokens(text)
    }
}
