//! Matrix products, where nearly all the time goes.
//!
//! Each output is its bias plus its products, added one by one in the order of the inputs. Tiling
//! decides only which outputs are computed together, so it cannot change a bit.
//!
//! Products are rounded before they are added. A fused multiply-add would be faster on some CPUs,
//! but one without it (as many virtual machines are by default) would have to emulate each.

use std::array;

use crate::arithmetic::LANES;

/// Rows that stay in the cache while every panel passes over them.
const BLOCK: usize = 64;

/// Values for [`LANES`] neighbouring outputs, on one cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line([f32; LANES]);

/// An affine map, stored as panels of [`LANES`] outputs in the order that a product reads them.
pub(crate) struct Matrix {
    inputs: usize,
    bias: Vec<Line>,
    panels: Vec<Line>,
}

impl Matrix {
    /// The map with one output for each `bias` (a multiple of [`LANES`]) and the weights
    /// `weight(input, output)`.
    #[inline(always)]
    pub(crate) fn new(inputs: usize, bias: &[f32], weight: impl Fn(usize, usize) -> f32) -> Self {
        let bias: Vec<Line> = bias.as_chunks().0.iter().copied().map(Line).collect();
        let mut panels = Vec::with_capacity(inputs * bias.len());
        for panel in 0..bias.len() {
            for input in 0..inputs {
                panels.push(Line(array::from_fn(|lane| weight(input, panel * LANES + lane))));
            }
        }
        Matrix { inputs, bias, panels }
    }

    /// Maps each row of `rows`, keeping the sums of `TILE` rows in registers at a time.
    #[inline(always)]
    pub(crate) fn apply<const TILE: usize>(&self, rows: &[f32]) -> Vec<f32> {
        let outputs = self.bias.len() * LANES;
        let mut mapped = vec![0.0; rows.len() / self.inputs * outputs];
        let blocks = rows.chunks(BLOCK * self.inputs).zip(mapped.chunks_mut(BLOCK * outputs));
        for (block, mapped) in blocks {
            let panels = self.panels.chunks_exact(self.inputs).zip(&self.bias);
            for (column, (panel, bias)) in panels.enumerate() {
                let rows = mapped.as_chunks_mut().0.iter_mut();
                let mut places = rows.skip(column).step_by(self.bias.len());
                let rest = tiles::<TILE>(block, panel, bias, &mut places);
                let rest = tiles::<4>(rest, panel, bias, &mut places);
                let rest = tiles::<2>(rest, panel, bias, &mut places);
                tiles::<1>(rest, panel, bias, &mut places);
            }
        }
        mapped
    }
}

/// Multiplies whole tiles of `rows` by one panel, into `places`. Returns the rows left over.
#[inline(always)]
#[expect(
    clippy::indexing_slicing,
    clippy::needless_range_loop,
    reason = "each range is its slice's length; plain loops unroll into registers"
)]
fn tiles<'a, 'b, const TILE: usize>(
    rows: &'a [f32],
    panel: &[Line],
    bias: &Line,
    places: &mut impl Iterator<Item = &'b mut [f32; LANES]>,
) -> &'a [f32] {
    let inputs = panel.len();
    let mut tiles = rows.chunks_exact(TILE * inputs);
    for tile in &mut tiles {
        let tile: [&[f32]; TILE] = array::from_fn(|row| &tile[row * inputs..][..inputs]);
        let mut sums = [bias.0; TILE];
        for input in 0..inputs {
            let weights = panel[input].0;
            for row in 0..TILE {
                let value = tile[row][input];
                for lane in 0..LANES {
                    sums[row][lane] += value * weights[lane];
                }
            }
        }
        for row in 0..TILE {
            if let Some(place) = places.next() {
                *place = sums[row];
            }
        }
    }
    tiles.remainder()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tiling_gives_the_bits_of_a_plain_loop() {
        let mut random = fastrand::Rng::with_seed(1);
        for rows in (1..20).chain([BLOCK, BLOCK + 1, 2 * BLOCK + 15]) {
            let (inputs, outputs) = (random.usize(1..70), LANES * random.usize(1..4));
            let [values, weights, bias] = [rows * inputs, inputs * outputs, outputs]
                .map(|count| (0..count).map(|_| random.f32() - 0.5).collect::<Vec<_>>());
            let weight = |input, output| weights[input * outputs + output];
            let mut plain = Vec::new();
            for row in values.chunks(inputs) {
                plain.extend((0..outputs).map(|output| {
                    (0..inputs).fold(bias[output], |sum, at| sum + row[at] * weight(at, output))
                }));
            }
            let matrix = Matrix::new(inputs, &bias, weight);
            assert_eq!(matrix.apply::<2>(&values), plain);
            assert_eq!(matrix.apply::<4>(&values), plain);
            assert_eq!(matrix.apply::<8>(&values), plain);
        }
    }
}
