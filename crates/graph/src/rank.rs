//! Which earlier acts reach a turn, and why.

use std::fmt;

use assize_record::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Claim, Node};

/// The least relevance at which an act bears on an intent, whatever else speaks for it.
const RELEVANT: u32 = 300;
/// The age at which recency is a half: 30 days.
const HALF_AGE_SECONDS: u64 = 30 * 24 * 60 * 60;
/// The number of acts built on one at which its authority is a half.
const HALF_AUTHORITY: u64 = 2;

/// An act's score for one intent, and the four signals behind it, each in thousandths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ranking {
    /// 50% relevance, 20% authority, 15% contestation and 15% recency.
    pub score: u32,
    /// The cosine between its question and the intent.
    pub relevance: u32,
    /// It falls with age, and never to nothing.
    pub recency: u32,
    /// It rises with the standing acts that rely on it.
    pub authority: u32,
    /// The mean over its claims: 1000 if upheld, 500 if untested, 0 if fallen. Halved if undermined.
    pub contestation: u32,
}

/// Ranks an act whose cosine to the intent is `similarity`, in millionths. None if it has fallen,
/// or does not bear on the intent.
pub fn rank(node: &Node, similarity: i32, now: Timestamp) -> Option<Ranking> {
    let relevance = u32::try_from(similarity / 1000).ok().filter(|r| *r >= RELEVANT)?;
    let age = u64::try_from(now.duration_since(node.time).as_secs()).unwrap_or(0);
    let recency = thousandths(HALF_AGE_SECONDS, HALF_AGE_SECONDS + age);
    let authority = thousandths(node.built_on.into(), HALF_AUTHORITY + u64::from(node.built_on));
    let halves = |claim: &Claim| u64::from(claim.stands()) << u8::from(claim.tally.holds > 0);
    let whole = (2 * node.claims.len() as u64) << u8::from(node.undermined());
    let contestation = thousandths(node.claims.iter().map(halves).sum(), whole);
    let score = (50 * relevance + 20 * authority + 15 * contestation + 15 * recency) / 100;
    node.stands().then_some(Ranking { score, relevance, recency, authority, contestation })
}

fn thousandths(part: u64, whole: u64) -> u32 {
    (1000 * part).checked_div(whole).and_then(|share| share.try_into().ok()).unwrap_or(0)
}

impl fmt::Display for Ranking {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { score, relevance, recency, authority, contestation } = self;
        write!(
            f,
            "score {score} of 1000: relevance {relevance}, recency {recency}, authority \
             {authority}, contestation {contestation}"
        )
    }
}
