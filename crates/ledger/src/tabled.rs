//! Checks many Ed25519 signatures by one key, from tables of the multiples of that key and of the
//! base point. It tests each by the equation of `verify_strict`. A batch equation would be no
//! faster, and accepts signatures that a single check refuses.

use std::sync::LazyLock;

use curve25519_dalek::constants::{ED25519_BASEPOINT_POINT, EIGHT_TORSION};
use curve25519_dalek::edwards::CompressedEdwardsY;
use curve25519_dalek::{EdwardsPoint, Scalar};
use sha2::{Digest, Sha512};

use crate::key::Verifier;

/// The bits in one digit of a scalar. Wider digits take fewer additions, and larger tables:
/// at this width each has 17 MB.
const WIDTH: usize = 12;
const SCALAR_BITS: usize = 253;

static BASE: LazyLock<Multiples> = LazyLock::new(|| Multiples::of(ED25519_BASEPOINT_POINT));
static SMALL_ORDER: LazyLock<[[u8; 32]; 8]> =
    LazyLock::new(|| EIGHT_TORSION.map(|point| point.compress().0));

/// For each digit of a scalar, the point times each value of that digit. Nothing here is secret.
struct Multiples(Vec<Vec<Term>>);

/// A point between two bytes. To read those brings it into the cache, at little cost and with no
/// `unsafe` prefetch.
#[repr(C, align(64))]
struct Term(u8, EdwardsPoint, u8);

impl Multiples {
    fn of(mut point: EdwardsPoint) -> Self {
        let row = |bit: usize| {
            let mut next = EdwardsPoint::default();
            let row = Vec::from_iter((0..1 << WIDTH.min(SCALAR_BITS - bit)).map(|_| {
                let sum = next + point;
                Term(0, std::mem::replace(&mut next, sum), 0)
            }));
            point = next;
            row
        };
        Self((0..SCALAR_BITS).step_by(WIDTH).map(row).collect())
    }

    /// The points that add up to this one times `scalar`.
    fn terms<'a>(&'a self, scalar: &'a Scalar) -> impl Iterator<Item = &'a Term> {
        self.0.iter().zip((0..).step_by(WIDTH)).filter_map(|(row, bit): (_, usize)| {
            let bytes = scalar.as_bytes().iter().skip(bit / 8).take(3).rev();
            let bits = bytes.fold(0, |bits, &byte| bits << 8 | usize::from(byte));
            let digit = (bits >> (bit % 8)) % (1 << WIDTH);
            row.get(digit).filter(|_| digit > 0)
        })
    }
}

/// A key, made ready for many signatures.
pub(crate) struct TabledKey {
    pub key: Verifier,
    /// Of its negative. None for a key of small order, under which nothing is valid.
    multiples: Option<Multiples>,
}

/// The point that a signature must name, and the one that it does.
pub(crate) struct Claim(EdwardsPoint, [u8; 32]);

impl TabledKey {
    pub fn new(key: &Verifier) -> Self {
        let point = CompressedEdwardsY(key.bytes()).decompress();
        let multiples = point.filter(|point| !point.is_small_order()).map(|at| Multiples::of(-at));
        Self { key: key.clone(), multiples }
    }

    /// Works out `R = [s]B - [k]A` (RFC 8032, section 5.1.7) for the message made of `parts`.
    pub fn claim(&self, parts: &[&str], signature: &[u8]) -> Option<Claim> {
        let (r, s) = signature.split_first_chunk::<32>()?;
        let s = Option::from(Scalar::from_canonical_bytes(s.try_into().ok()?))?;
        let start = Sha512::new().chain_update(r).chain_update(self.key.bytes());
        let hash = parts.iter().fold(start, |hash, part| hash.chain_update(part)).finalize();
        let k = Scalar::from_bytes_mod_order_wide(&hash.into());
        let mut terms = Vec::with_capacity(2 * SCALAR_BITS.div_ceil(WIDTH));
        terms.extend(BASE.terms(&s).chain(self.multiples.as_ref()?.terms(&k)));
        // Fetched all at once, the terms' cache misses overlap.
        std::hint::black_box(terms.iter().fold(0, |all, term| all | term.0 | term.2));
        let point = terms.iter().map(|term| &term.1).sum();
        (!SMALL_ORDER.contains(r)).then_some(Claim(point, *r))
    }
}

/// Whether each claim is true. They share one inversion.
pub(crate) fn settle(claims: &[Option<Claim>]) -> impl Iterator<Item = bool> {
    let point = |claim: &Option<Claim>| claim.as_ref().map(|claim| claim.0).unwrap_or_default();
    let found = EdwardsPoint::compress_batch_alloc(&Vec::from_iter(claims.iter().map(point)));
    claims.iter().zip(found).map(|(claim, found)| claim.as_ref().is_some_and(|it| it.1 == found.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Signatures are made by hand, so that the key and `R` can have a part of small order.
    #[test]
    fn it_accepts_exactly_what_a_strict_check_does() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut accepted = 0;
        for (secret, twist) in [(7_u8, 0), (9, 1), (11, 4), (0, 0), (0, 2)] {
            let a = Scalar::from(secret);
            let public = (EdwardsPoint::mul_base(&a) + EIGHT_TORSION[twist]).compress().0;
            let key = Verifier::new("o", ed25519_dalek::VerifyingKey::from_bytes(&public).unwrap());
            let tabled = TabledKey::new(&key);
            for round in 0..120 {
                let nonce = Scalar::from(if round % 6 == 0 { 0 } else { rng.u128(..) });
                let torsion = EIGHT_TORSION[if rng.bool() { 0 } else { rng.usize(..8) }];
                let r = (EdwardsPoint::mul_base(&nonce) + torsion).compress().0;
                let hash = Sha512::digest([&r[..], &public, b"message"].concat());
                let s = nonce + Scalar::from_bytes_mod_order_wide(&hash.into()) * a;
                let mut signature = [r, s.to_bytes()].concat();
                match round % 5 {
                    0 => signature[rng.usize(..64)] ^= 1 << rng.u8(..8),
                    // The same scalar, plus the order of the group.
                    1 => {
                        let mut carry = 1;
                        for (byte, add) in signature[32..].iter_mut().zip((-Scalar::ONE).to_bytes())
                        {
                            carry += u16::from(*byte) + u16::from(add);
                            (*byte, carry) = (carry as u8, carry >> 8);
                        }
                    }
                    _ => {}
                }
                let claims = [None, tabled.claim(&["mess", "age"], &signature)];
                let strict = key.verifies(b"message", &signature);
                assert_eq!(Vec::from_iter(settle(&claims)), [false, strict], "{secret} {round}");
                accepted += usize::from(strict);
            }
        }
        assert!(accepted > 30);
    }
}
