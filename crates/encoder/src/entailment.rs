//! Whether one text bears another out or contradicts it: a RoBERTa cross-encoder of six layers.

use std::io::{self, Read};
use std::path::Path;

use crate::arithmetic::{softmax, tanh};
use crate::byte_pairs::BytePairs;
use crate::files::{Error, Model, Pinned};
use crate::instructions::InstructionSet;
use crate::matrix::Matrix;
use crate::network::{Network, Shape, read_matrix, skip_header};

const VOCABULARY: Pinned = Pinned {
    name: "vocab.json",
    sha256: "ed19656ea1707df69134c4af35c8ceda2cc9860bf2c3495026153a133670ab5e",
    bytes: 798_293,
};
const MERGES: Pinned = Pinned {
    name: "merges.txt",
    sha256: "fe36cab26d4f4421ed725e10a2e9ddb7f799449c603a96e7f29b5a3c82a95862",
    bytes: 456_356,
};
const WEIGHTS: Pinned = Pinned {
    name: "model.safetensors",
    sha256: "ec9c5b6a08b60d7a01b465c7ed44b496244dfd1bed3274c95875a74cea89ab35",
    bytes: 328_499_560,
};
const HEADER_BYTES: usize = 12_612;
const SHAPE: Shape = Shape {
    width: 768,
    words: 50_265,
    positions: 514,
    first_position: 2,
    segments: 1,
    epsilon: 1e-5,
};
/// Contradiction, entailment and neither, in that order.
const LABELS: usize = 3;
const START: u16 = 0;
const END: u16 = 2;
/// The tokens that are read of each text.
const TOKENS: usize = 192;

/// The entailment model in memory, about 330 MB. Threads can share one.
pub struct Entailment {
    tokenizer: BytePairs,
    layers: Layers,
    instructions: InstructionSet,
}

struct Layers {
    hidden: Matrix,
    labels: Matrix,
    network: Network,
}

/// What a premise makes of a statement, each chance in millionths.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inference {
    /// That the statement is then false.
    pub contradiction: i32,
    /// That it is then true.
    pub entailment: i32,
}

impl Entailment {
    /// Names its weights and arithmetic, as [`crate::ID`] does the encoder's.
    pub const ID: &str = "nli-MiniLM2-L6-H768@ec9c5b6a08b6/1";
    /// Where it comes from.
    pub const MODEL: Model = Model {
        name: "cross-encoder/nli-MiniLM2-L6-H768",
        revision: "b95119ce93d3e065de6214e38cd4a97b0f2f2c6d",
        files: &[VOCABULARY, MERGES, WEIGHTS],
    };

    /// Loads its files from `folder`, checking the size and hash of each.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let place = (Self::MODEL.name, folder);
        let text = |file: Pinned| file.load(place, |file| io::read_to_string(file));
        let tokenizer = BytePairs::new(&text(VOCABULARY)?, &text(MERGES)?);
        let layers = WEIGHTS.load(place, Layers::read)?;
        Ok(Self { tokenizer, layers, instructions: InstructionSet::fastest() })
    }

    /// What `premise` makes of `statement`.
    pub fn infer(&self, premise: &str, statement: &str) -> Inference {
        self.infer_with(self.instructions, premise, statement)
    }

    /// The same on chosen instructions, which change the speed and nothing else.
    pub fn infer_with(&self, set: InstructionSet, premise: &str, statement: &str) -> Inference {
        let Layers { hidden, labels, network } = &self.layers;
        let first = set.run(network, &self.tokens(premise, statement), 1);
        let hidden = Vec::from_iter(hidden.apply::<1>(&first).into_iter().map(tanh));
        let mut chances = labels.apply::<1>(&hidden);
        softmax(&mut chances);
        let chance = |label| chances.get(label).map_or(0, |it: &f32| (it * 1e6).round() as i32);
        Inference { contradiction: chance(0), entailment: chance(1) }
    }

    /// The tokens that stand for the pair.
    pub fn tokens(&self, premise: &str, statement: &str) -> Vec<u16> {
        let [premise, statement] = [premise, statement].map(|it| self.tokenizer.tokens(it, TOKENS));
        [&[START], &*premise, &[END, END], &statement, &[END]].concat()
    }
}

impl Layers {
    fn read(file: &mut dyn Read) -> io::Result<Self> {
        skip_header(file, HEADER_BYTES, SHAPE)?;
        Ok(Self {
            hidden: read_matrix(file, SHAPE.width, SHAPE.width)?,
            labels: read_matrix(file, SHAPE.width, LABELS)?,
            network: Network::read(file, SHAPE)?,
        })
    }
}
