//! Operators: the people whose signatures lift holds.

use assize_ledger::Query;
use assize_record::body::{Body, Enrolment, Notice, Resume, Signed, Statement, Stop};
use assize_record::custody::OperatorRemoval;
use assize_record::error::{Error, Result, within};
use assize_record::passkey::Assertion;
use assize_record::{Hash, canonical, limits};
use serde::Serialize;
use ssh_key::getrandom::SysRng;
use ssh_key::private::Ed25519Keypair;
use ssh_key::{HashAlg, LineEnding, PrivateKey};

use super::roster::{NAMESPACE, Operator, unknown_operator};
use crate::handle::Kernel;
use crate::journal::{Chain, Filed, Tag, is_alarm, of_kind};
use crate::machine::random;

/// The folder of the store with the operators' locked keys.
pub(crate) const OPERATOR_KEYS: &str = "keys/operators";
/// Characters in an operator's passphrase.
pub const SHORTEST_PASSPHRASE: usize = 8;

const LONGEST_NAME: usize = 64;

/// An operator who is there to sign.
pub struct Signer {
    name: String,
    key: Key,
}

enum Key {
    /// Their own key, which their passphrase has unlocked.
    Unlocked(Box<PrivateKey>),
    /// Has their passkey answer a challenge.
    Passkey(Box<dyn Fn(Hash) -> Result<Assertion> + Send>),
}

impl Signer {
    /// An operator whose passkey is asked afresh for each statement. Its answers are checked.
    pub fn by_passkey(
        name: &str,
        ask: impl Fn(Hash) -> Result<Assertion> + Send + 'static,
    ) -> Self {
        Self { name: name.into(), key: Key::Passkey(Box::new(ask)) }
    }

    pub(super) fn by_key(name: &str, key: PrivateKey) -> Self {
        Self { name: name.into(), key: Key::Unlocked(key.into()) }
    }

    /// Their name.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl Kernel {
    /// The operators who can sign now, the first one first.
    pub fn operators(&self) -> Result<Vec<Operator>> {
        Ok(self.journal().roster()?.serving().cloned().collect())
    }

    /// Refuses a name that is no operator's, or the only one's.
    pub fn check_removable(&self, name: &str) -> Result<()> {
        self.journal().roster()?.check_removable(name)
    }

    /// Ends an operator's key, passkeys, grants and unused approvals, for good.
    pub fn remove_operator(&mut self, signer: &Signer, name: &str, note: &str) -> Result<Hash> {
        let removal = OperatorRemoval { name: name.into(), note: self.note(note)? };
        let signed = self.sign(signer, removal)?;
        self.write(|tx| {
            tx.journal().roster()?.remove(signed.clone())?;
            Ok(tx.append_signed(&[], signed)?.id)
        })
    }

    /// Makes a key for a new operator and enrols them. Only the first needs no sponsor.
    pub fn enrol(
        &mut self,
        name: &str,
        passphrase: &str,
        sponsor: Option<&Signer>,
    ) -> Result<Signer> {
        Self::check_operator_name(name)?;
        let (signer, key, locked) = new_key(name, passphrase)?;
        let enrolment = Enrolment { name: name.into(), key };
        let file = key_file(name, &enrolment.key);
        let signed = self.sign(sponsor.unwrap_or(&signer), enrolment)?;
        self.write(|tx| {
            let mut roster = tx.journal().roster()?;
            if sponsor.is_none() && roster.serving().next().is_some() {
                return Err(Error::Refused("only an operator can add another".into()));
            }
            roster.check_not_removed(&signed.statement.operator)?;
            roster.enrol(signed.clone())?;
            tx.machine.write_once(OPERATOR_KEYS, &file, locked.as_bytes())?;
            tx.append(Chain::Kernel, &[], signed, &[])
        })?;
        Ok(signer)
    }

    /// Refuses a name that an operator cannot have.
    pub fn check_operator_name(name: &str) -> Result<()> {
        let allowed = |c: char| c.is_alphanumeric() || "._-@".contains(c);
        if name.starts_with(char::is_alphanumeric) && name.chars().all(allowed) {
            return within("the operator's name", name, LONGEST_NAME);
        }
        let rule = "starts with a letter or digit, and has only those and . _ - @";
        Err(Error::Input(format!("an operator's name {rule}")))
    }

    /// Unlocks an operator's key.
    pub fn unlock(&self, name: &str, passphrase: &str) -> Result<Signer> {
        let operator = self.operators()?.into_iter().find(|operator| operator.name == name);
        let operator = operator.ok_or_else(|| unknown_operator(name))?;
        let path = self.machine.store.join(OPERATOR_KEYS).join(key_file(name, &operator.key));
        let locked = PrivateKey::from_openssh(std::fs::read(&path).map_err(Error::io(&path))?)
            .map_err(unusable)?;
        let wrong = |_| {
            Error::Refused("wrong passphrase, so nothing was signed; try again, or run `assize operator recover`".into())
        };
        Ok(Signer::by_key(name, locked.decrypt(passphrase).map_err(wrong)?))
    }

