//! Operators: the people whose signatures lift holds.

use assize_record::body::{Body, Enrolment, Resume, Signed, Statement, Stop};
use assize_record::{Hash, Timestamp, canonical, limits};
use serde::Serialize;
use ssh_key::getrandom::SysRng;
use ssh_key::private::Ed25519Keypair;
use ssh_key::{HashAlg, LineEnding, PrivateKey, PublicKey, SshSig};

use crate::error::within;
use crate::journal::{Chain, Journal, Tag, append};
use crate::{Error, Filed, Kernel, Result};

/// The namespace of operators' SSH signatures.
const NAMESPACE: &str = "assize";
const KEYS: &str = "keys/operators";
const SHORTEST_PASSPHRASE: usize = 8;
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

/// An operator's key, unlocked by their passphrase.
pub struct Signer {
    name: String,
    key: PrivateKey,
}

/// The operators, each vouched for by an earlier one.
#[derive(Default)]
pub(crate) struct Roster(Vec<Operator>);

impl Roster {
    pub fn enrol(&mut self, signed: Signed<Enrolment>) -> Result<()> {
        let Statement { operator, says: Enrolment { name, key }, .. } = signed.statement.clone();
        let new = Operator { name, key, enrolled_by: operator };
        if self.0.iter().any(|known| known.name == new.name) {
            return Err(Error::Input(format!("there is already an operator named {}", new.name)));
        }
        let founder = self.0.is_empty().then(|| Self(vec![new.clone()]));
        founder.as_ref().unwrap_or(self).check(signed)?;
        self.0.push(new);
        Ok(())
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
        let operator = self.0.iter().find(|operator| operator.name == *name).ok_or_else(forged)?;
        let bytes = canonical::to_string(&statement)?;
        let key = PublicKey::from_openssh(&operator.key)?;
        match key.verify(NAMESPACE, bytes.as_bytes(), &SshSig::from_pem(signature)?) {
            Ok(()) if statement.kind == Signed::<T>::KIND => Ok(statement),
            _ => Err(forged()),
        }
    }
}

impl Journal<'_> {
    pub fn roster(self) -> Result<Roster> {
        let mut roster = Roster::default();
        for entry in self.all::<Signed<Enrolment>>(None)?.into_iter().rev() {
            roster.enrol(entry.body)?;
        }
        Ok(roster)
    }
}

impl Kernel {
    /// The operators, the first one first.
    pub fn operators(&self) -> Result<Vec<Operator>> {
        Ok(self.journal().roster()?.0)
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
        let signer = Signer { name: name.into(), key };
        let enrolment = Enrolment { name: name.into(), key: signer.key.public_key().to_openssh()? };
        let file = key_file(name, &enrolment.key);
        let signed = self.sign(sponsor.unwrap_or(&signer), enrolment)?;
        self.ledger.write(|tx| {
            let mut roster = Journal(tx.reader()).roster()?;
            if sponsor.is_none() && !roster.0.is_empty() {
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
        let operator = operator.ok_or_else(|| {
            Error::Input(format!("there is no operator named {name}; see `assize operator list`"))
        })?;
        let path = self.machine.store.join(KEYS).join(key_file(name, &operator.key));
        let locked = PrivateKey::from_openssh(std::fs::read(&path).map_err(Error::io(&path))?)?;
        let wrong = |_| Error::Refused("wrong passphrase; nothing was signed".into());
        Ok(Signer { name: name.into(), key: locked.decrypt(passphrase).map_err(wrong)? })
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
        let signature = signer.key.sign(NAMESPACE, HashAlg::Sha512, bytes.as_bytes())?;
        Ok(Signed { statement, signature: signature.to_pem(LineEnding::LF)? })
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

/// Named for the key too, so that an enrolment that failed midway is in nobody's way.
fn key_file(name: &str, public_key: &str) -> String {
    format!("{name}.{}", Hash::of(public_key).short())
}
