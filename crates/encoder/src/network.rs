//! The transformer: six BERT layers, then mean pooling.
//!
//! Activations are flat slices with one row for each token.

use std::io::{self, Read};

use crate::arithmetic::{LANES, add, gelu, softmax, sum};
use crate::matrix::Matrix;
use crate::vector::DIMENSIONS;

const LAYERS: usize = 6;
const WORDS: usize = 30_522;
const POSITIONS: usize = 512;
/// The width of one attention head.
const HEAD: usize = 32;
/// The width inside the feed-forward block.
const WIDE: usize = 1536;
/// A score that gets no share of attention.
const MASKED: f32 = -1e30;

pub(crate) struct Network {
    norm: Norm,
    positions: Vec<f32>,
    segments: Vec<f32>,
    words: Vec<f32>,
    layers: Vec<Layer>,
}

struct Layer {
    attention_norm: Norm,
    merge: Matrix,
    key: Matrix,
    query: Matrix,
    value: Matrix,
    widen: Matrix,
    output_norm: Norm,
    narrow: Matrix,
}

struct Norm {
    bias: Vec<f32>,
    gain: Vec<f32>,
}

impl Network {
    /// Reads the pinned safetensors file. Its hash fixes its layout, so the header is skipped:
    /// the fields below are in the order of the tensors in the file.
    pub(crate) fn read(file: &mut dyn Read) -> io::Result<Network> {
        const HEADER_AND_POSITION_IDS: usize = 8 + 11_408 + 8 * POSITIONS;
        file.read_exact(&mut [0; HEADER_AND_POSITION_IDS])?;
        Ok(Network {
            norm: Norm::read(file)?,
            positions: read_floats(file, POSITIONS * DIMENSIONS)?,
            segments: read_floats(file, 2 * DIMENSIONS)?,
            words: read_floats(file, WORDS * DIMENSIONS)?,
            layers: (0..LAYERS).map(|_| Layer::read(file)).collect::<io::Result<_>>()?,
        })
    }

    /// The sum of the tokens' final states, which points the same way as their mean. `TILE` is
    /// passed to [`Matrix::apply`].
    #[inline(always)]
    pub(crate) fn pool<const TILE: usize>(&self, tokens: &[u16]) -> Vec<f32> {
        let mut states = vec![0.0; tokens.len() * DIMENSIONS];
        for (state, token) in states.chunks_exact_mut(DIMENSIONS).zip(tokens) {
            add(state, self.words.get(usize::from(*token) * DIMENSIONS..).unwrap_or_default());
            add(state, &self.segments);
        }
        self.norm.add_and_normalise(&mut states, &self.positions);
        for layer in &self.layers {
            layer.apply::<TILE>(&mut states);
        }
        let mut pooled = vec![0.0; DIMENSIONS];
        for state in states.chunks_exact(DIMENSIONS) {
            add(&mut pooled, state);
        }
        pooled
    }
}

impl Layer {
    fn read(file: &mut dyn Read) -> io::Result<Layer> {
        Ok(Layer {
            attention_norm: Norm::read(file)?,
            merge: read_matrix(file, DIMENSIONS, DIMENSIONS)?,
            key: read_matrix(file, DIMENSIONS, DIMENSIONS)?,
            query: read_matrix(file, DIMENSIONS, DIMENSIONS)?,
            value: read_matrix(file, DIMENSIONS, DIMENSIONS)?,
            widen: read_matrix(file, DIMENSIONS, WIDE)?,
            output_norm: Norm::read(file)?,
            narrow: read_matrix(file, WIDE, DIMENSIONS)?,
        })
    }

    #[inline(always)]
    fn apply<const TILE: usize>(&self, states: &mut [f32]) {
        let attended = self.merge.apply::<TILE>(&self.attend::<TILE>(states));
        self.attention_norm.add_and_normalise(states, &attended);
        let mut wide = self.widen.apply::<TILE>(states);
        for value in &mut wide {
            *value = gelu(*value);
        }
        self.output_norm.add_and_normalise(states, &self.narrow.apply::<TILE>(&wide));
    }