    /// Stops all work, for every agent, until an operator resumes it.
    pub fn stop(&mut self, note: &str) -> Result<Hash> {
        let stop = Stop { note: self.note(note)? };
        Ok(self.write(|tx| tx.append(Chain::Kernel, &[], stop, &[]))?.id)
    }

    /// Lifts the stop and the alarms among the first `seen` entries, unless more have come since.
    /// With no `seen`, it lifts all so far.
    pub fn resume(&mut self, signer: &Signer, seen: Option<u64>) -> Result<Hash> {
        let (journal, size) = (self.journal(), self.ledger.reader().size()?);
        let seen = seen.unwrap_or(size);
        let later = Query { after: seen.checked_sub(1), ..of_kind::<Notice>() };
        let alarmed = journal.reader.find(&later)?.iter().any(is_alarm);
        if alarmed || !journal.find::<Stop>(later)?.is_empty() || seen > size {
            return Err(changed_since_read());
        }
        Ok(self.seal_signed(signer, &[], Resume { seen })?.id)
    }

    /// An operator's note, bounded and masked.
    pub fn note(&self, note: &str) -> Result<String> {
        within("the note", note, limits::NOTE_BYTES)?;
        Ok(self.machine.mask(note.trim()))
    }

    /// Has an operator sign `says` for this ledger. It is not yet checked against the roster.
    pub fn sign<T: Serialize>(&self, signer: &Signer, says: T) -> Result<Signed<T>>
    where
        Signed<T>: Body,
    {
        let statement = Statement {
            kind: Signed::<T>::KIND.into(),
            ledger: self.ledger.verifier_key()?,
            operator: signer.name.clone(),
            time: self.now(),
            says,
        };
        let bytes = canonical::to_string(&statement)?;
        let signature = match &signer.key {
            Key::Unlocked(key) => {
                let signature = key.sign(NAMESPACE, HashAlg::Sha512, bytes.as_bytes());
                signature.and_then(|it| it.to_pem(LineEnding::LF)).map_err(unusable)?
            }
            Key::Passkey(ask) => {
                let (challenge, assertion) = (Hash::of(&bytes), ask(Hash::of(&bytes))?);
                // It may have been removed while its holder was asked.
                let roster = self.journal().roster()?;
                roster.passkey(&assertion.credential_id)?.check(&assertion, challenge)?;
                assertion.to_string()
            }
        };
        Ok(Signed { statement, signature })
    }

    /// Signs, checks and seals a statement that needs no other check inside its transaction.
    pub fn seal_signed<T: Serialize + Clone>(
        &mut self,
        signer: &Signer,
        tags: &[Tag<'_>],
        says: T,
    ) -> Result<Filed<Statement<T>>>
    where
        Signed<T>: Body,
    {
        let signed = self.sign(signer, says)?;
        self.write(|tx| tx.append_signed(tags, signed))
    }
}

/// A new key for an operator: unlocked, its public half, and its file, which `passphrase` locks.
pub(super) fn new_key(name: &str, passphrase: &str) -> Result<(Signer, String, String)> {
    if passphrase.chars().count() < SHORTEST_PASSPHRASE {
        let fault = format!("the passphrase must have at least {SHORTEST_PASSPHRASE} characters");
        return Err(Error::Input(fault));
    }
    let key = key_from(random()?, name)?;
    let locked = key.encrypt(&mut SysRng, passphrase).and_then(|it| it.to_openssh(LineEnding::LF));
    let (public, locked) = (public_half(&key)?, locked.map_err(unusable)?.to_string());
    Ok((Signer::by_key(name, key), public, locked))
}

pub(super) fn key_from(seed: Hash, comment: &str) -> Result<PrivateKey> {
    PrivateKey::new(Ed25519Keypair::from_seed(&seed.0).into(), comment).map_err(unusable)
}

pub(super) fn public_half(key: &PrivateKey) -> Result<String> {
    key.public_key().to_openssh().map_err(unusable)
}

/// Named for the key too, so that an enrolment that failed midway is in nobody's way.
pub(super) fn key_file(name: &str, public_key: &str) -> String {
    format!("{name}.{}", Hash::of(public_key).short())
}

fn unusable(error: ssh_key::Error) -> Error {
    Error::Other(format!("an operator's key cannot be used: {error}"))
}

/// Refuses to go on unless what is there `now` is what was `seen`.
pub fn check_seen(seen: Hash, now: Hash) -> Result<()> {
    if seen == now { Ok(()) } else { Err(changed_since_read()) }
}

fn changed_since_read() -> Error {
    Error::Refused("it has changed since you read it, so nothing was done; look again".into())
}
