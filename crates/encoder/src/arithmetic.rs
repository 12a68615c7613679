//! Sums and functions with one exact result. The system's `exp` and `erf` differ between platforms.

use std::f32::consts::{FRAC_1_SQRT_2, LOG2_E};

/// How many partial sums a reduction keeps. It is part of the result, whatever the CPU's width.
pub(crate) const LANES: usize = 16;

/// Folds each lane of `values` (a multiple of [`LANES`]), then the lanes from first to last.
#[inline(always)]
fn reduce(values: &[f32], start: f32, step: impl Fn(f32, f32) -> f32) -> f32 {
    let mut lanes = [start; LANES];
    for line in values.as_chunks::<LANES>().0 {
        for (lane, value) in lanes.iter_mut().zip(line) {
            *lane = step(*lane, *value);
        }
    }
    lanes.into_iter().fold(start, step)
}

#[inline(always)]
pub(crate) fn sum(values: &[f32]) -> f32 {
    reduce(values, 0.0, |sum, value| sum + value)
}

#[inline(always)]
pub(crate) fn add(sums: &mut [f32], values: &[f32]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += value;
    }
}

/// Horner's rule, from the highest power down.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let [highest, rest @ ..] = coefficients.as_slice() else { return 0.0 };
    rest.iter().fold(*highest, |sum, coefficient| sum * x + coefficient)
}

/// `e^x` for `x <= 0`, as `2^n * e^r` with `r` small enough for a Taylor series.
#[inline(always)]
fn exp(x: f32) -> f32 {
    /// Below this the result is zero, which keeps slow subnormal numbers out of later products.
    const NEGLIGIBLE: f32 = -40.0;
    /// Adding this rounds to an integer, and leaves that integer in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    /// ln 2 in two parts, the first short enough that its multiples are exact.
    const LN_2: (f32, f32) = (355.0 / 512.0, -2.121_944_4e-4);
    const TAYLOR: [f32; 8] =
        [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];

    let rounded = x * LOG2_E + ROUNDER;
    let n = rounded - ROUNDER;
    let two_to_n = f32::from_bits(rounded.to_bits().wrapping_add(127) << 23);
    let result = polynomial(x - n * LN_2.0 - n * LN_2.1, TAYLOR) * two_to_n;
    if x < NEGLIGIBLE { 0.0 } else { result }
}

/// `1 - erf(x)` for `x >= 0`: formula 7.1.26 of Abramowitz and Stegun.
#[inline(always)]
fn erfc(x: f32) -> f32 {
    const SERIES: [f32; 5] = [1.061_405_4, -1.453_152_1, 1.421_413_8, -0.284_496_72, 0.254_829_6];
    let t = 1.0 / (1.0 + 0.327_591_1 * x);
    polynomial(t, SERIES) * t * exp(-x * x)
}

/// `x` times the normal distribution function at `x`.
#[inline(always)]
pub(crate) fn gelu(x: f32) -> f32 {
    let tail = 0.5 * erfc(x.abs() * FRAC_1_SQRT_2);
    x * if x < 0.0 { tail } else { 1.0 - tail }
}

/// The hyperbolic tangent.
pub(crate) fn tanh(x: f32) -> f32 {
    let small = exp(-2.0 * x.abs());
    ((1.0 - small) / (1.0 + small)).copysign(x)
}

/// Turns scores into shares that sum to one.
#[inline(always)]
pub(crate) fn softmax(scores: &mut [f32]) {
    let top = reduce(scores, f32::MIN, |top, score| if score > top { score } else { top });
    for score in scores.iter_mut() {
        *score = exp(*score - top);
    }
    let scale = 1.0 / sum(scores);
    for score in scores {
        *score *= scale;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_is_accurate_down_to_its_floor() {
        for step in 0..=400_000 {
            let x = step as f32 / -10_000.0;
            let error = f64::from(exp(x)) / f64::from(x).exp() - 1.0;
            assert!(error.abs() < 2e-7, "exp({x}) is off by {error}");
        }
        assert_eq!([0.0, -41.0, -1e30].map(exp), [1.0, 0.0, 0.0]);
    }

    #[test]
    fn gelu_follows_the_integral_of_the_normal_density() {
        let (step, mut area) = (1e-4, 0.0);
        for at in -100_000..100_000 {
            let x = f64::from(at) * step;
            let error = f64::from(gelu(x as f32)) - x * area;
            assert!(error.abs() < 1e-6, "gelu({x}) is off by {error}");
            area += step * (-(x + step / 2.0).powi(2) / 2.0).exp() / std::f64::consts::TAU.sqrt();
        }
    }

    #[test]
    fn softmax_takes_large_scores_and_ignores_masked_ones() {
        let mut scores = [-1e30; LANES];
        scores[..4].fill(500.0);
        softmax(&mut scores);
        assert_eq!(scores[..4], [0.25; 4]);
        assert_eq!(scores[4..], [0.0; LANES - 4]);
    }
}
