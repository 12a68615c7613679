//! Operators: the people whose signatures lift holds.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use assize_ledger::Sealed;
use assize_record::body::{Body, Enrolment, Resume, Signed, Statement, Stop};
use assize_record::custody::OperatorRemoval;
use assize_record::passkey::{Assertion, Passkey, PasskeyRemoval};
use assize_record::{Hash, Timestamp, canonical, limits};
use serde::Serialize;
use ssh_key::getrandom::SysRng;
use ssh_key::private::Ed25519Keypair;
use ssh_key::{HashAlg, LineEnding, PrivateKey, PublicKey, SshSig};

use crate::error::within;
use crate::journal::{Chain, Journal, Tag, append};
use crate::passkey::Enrolled;
use crate::timeline::of_kind;
use crate::{Error, Filed, Kernel, Result};

/// The namespace of operators' SSH signatures.
const NAMESPACE: &str = "assize";
const KEYS: &str = "keys/operators";
/// Characters in an operator's passphrase.
pub const SHORTEST_PASSPHRASE: usize = 8;
const KEPT_GOOD: usize = 10_000;
const LONGEST_NAME: usize = 64;

/// An enrolled operator.
#[derive(Clone, Debug, Serialize)]
pub struct Operator {
    /// Their name.
    pub name: String,
    /// Their public key, as in `authorized_keys`.
    pub key: String,
    /// Who enrolled them.
    pub enrolled_by: String,
}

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

/// The operators, each vouched for by an earlier one, and their passkeys.
#[derive(Default)]
pub(crate) struct Roster {
    /// All who were ever enrolled.
    operators: Vec<Operator>,
    removed: BTreeSet<String>,
    passkeys: Vec<Enrolled>,
}

impl Signer {
    /// An operator whose passkey is asked afresh for each statement. Its answers are checked.
    pub fn by_passkey(
        name: &str,
        ask: impl Fn(Hash) -> Result<Assertion> + Send + 'static,
    ) -> Self {
        Self { name: name.into(), key: Key::Passkey(Box::new(ask)) }
    }

    /// Their name.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl Roster {
    /// Takes in the next entry, if it bears on who can sign.
    pub fn take(&mut self, sealed: &Sealed) -> Result<()> {
        if let Some(entry) = Filed::if_kind(sealed)? {
            self.enrol(entry.body)?;
        } else if let Some(entry) = Filed::if_kind(sealed)? {
            self.enrol_passkey(entry.body)?;
        } else if let Some(entry) = Filed::if_kind(sealed)? {
            self.remove(entry.body)?;
        } else if let Some(Filed { time, body, .. }) = Filed::<PasskeyRemoval>::if_kind(sealed)? {
            for passkey in self.passkeys.iter_mut().filter(|it| it.id() == body.credential_id) {
                passkey.removed.get_or_insert(time);
            }
        }
        Ok(())
    }

    pub fn enrol(&mut self, signed: Signed<Enrolment>) -> Result<()> {
        let Statement { operator, says: Enrolment { name, key }, .. } = signed.statement.clone();
        let new = Operator { name, key, enrolled_by: operator };
        if self.removed.contains(&new.name) {
            let fault = "was removed, and a name is never given again; choose another";
            return Err(Error::Input(format!("{} {fault}", new.name)));
        }
        if self.operators.iter().any(|known| known.name == new.name) {
            return Err(Error::Input(format!("there is already an operator named {}", new.name)));
        }
        let founder = || Self { operators: vec![new.clone()], ..Self::default() };
        self.operators.is_empty().then(founder).as_ref().unwrap_or(self).check(signed)?;
        self.operators.push(new);
        Ok(())
    }

    fn remove(&mut self, signed: Signed<OperatorRemoval>) -> Result<()> {
        let name = self.check(signed)?.says.name;
        self.check_removable(&name)?;
        self.removed.insert(name);
        Ok(())
    }

    /// With no operator left, anyone could enrol as the first.
    fn check_removable(&self, name: &str) -> Result<()> {
        if !self.serving().any(|operator| operator.name == name) {
            return Err(unknown_operator(name));
        }
        let last = || Error::Refused(format!("{name} is the only operator; add another first"));
        self.serving().nth(1).map(drop).ok_or_else(last)
    }

