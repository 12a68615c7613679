//! One act in the graph, and the standing that follows from its tallies.

use assize_record::act::{Bearing, Rollup};
use assize_record::{Ground, Hash, Standing, Timestamp};
use serde::{Deserialize, Serialize};

/// Where a claim is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Address {
    /// Its act's place in the ledger.
    pub act: u64,
    /// Its place among that act's claims.
    pub claim: usize,
}

/// An act. It lists only what it cites, so its size does not grow with the graph.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    /// Its place in the ledger.
    pub seq: u64,
    /// Its id.
    pub id: Hash,
    /// Its agent.
    pub agent: String,
    /// When it was sealed.
    pub time: Timestamp,
    /// The confidence that it stated.
    pub confidence: f64,
    /// How its claims combine into its judgment.
    pub rollup: Rollup,
    /// Its findings.
    pub claims: Vec<Claim>,
    /// Its examinations of earlier claims.
    pub examines: Vec<Examines>,
    /// The earlier claims that it builds on, each once.
    pub relies_on: Vec<Address>,
    /// How many of those are not sound now.
    pub unsound: u32,
    /// How many standing acts rely on it.
    pub built_on: u32,
}

/// One finding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    /// The id of its sub-question.
    pub name: String,
    /// Whether it met its standard. None is unsettled.
    pub holds: Option<bool>,
    /// What later acts have made of it.
    pub tally: Tally,
}

/// The examinations of one claim.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// The defeats that are in force.
    pub defeats: u32,
    /// The supersessions that are in force.
    pub supersessions: u32,
    /// The holds that are in force.
    pub holds: u32,
    /// Whether it was ever examined.
    pub examined: bool,
    /// The act at whose commit it last fell, if it ever did.
    pub fell: Option<u64>,
    /// The recheck that found it stale, while it is.
    pub stale: Option<u64>,
}

/// An examination.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Examines {
    /// The place of the finding that makes it, among its own act's claims.
    pub by: usize,
    /// The claim that it examines.
    pub claim: Address,
    /// What it does to that claim.
    pub bearing: Bearing,
}

impl Claim {
    /// How it stands.
    pub fn standing(&self) -> Standing {
        match self.tally {
            Tally { defeats: 1.., .. } => Standing::Defeated,
            Tally { supersessions: 1.., .. } => Standing::Superseded,
            Tally { stale: Some(_), .. } => Standing::Stale,
            Tally { fell: Some(_), .. } => Standing::Reinstated,
            _ => Standing::Supported,
        }
    }

    /// Whether it has not fallen.
    pub fn stands(&self) -> bool {
        !self.standing().has_fallen()
    }

    /// The place of the act or the recheck that brought it down, while it is down.
    pub fn down_since(&self) -> Option<u64> {
        if self.is_attacked() { self.tally.fell } else { self.tally.stale }
    }

    /// Whether a finding that stands attacks it.
    pub(crate) fn is_attacked(&self) -> bool {
        self.tally.defeats + self.tally.supersessions > 0
    }

    /// Whether an examination that this finding makes is in force. What supersedes a finding also
    /// supersedes what that one did, or each third reading of a gauge would bring back the first.
    /// A stale finding keeps its attacks, so that no edit of a file brings back what it defeated.
    pub fn enforces(&self, bearing: Bearing) -> bool {
        match bearing {
            Bearing::Upheld => self.stands(),
            Bearing::Defeated => !self.is_attacked(),
            Bearing::Superseded => !self.is_attacked() || self.tally.supersessions > 0,
        }
    }
}

impl Node {
    /// Its judgment, as it was sealed.
    pub fn holds(&self) -> Option<bool> {
        self.rollup.apply(self.claims.iter().map(|claim| claim.holds))
    }

    /// How it stands, which follows from its claims alone.
    pub fn standing(&self) -> Standing {
        if !self.follows_from(|claim| claim.standing() != Standing::Defeated) {
            Standing::Defeated
        } else if !self.follows_from(|claim| !claim.is_attacked()) {
            Standing::Superseded
        } else if !self.follows_from(Claim::stands) {
            Standing::Stale
        } else if !self.follows_from(|claim| claim.tally.fell.is_none()) {
            Standing::Reinstated
        } else {
            Standing::Supported
        }
    }

    /// Whether it has not fallen.
    pub fn stands(&self) -> bool {
        self.follows_from(Claim::stands)
    }

    /// Whether its judgment is lost with the claim `name`, given what has fallen already.
    pub fn needs(&self, name: &str) -> bool {
        let agrees = self.claim(name).is_some_and(|(_, claim)| claim.holds == self.holds());
        agrees && !self.follows_from(|claim| claim.stands() && claim.name != name)
    }

    /// Whether it relies on a fallen claim, directly or through other acts.
    pub fn undermined(&self) -> bool {
        self.unsound > 0
    }

    /// The claim `name`, and where it is.
    pub fn claim(&self, name: &str) -> Option<(Address, &Claim)> {
        self.addressed().find(|(_, claim)| claim.name == name)
    }

    /// Its claims, and where each is.
    pub fn addressed(&self) -> impl Iterator<Item = (Address, &Claim)> {
        let address = |claim| Address { act: self.seq, claim };
        (0..).map(address).zip(&self.claims)
    }

    /// The whole id of one of its claims.
    pub fn id_of(&self, claim: &Claim) -> String {
        format!("{}#{}", self.id, claim.name)
    }

    /// The act, or its claim `name`, as something to rest on.
    pub fn ground(&self, name: Option<&str>) -> Option<Ground> {
        let (id, holds, standing, held) = match name {
            Some(name) => {
                let (_, claim) = self.claim(name)?;
                (self.id_of(claim), claim.holds, claim.standing(), claim.tally.holds > 0)
            }
            None => {
                let held = |claim: &Claim| claim.tally.holds > 0 && claim.holds == self.holds();
                (self.id.to_string(), self.holds(), self.standing(), self.claims.iter().any(held))
            }
        };
        let (author, undermined) = (self.agent.clone(), self.undermined());
        Some(Ground { id, author, holds, standing, undermined, held })
    }

    pub(crate) fn is_sound(&self, claim: usize) -> bool {
        !self.undermined() && self.claims.get(claim).is_some_and(Claim::stands)
    }

    /// Whether the surviving claims give its judgment, the others being taken as unknown.
    fn follows_from(&self, survives: impl Fn(&Claim) -> bool) -> bool {
        let mut claims = self.claims.iter();
        match self.holds() {
            // Unknowns would give "unsettled" for ever, so that lasts only while a gap does.
            None => claims.any(|claim| claim.holds.is_none() && survives(claim)),
            judged => self.rollup.apply(claims.map(|c| c.holds.filter(|_| survives(c)))) == judged,
        }
    }
}
