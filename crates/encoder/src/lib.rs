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

use std::path::Path;

pub use files::{Error, FILES, MODEL, Pinned};
pub use instructions::InstructionSet;
use network::Network;
pub use tokenizer::MAX_TOKENS;
use tokenizer::Tokenizer;
pub use vector::{DIMENSIONS, Vector};

/// Names the weights and the arithmetic. The last part goes up whenever any vector or similarity
/// would change, so two scores can be compared only under the same `ID`.
pub const ID: &str = "all-MiniLM-L6-v2@53aa51172d14/1";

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