    fn serving(&self) -> impl Iterator<Item = &Operator> {
        self.operators.iter().filter(|operator| !self.has_removed(&operator.name))
    }

    pub fn has_removed(&self, name: &str) -> bool {
        self.removed.contains(name)
    }

    /// Refuses a new signature by someone who was removed. [`Self::check`] passes their old ones.
    pub fn check_not_removed(&self, name: &str) -> Result<()> {
        if self.has_removed(name) {
            return Err(Error::Refused(format!("{name} was removed, and can sign no more")));
        }
        Ok(())
    }

    pub fn enrol_passkey(&mut self, signed: Signed<Passkey>) -> Result<()> {
        let Statement { operator, time: since, says: passkey, .. } = self.check(signed)?;
        if self.passkeys.iter().any(|known| known.id() == passkey.credential.credential_id) {
            return Err(Error::Refused("that passkey was enrolled before; make a new one".into()));
        }
        self.passkeys.push(Enrolled { operator, passkey, since, removed: None });
        Ok(())
    }

    /// The passkeys that can sign now.
    pub fn passkeys(&self) -> impl Iterator<Item = &Enrolled> {
        self.passkeys.iter().filter(|it| it.removed.is_none() && !self.has_removed(&it.operator))
    }

    pub fn passkey(&self, id: &str) -> Result<&Enrolled> {
        let unknown = || Error::Refused("that passkey is not enrolled; use your passphrase".into());
        self.passkeys().find(|passkey| passkey.id() == id).ok_or_else(unknown)
    }

    /// The statement, if an operator really signed it, as an entry of its kind.
    pub fn check<T: Serialize>(&self, signed: Signed<T>) -> Result<Statement<T>>
    where
        Signed<T>: Body,
    {
        let Signed { statement, signature } = signed;
        let name = &statement.operator;
        let forged =
            || Error::Refused(format!("that is not the signature of an operator named {name}"));
        let operator = self.operators.iter().find(|operator| operator.name == *name);
        let operator =
            operator.filter(|_| statement.kind == Signed::<T>::KIND).ok_or_else(forged)?;
        let bytes = canonical::to_string(&statement)?;
        if let Some(assertion) = Assertion::of(&signature) {
            let theirs = self.passkeys.iter().find(|passkey| {
                (passkey.id(), &passkey.operator) == (&assertion.credential_id, name)
                    && passkey.removed.is_none_or(|removed| statement.time < removed)
            });
            theirs.ok_or_else(forged)?.check(&assertion, Hash::of(bytes))?;
        } else {
            verify_once(&operator.key, &bytes, &signature).ok_or_else(forged)?;
        }
        Ok(statement)
    }
}

/// Checks an SSH signature. A server reads the same few at every request, and checks each once.
fn verify_once(key: &str, message: &str, signature: &str) -> Option<()> {
    static GOOD: Mutex<BTreeSet<[Hash; 3]>> = Mutex::new(BTreeSet::new());
    let good = || GOOD.lock().unwrap_or_else(PoisonError::into_inner);
    let all = [key, message, signature].map(Hash::of);
    if good().contains(&all) {
        return Some(());
    }
    let (key, signature) = (PublicKey::from_openssh(key).ok()?, SshSig::from_pem(signature).ok()?);
    key.verify(NAMESPACE, message.as_bytes(), &signature).ok()?;
    let mut good = good();
    if good.len() >= KEPT_GOOD {
        good.clear();
    }
    good.insert(all);
    Some(())
}

