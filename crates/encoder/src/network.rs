//! The transformer of both models: six BERT layers with twelve heads.
//!
//! Activations are flat slices with one row for each token.

use std::io::{self, Read};

use crate::arithmetic::{LANES, add, gelu, softmax, sum};
use crate::matrix::Matrix;

const LAYERS: usize = 6;
const HEADS: usize = 12;
/// How many times wider the feed-forward block is inside.
const WIDENING: usize = 4;
/// A score that gets no share of attention.
const MASKED: f32 = -1e30;

/// What tells one model's transformer from another's.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub width: usize,
    pub words: usize,
    pub positions: usize,
    /// The row of the positions at which the first token stands.
    pub first_position: usize,
    pub segments: usize,
    pub epsilon: f32,
}

pub(crate) struct Network {
    shape: Shape,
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
    epsilon: f32,
}

impl Network {
    /// Reads a pinned safetensors file from its embeddings on. Its hash fixes its layout: the fields
    /// below are in the order of the tensors in the file.
    pub(crate) fn read(file: &mut dyn Read, shape: Shape) -> io::Result<Network> {
        Ok(Network {
            shape,
            norm: Norm::read(file, shape)?,
            positions: read_floats(file, shape.positions * shape.width)?,
            segments: read_floats(file, shape.segments * shape.width)?,
            words: read_floats(file, shape.words * shape.width)?,
            layers: (0..LAYERS).map(|_| Layer::read(file, shape)).collect::<io::Result<_>>()?,
        })
    }

    /// The final states of the first `wanted` tokens. `TILE` is passed to [`Matrix::apply`].
    #[inline(always)]
    pub(crate) fn states<const TILE: usize>(&self, tokens: &[u16], wanted: usize) -> Vec<f32> {
        let Shape { width, first_position, .. } = self.shape;
        let mut states = vec![0.0; tokens.len() * width];
        for (state, token) in states.chunks_exact_mut(width).zip(tokens) {
            add(state, self.words.get(usize::from(*token) * width..).unwrap_or_default());
            add(state, &self.segments);
        }
        let positions = self.positions.get(first_position * width..).unwrap_or_default();
        self.norm.add_and_normalise(&mut states, positions);
        for (layer, number) in self.layers.iter().zip(1..) {
            let kept = if number == LAYERS { wanted.min(tokens.len()) } else { tokens.len() };
            layer.apply::<TILE>(&mut states, width, kept);
        }
        states
    }
}

impl Layer {
    fn read(file: &mut dyn Read, shape: Shape) -> io::Result<Layer> {
        let width = shape.width;
        Ok(Layer {
            attention_norm: Norm::read(file, shape)?,
            merge: read_matrix(file, width, width)?,
            key: read_matrix(file, width, width)?,
            query: read_matrix(file, width, width)?,
            value: read_matrix(file, width, width)?,
            widen: read_matrix(file, width, WIDENING * width)?,
            output_norm: Norm::read(file, shape)?,
            narrow: read_matrix(file, WIDENING * width, width)?,
        })
    }

    /// Leaves the new states of the first `kept` tokens.
    #[inline(always)]
    fn apply<const TILE: usize>(&self, states: &mut Vec<f32>, width: usize, kept: usize) {
        let attended = self.merge.apply::<TILE>(&self.attend::<TILE>(states, width, kept));
        states.truncate(kept * width);
        self.attention_norm.add_and_normalise(states, &attended);
        let mut wide = self.widen.apply::<TILE>(states);
        for value in &mut wide {
            *value = gelu(*value);
        }
        self.output_norm.add_and_normalise(states, &self.narrow.apply::<TILE>(&wide));
    }

    /// Self-attention. Keys and values are padded to whole lanes, and the padding is masked.
    #[inline(always)]
    fn attend<const TILE: usize>(&self, states: &[f32], width: usize, kept: usize) -> Vec<f32> {
        let queries = self.query.apply::<TILE>(states.split_at(kept * width).0);
        let keys = self.key.apply::<TILE>(states);
        let values = self.value.apply::<TILE>(states);
        let mut mask = vec![0.0; states.len() / width];
        mask.resize(mask.len().next_multiple_of(LANES), MASKED);
        let size = width / HEADS;
        let (scale, no_bias) = (1.0 / (size as f32).sqrt(), vec![0.0; size]);

        let mut attended = vec![0.0; queries.len()];
        for head in 0..HEADS {
            let part = |rows: &[f32], token: usize, at: usize| {
                rows.get(token * width + head * size + at).copied().unwrap_or(0.0)
            };
            let keys = Matrix::new(size, &mask, |at, token| part(&keys, token, at) * scale);
            let values = Matrix::new(mask.len(), &no_bias, |token, at| part(&values, token, at));
            let own = Vec::from_iter(queries.chunks_exact(size).skip(head).step_by(HEADS));

            let mut shares = keys.apply::<TILE>(&own.concat());
            for scores in shares.chunks_exact_mut(mask.len()) {
                softmax(scores);
            }
            let mixed = values.apply::<TILE>(&shares);
            let places = attended.chunks_exact_mut(size).skip(head).step_by(HEADS);
            for (place, mixed) in places.zip(mixed.chunks_exact(size)) {
                place.copy_from_slice(mixed);
            }
        }
        attended
    }
}

impl Norm {
    fn read(file: &mut dyn Read, Shape { width, epsilon, .. }: Shape) -> io::Result<Norm> {
        Ok(Norm { bias: read_floats(file, width)?, gain: read_floats(file, width)?, epsilon })
    }

    /// A residual connection, then layer normalisation.
    #[inline(always)]
    fn add_and_normalise(&self, states: &mut [f32], update: &[f32]) {
        add(states, update);
        let width = self.gain.len();
        let mut squares = vec![0.0; width];
        for state in states.chunks_exact_mut(width) {
            let mean = sum(state) / width as f32;
            for (value, square) in state.iter_mut().zip(&mut squares) {
                *value -= mean;
                *square = *value * *value;
            }
            let scale = 1.0 / (sum(&squares) / width as f32 + self.epsilon).sqrt();
            for ((value, gain), bias) in state.iter_mut().zip(&self.gain).zip(&self.bias) {
                *value = *value * scale * gain + bias;
            }
        }
    }
}

/// A bias, then weights with one row for each output. Outputs are padded to whole lanes with ones
/// that get no share in a softmax.
pub(crate) fn read_matrix(
    file: &mut dyn Read,
    inputs: usize,
    outputs: usize,
) -> io::Result<Matrix> {
    let mut bias = read_floats(file, outputs)?;
    bias.resize(outputs.next_multiple_of(LANES), MASKED);
    let weights = read_floats(file, inputs * outputs)?;
    let weight = |input, output| weights.get(output * inputs + input).copied().unwrap_or(0.0);
    Ok(Matrix::new(inputs, &bias, weight))
}

/// Passes over a file's header and its position ids.
pub(crate) fn skip_header(file: &mut dyn Read, bytes: usize, shape: Shape) -> io::Result<()> {
    file.read_exact(&mut vec![0; 8 + bytes + 8 * shape.positions])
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
