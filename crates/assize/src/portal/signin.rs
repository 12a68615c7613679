//! Who is signed in to one server. It is kept in that process alone, so nothing in the store, which
//! an agent on the same account might read, opens a page. Being signed in signs nothing.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use assize_kernel::{Kernel, Signer, offset, random};
use assize_record::error::{Error, Result};
use assize_record::passkey::Assertion;
use assize_record::{Hash, Timestamp};

/// How long a sign-in lasts.
const VISIT_SECONDS: u32 = 12 * 60 * 60;
/// How long a challenge can be answered.
pub const CHALLENGE_SECONDS: u32 = 120;
/// For how long a wrong passphrase counts.
const WINDOW: Duration = Duration::from_secs(5 * 60);
/// Wrong passphrases in that time: from one address, for one name, and in all.
const FROM_ONE_ADDRESS: usize = 5;
const FOR_ONE_NAME: usize = 20;
const IN_ALL: usize = 1_000;

/// An operator who is signed in.
#[derive(Clone, Debug)]
pub struct Visit {
    /// The hash of their token.
    pub id: Hash,
    /// Their name.
    pub operator: String,
    /// When it ends.
    pub expires: Timestamp,
    /// The passkey that opened it, with whose removal it ends.
    passkey: Option<String>,
}

/// Why a passphrase was not taken.
#[derive(Debug, thiserror::Error)]
pub enum Barred {
    /// It is wrong, or the name is.
    #[error("that name and passphrase do not match")]
    Wrong,
    /// Too many were wrong of late. The next can be tried in this many seconds.
    #[error("too many wrong passphrases; use a passkey, or try again in {0} seconds")]
    TooMany(u64),
    /// It could not be checked.
    #[error(transparent)]
    Kernel(#[from] Error),
}

/// The sign-ins of one server.
#[derive(Default)]
pub struct Doorkeeper {
    secret: OnceLock<Hash>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    visits: HashMap<Hash, Visit>,
    /// Oldest first.
    guesses: Vec<Guess>,
    /// The challenges that were answered, until they lapse.
    answered: HashMap<Hash, Timestamp>,
}

#[derive(Clone, Copy, PartialEq)]
struct Guess {
    time: Instant,
    address: IpAddr,
    name: Hash,
}

impl Doorkeeper {
    /// Unlocks an operator's key, within the limits on guessing.
    pub fn unlock(
        &self,
        kernel: &Kernel,
        address: IpAddr,
        name: &str,
        passphrase: &str,
    ) -> Result<Signer, Barred> {
        // It counts before it is checked, so that guesses in parallel gain nothing.
        let guess = Guess { time: Instant::now(), address, name: Hash::of(name) };
        self.state().count(guess)?;
        let signer = kernel.unlock(name, passphrase).map_err(|error| match error {
            Error::Input(_) | Error::Refused(_) => Barred::Wrong,
            other => other.into(),
        })?;
        self.state().guesses.retain(|other| *other != guess);
        Ok(signer)
    }

    /// Signs in the operator whose key was unlocked. Returns their token.
    pub fn admit(&self, signer: &Signer) -> Result<(String, Visit)> {
        self.open(signer.name(), None)
    }

    /// A ticket, and the challenge that follows from it. Nothing is kept until it is answered.
    pub fn challenge(&self) -> Result<(String, Hash)> {
        let ticket = format!("{} {}", offset(Timestamp::now(), CHALLENGE_SECONDS)?, random()?);
        let challenge = self.challenge_of(&ticket)?;
        Ok((ticket, challenge))
    }

    /// Signs in the operator whose passkey answered the challenge of `ticket`, once.
    pub fn admit_by_passkey(
        &self,
        kernel: &Kernel,
        ticket: &str,
        assertion: &Assertion,
    ) -> Result<(String, Visit)> {
        let (now, challenge) = (Timestamp::now(), self.challenge_of(ticket)?);
        let over = || Error::Refused("that challenge is used or has lapsed; try again".into());
        let lapses = ticket.split(' ').next().and_then(|time| time.parse::<Timestamp>().ok());
        let lapses = lapses.filter(|lapses| *lapses > now).ok_or_else(over)?;
        let roster = kernel.journal().roster()?;
        let passkey = roster.passkey(&assertion.credential_id)?;
        passkey.check(assertion, challenge)?;
        self.state().answered.retain(|_, lapses| *lapses > now);
        if self.state().answered.insert(challenge, lapses).is_some() {
            return Err(over());
        }
        self.open(&passkey.operator, Some(passkey.id().into()))
    }

    /// Whose token this is, if anyone's.
    pub fn visit(&self, kernel: &Kernel, token: &str) -> Result<Option<Visit>> {
        let visit = self.state().visits.get(&Hash::of(token)).cloned();
        let visit = visit.filter(|visit| visit.expires > Timestamp::now());
        let Some(visit) = visit else { return Ok(None) };
        let roster = kernel.journal().roster()?;
        let enrolled = visit.passkey.as_ref().is_none_or(|passkey| roster.passkey(passkey).is_ok());
        Ok((enrolled && !roster.has_removed(&visit.operator)).then_some(visit))
    }

    /// Signs out.
    pub fn leave(&self, visit: &Visit) {
        self.state().visits.remove(&visit.id);
    }

    fn open(&self, operator: &str, passkey: Option<String>) -> Result<(String, Visit)> {
        let (token, now) = (format!("assize_op_{}", random()?), Timestamp::now());
        let (id, expires) = (Hash::of(&token), offset(now, VISIT_SECONDS)?);
        let visit = Visit { id, operator: operator.into(), expires, passkey };
        let visits = &mut self.state().visits;
        visits.retain(|_, visit| visit.expires > now);
        visits.insert(id, visit.clone());
        Ok((token, visit))
    }

    fn challenge_of(&self, ticket: &str) -> Result<Hash> {
        let fresh = random()?;
        Ok(Hash::of_parts(&[&self.secret.get_or_init(|| fresh).0, &Hash::of(ticket).0]))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn count(&mut self, guess: Guess) -> Result<(), Barred> {
        self.guesses.retain(|other| other.time.elapsed() < WINDOW);
        let wait = |limit: usize, alike: &dyn Fn(&&Guess) -> bool| {
            let decisive = self.guesses.iter().rev().filter(alike).nth(limit - 1)?;
            Some(WINDOW.saturating_sub(decisive.time.elapsed()).as_secs() + 1)
        };
        let wait = wait(FROM_ONE_ADDRESS, &|other| other.address == guess.address)
            .max(wait(FOR_ONE_NAME, &|other| other.name == guess.name))
            .max(wait(IN_ALL, &|_| true));
        wait.map_or(Ok(()), |seconds| Err(Barred::TooMany(seconds)))?;
        self.guesses.push(guess);
        Ok(())
    }
}