impl Journal<'_> {
    pub fn roster(self) -> Result<Roster> {
        let kinds = [
            of_kind::<Signed<Enrolment>>(),
            of_kind::<Signed<Passkey>>(),
            of_kind::<PasskeyRemoval>(),
            of_kind::<Signed<OperatorRemoval>>(),
        ];
        let (mut roster, mut entries) = (Roster::default(), Vec::new());
        for kind in &kinds {
            entries.extend(self.0.find(kind)?);
        }
        entries.sort_by_key(|sealed| sealed.entry.seq);
        entries.iter().try_for_each(|sealed| roster.take(sealed))?;
        Ok(roster)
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
        self.ledger.write(|tx| {
            Journal(tx.reader()).roster()?.remove(signed.clone())?;
            Ok(append(tx, Chain::Kernel, &[], signed, &[])?.id)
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
        if passphrase.chars().count() < SHORTEST_PASSPHRASE {
            let fault =
                format!("the passphrase must have at least {SHORTEST_PASSPHRASE} characters");
            return Err(Error::Input(fault));
        }
        let mut seed = [0; 32];
        getrandom::fill(&mut seed)?;
        let key = PrivateKey::new(Ed25519Keypair::from_seed(&seed).into(), name)?;
        let locked = key.encrypt(&mut SysRng, passphrase)?.to_openssh(LineEnding::LF)?;
        let enrolment = Enrolment { name: name.into(), key: key.public_key().to_openssh()? };
        let signer = Signer { name: name.into(), key: Key::Unlocked(key.into()) };
        let file = key_file(name, &enrolment.key);
        let signed = self.sign(sponsor.unwrap_or(&signer), enrolment)?;
        self.ledger.write(|tx| {
            let mut roster = Journal(tx.reader()).roster()?;
            if sponsor.is_none() && !roster.operators.is_empty() {
                return Err(Error::Refused("only an operator can add another".into()));
            }
            roster.enrol(signed.clone())?;
            self.machine.write_once(KEYS, &file, locked.as_bytes())?;
            append(tx, Chain::Kernel, &[], signed, &[])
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
        let path = self.machine.store.join(KEYS).join(key_file(name, &operator.key));
        let locked = PrivateKey::from_openssh(std::fs::read(&path).map_err(Error::io(&path))?)?;
        let wrong = |_| Error::Refused("wrong passphrase; nothing was signed".into());
        Ok(Signer {
            name: name.into(),
            key: Key::Unlocked(locked.decrypt(passphrase).map_err(wrong)?.into()),
        })
    }

    /// Stops all work, for every agent, until an operator resumes it.
    pub fn stop(&mut self, note: &str) -> Result<Hash> {
        let stop = Stop { note: self.note(note)? };
        Ok(self.ledger.write(|tx| append(tx, Chain::Kernel, &[], stop, &[]))?.id)
    }

    /// Lifts a stop, and every alarm so far.
    pub fn resume(&mut self, signer: &Signer) -> Result<Hash> {
        Ok(self.seal_signed(signer, &[], Resume { seen: self.ledger.reader().size()? })?.id)
    }

    pub(crate) fn note(&self, note: &str) -> Result<String> {
        within("the note", note, limits::NOTE_BYTES)?;
        Ok(self.machine.mask(note.trim()))
    }

    pub(crate) fn sign<T: Serialize>(&self, signer: &Signer, says: T) -> Result<Signed<T>>
    where
        Signed<T>: Body,
    {
        let statement = Statement {
            kind: Signed::<T>::KIND.into(),
            ledger: self.ledger.verifier_key()?,
            operator: signer.name.clone(),
            time: Timestamp::now(),
            says,
        };
        let bytes = canonical::to_string(&statement)?;
        let signature = match &signer.key {
            Key::Unlocked(key) => {
                key.sign(NAMESPACE, HashAlg::Sha512, bytes.as_bytes())?.to_pem(LineEnding::LF)?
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

    pub(crate) fn seal_signed<T: Serialize + Clone>(
        &mut self,
        signer: &Signer,
        tags: &[Tag<'_>],
        says: T,
    ) -> Result<Filed<Statement<T>>>
    where
        Signed<T>: Body,
    {
        let signed = self.sign(signer, says)?;
        let body = self.journal().roster()?.check(signed.clone())?;
        let Filed { id, seq, time, .. } =
            self.ledger.write(|tx| append(tx, Chain::Kernel, tags, signed, &[]))?;
        Ok(Filed { id, seq, time, body })
    }
}

fn unknown_operator(name: &str) -> Error {
    Error::Input(format!("there is no operator named {name}; see `assize operator list`"))
}

/// Named for the key too, so that an enrolment that failed midway is in nobody's way.
fn key_file(name: &str, public_key: &str) -> String {
    format!("{name}.{}", Hash::of(public_key).short())
}
