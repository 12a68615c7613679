//! Integer vectors and their cosine.

/// The number of components in a [`Vector`].
pub const DIMENSIONS: usize = 384;

/// The length that stands for one.
const UNIT: i64 = i16::MAX as i64;
/// Rounding each component by a half changes the length by less than this.
const SLACK: i64 = 10;
/// Binary places in a stored length: enough that a vector's cosine with itself rounds to one.
const PLACES: u32 = 12;
const MILLION: i64 = 1_000_000;

/// A text's meaning: a direction, as 16-bit integers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Vector {
    components: [i16; DIMENSIONS],
    /// Kept so that a scan takes no square roots.
    length: i64,
}

impl Vector {
    /// The cosine of the angle to `other`, in millionths: 1,000,000 for the same direction.
    pub fn similarity(&self, other: &Vector) -> i32 {
        // Both lengths are close to 2^15, so by Cauchy-Schwarz no partial sum passes 2^31.
        let pairs = self.components.iter().zip(&other.components);
        let dot: i32 = pairs.map(|(a, b)| i32::from(*a) * i32::from(*b)).sum();
        let lengths = (self.length * other.length) >> (2 * PLACES);
        (i64::from(dot) * MILLION + lengths / 2).div_euclid(lengths) as i32
    }

    /// The components as little-endian 16-bit integers: 768 bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.components.map(i16::to_le_bytes).as_flattened().to_vec()
    }

    /// Reverses [`Vector::to_bytes`]. `None` unless the bytes hold a vector of unit length.
    pub fn from_bytes(bytes: &[u8]) -> Option<Vector> {
        let (pairs, []) = bytes.as_chunks() else { return None };
        Vector::new(<[[u8; 2]; DIMENSIONS]>::try_from(pairs).ok()?.map(i16::from_le_bytes))
    }

    /// The unit vector that points as `direction` does.
    pub(crate) fn along(direction: &[f32]) -> Option<Vector> {
        let direction = <[f32; DIMENSIONS]>::try_from(direction).ok()?.map(f64::from);
        let length = direction.iter().fold(0.0, |sum, value| sum + value * value).sqrt();
        Vector::new(direction.map(|value| (value / length * UNIT as f64).round() as i16))
    }

    fn new(components: [i16; DIMENSIONS]) -> Option<Vector> {
        let square: i64 = components.iter().map(|&c| i64::from(i32::from(c).pow(2))).sum();
        ((UNIT - SLACK).pow(2)..=(UNIT + SLACK).pow(2))
            .contains(&square)
            .then(|| Vector { components, length: (square << (2 * PLACES)).isqrt() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn similarity_is_the_cosine_in_millionths() {
        let mut random = fastrand::Rng::with_seed(1);
        let dot =
            |a: &[f32], b: &[f32]| -> f64 { a.iter().zip(b).map(|(a, b)| f64::from(a * b)).sum() };
        for _ in 0..2000 {
            let likeness = random.f32() * 4.0 - 2.0;
            let x = [0; DIMENSIONS].map(|_| random.f32() - 0.5);
            let y = x.map(|x| x * likeness + random.f32() - 0.5);
            let [a, b, opposite] = [x, y, x.map(|x| -x)].map(|v| Vector::along(&v).unwrap());
            let cosine = dot(&x, &y) / (dot(&x, &x) * dot(&y, &y)).sqrt();
            assert!((f64::from(a.similarity(&b)) - cosine * 1e6).abs() < 60.0);
            assert_eq!(a.similarity(&b), b.similarity(&a));
            assert_eq!([a.similarity(&a), a.similarity(&opposite)], [1_000_000, -1_000_000]);
            assert_eq!(Vector::from_bytes(&a.to_bytes()), Some(a));
        }
    }

    #[test]
    fn only_unit_vectors_exist() {
        let good = Vector::along(&[1.0; DIMENSIONS]).unwrap().to_bytes();
        let longer = [good.as_slice(), &[0]].concat();
        for bytes in [&[], &good[2..], &longer, &[0; 768], &[0x80; 768]] {
            assert_eq!(Vector::from_bytes(bytes), None);
        }
        for value in [0.0, f32::NAN, f32::INFINITY] {
            assert_eq!(Vector::along(&[value; DIMENSIONS]), None);
        }
    }
}