    /// Self-attention. Keys and values are padded to whole lanes, and the padding is masked.
    #[inline(always)]
    fn attend<const TILE: usize>(&self, states: &[f32]) -> Vec<f32> {
        let queries = self.query.apply::<TILE>(states);
        let keys = self.key.apply::<TILE>(states);
        let values = self.value.apply::<TILE>(states);
        let mut mask = vec![0.0; states.len() / DIMENSIONS];
        mask.resize(mask.len().next_multiple_of(LANES), MASKED);
        let scale = 1.0 / (HEAD as f32).sqrt();

        let mut attended = vec![0.0; states.len()];
        let heads = DIMENSIONS / HEAD;
        for head in 0..heads {
            let part = |rows: &[f32], token: usize, at: usize| {
                rows.get(token * DIMENSIONS + head * HEAD + at).copied().unwrap_or(0.0)
            };
            let keys = Matrix::new(HEAD, &mask, |at, token| part(&keys, token, at) * scale);
            let values =
                Matrix::new(mask.len(), &[0.0; HEAD], |token, at| part(&values, token, at));
            let queries: Vec<[f32; HEAD]> =
                queries.as_chunks().0.iter().skip(head).step_by(heads).copied().collect();

            let mut shares = keys.apply::<TILE>(queries.as_flattened());
            for scores in shares.chunks_exact_mut(mask.len()) {
                softmax(scores);
            }
            let mixed = values.apply::<TILE>(&shares);
            let places = attended.as_chunks_mut::<HEAD>().0.iter_mut().skip(head).step_by(heads);
            for (place, mixed) in places.zip(mixed.as_chunks().0) {
                *place = *mixed;
            }
        }
        attended
    }
}

impl Norm {
    fn read(file: &mut dyn Read) -> io::Result<Norm> {
        Ok(Norm { bias: read_floats(file, DIMENSIONS)?, gain: read_floats(file, DIMENSIONS)? })
    }

    /// A residual connection, then layer normalisation.
    #[inline(always)]
    fn add_and_normalise(&self, states: &mut [f32], update: &[f32]) {
        const EPSILON: f32 = 1e-12;
        add(states, update);
        let mut squares = [0.0; DIMENSIONS];
        for state in states.chunks_exact_mut(DIMENSIONS) {
            let mean = sum(state) / DIMENSIONS as f32;
            for (value, square) in state.iter_mut().zip(&mut squares) {
                *value -= mean;
                *square = *value * *value;
            }
            let scale = 1.0 / (sum(&squares) / DIMENSIONS as f32 + EPSILON).sqrt();
            for ((value, gain), bias) in state.iter_mut().zip(&self.gain).zip(&self.bias) {
                *value = *value * scale * gain + bias;
            }
        }
    }
}

/// A bias, then weights with one row for each output.
fn read_matrix(file: &mut dyn Read, inputs: usize, outputs: usize) -> io::Result<Matrix> {
    let bias = read_floats(file, outputs)?;
    let weights = read_floats(file, inputs * outputs)?;
    let weight = |input, output| weights.get(output * inputs + input).copied().unwrap_or(0.0);
    Ok(Matrix::new(inputs, &bias, weight))
}

fn read_floats(file: &mut dyn Read, count: usize) -> io::Result<Vec<f32>> {
    const AT_ONCE: usize = 16_384;
    let mut floats = Vec::with_capacity(count);
    let mut buffer = Vec::new();
    while floats.len() < count {
        buffer.resize(AT_ONCE.min(count - floats.len()), [0; 4]);
        file.read_exact(buffer.as_flattened_mut())?;
        floats.extend(buffer.iter().copied().map(f32::from_le_bytes));
    }
    Ok(floats)
}
