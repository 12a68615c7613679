//! Two small models whose results are the same bits everywhere: the sentence [`Encoder`], and the
//! [`Entailment`] model.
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
mod byte_pairs;
mod entailment;
mod files;
mod instructions;
mod matrix;
mod network;
mod tokenizer;
mod vector;

use std::path::Path;

pub use entailment::{Entailment, Inference};
pub use files::{Error, Model, Pinned};
pub use instructions::InstructionSet;
use network::{Network, Shape};
pub use tokenizer::MAX_TOKENS;
use tokenizer::Tokenizer;
pub use vector::{DIMENSIONS, Vector};

/// Names the encoder's weights and arithmetic. The last part goes up whenever any vector or
/// similarity would change, so two scores can be compared only under the same `ID`.
pub const ID: &str = "all-MiniLM-L6-v2@53aa51172d14/1";

const VOCABULARY: Pinned = Pinned {
    name: "vocab.txt",
    sha256: "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3",
    bytes: 231_508,
};
const WEIGHTS: Pinned = Pinned {
    name: "model.safetensors",
    sha256: "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
    bytes: 90_868_376,
};
const HEADER_BYTES: usize = 11_408;
const SHAPE: Shape = Shape {
    width: DIMENSIONS,
    words: 30_522,
    positions: 512,
    first_position: 0,
    segments: 2,
    epsilon: 1e-12,
};

/// The sentence encoder in memory, about 90 MB. Threads can share one.
pub struct Encoder {
    tokenizer: Tokenizer,
    network: Network,
    instructions: InstructionSet,
}

impl Encoder {
    /// Where it comes from.
    pub const MODEL: Model = Model {
        name: "sentence-transformers/all-MiniLM-L6-v2",
        revision: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        files: &[VOCABULARY, WEIGHTS],
    };

    /// Loads its files from `folder`, checking the size and hash of each.
    pub fn open(folder: &Path) -> Result<Encoder, Error> {
        let place = (Self::MODEL.name, folder);
        Ok(Encoder {
            tokenizer: VOCABULARY.load(place, Tokenizer::read)?,
            network: WEIGHTS.load(place, |file| {
                network::skip_header(file, HEADER_BYTES, SHAPE)?;
                Network::read(file, SHAPE)
            })?,
            instructions: InstructionSet::fastest(),
        })
    }

    /// The meaning of `text`, as the mean of its first [`MAX_TOKENS`] tokens at unit length.
    pub fn encode(&self, text: &str) -> Result<Vector, Error> {
        self.encode_with(self.instructions, text)
    }

    /// [`Encoder::encode`] on chosen instructions, which change the speed and nothing else.
    pub fn encode_with(&self, instructions: InstructionSet, text: &str) -> Result<Vector, Error> {
        let states = instructions.run(&self.network, &self.tokens(text), MAX_TOKENS);
        // Their sum points the same way as their mean.
        let mut sum = [0.0; DIMENSIONS];
        states.chunks_exact(DIMENSIONS).for_each(|state| arithmetic::add(&mut sum, state));
        Vector::along(&sum).ok_or(Error::Degenerate)
    }

    /// The tokens that stand for `text`. With fewer than [`MAX_TOKENS`], all of it was read,
    /// unless it is longer than 256 KiB.
    pub fn tokens(&self, text: &str) -> Vec<u16> {
        self.tokenizer.tokens(text)
    }
}
