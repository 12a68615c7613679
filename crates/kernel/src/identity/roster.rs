//! The roster: who can sign, and whether a signature is theirs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use assize_ledger::Sealed;
use assize_record::body::{Body, Enrolment, Signed, Statement};
use assize_record::custody::{OperatorRecovery, OperatorRemoval, RecoveryCode};
use assize_record::error::{Error, Result};
use assize_record::passkey::{Assertion, Passkey, PasskeyRemoval};
use assize_record::{Hash, canonical, lock};
use serde::Serialize;
use ssh_key::{PublicKey, SshSig};

use super::passkey::EnrolledPasskey;
use crate::journal::{Chain, Filed, Journal, Tag, Tx, of_kind};

/// The namespace of operators' SSH signatures.
pub(crate) const NAMESPACE: &str = "assize";
/// How many good signatures one process remembers.
const KEPT_GOOD: usize = 10_000;

/// An enrolled operator.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Operator {
    /// Their name.
    pub name: String,
    /// Their public key, as in `authorized_keys`.
    pub key: String,
    /// Who enrolled them.
    pub enrolled_by: String,
    /// Whether they have a recovery code that still works.
    pub has_recovery_code: bool,
}

/// The operators, each vouched for by an earlier one, and their passkeys.
#[derive(Default)]
pub struct Roster {
    /// All who were ever enrolled.
    operators: Vec<Operator>,
    removed: BTreeSet<String>,
    passkeys: Vec<EnrolledPasskey>,
    /// By operator, the key of their recovery code.
    recovery_keys: BTreeMap<String, String>,
    /// By operator, the keys that a recovery has replaced.
    former_keys: BTreeMap<String, Vec<String>>,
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
        } else if let Some(entry) = Filed::<Signed<RecoveryCode>>::if_kind(sealed)? {
            let Statement { operator, says, .. } = self.check_new(entry.body)?;
            self.set_recovery_key(&operator, Some(says.key));
        } else if let Some(entry) = Filed::if_kind(sealed)? {
            self.recover(entry.body)?;
        } else if let Some(Filed { time, body, .. }) = Filed::<PasskeyRemoval>::if_kind(sealed)? {
            for passkey in self.passkeys.iter_mut().filter(|it| it.id() == body.credential_id) {
                passkey.removed.get_or_insert(time);
            }
        }
        Ok(())
    }

    /// Adds an operator. The first signs for themselves, and any other needs an earlier one.
    pub(crate) fn enrol(&mut self, signed: Signed<Enrolment>) -> Result<()> {
        let Statement { operator, says: Enrolment { name, key }, .. } = signed.statement.clone();
        let new = Operator { name, key, enrolled_by: operator, has_recovery_code: false };
        if self.removed.contains(&new.name) {
            let fault = "was removed, and a name is never given again; choose another";
            return Err(Error::Input(format!("{} {fault}", new.name)));
        }
        if self.operators.iter().any(|known| known.name == new.name) {
            return Err(Error::Input(format!(
                "there is already an operator named {}; choose another name",
                new.name
            )));
        }
        let founder = || Self { operators: vec![new.clone()], ..Self::default() };
        self.operators.is_empty().then(founder).as_ref().unwrap_or(self).check_new(signed)?;
        self.operators.push(new);
        Ok(())
    }

    pub(crate) fn remove(&mut self, signed: Signed<OperatorRemoval>) -> Result<()> {
        let name = self.check_new(signed)?.says.name;
        self.check_removable(&name)?;
        self.removed.insert(name);
        Ok(())
    }

    /// Gives an operator a new key, if their recovery code signed for it, and spends that code.
    pub(crate) fn recover(&mut self, signed: Signed<OperatorRecovery>) -> Result<()> {
        let Signed { statement, signature } = signed;
        let (name, bytes) = (&statement.operator, canonical::to_string(&statement)?);
        self.check_not_removed(name)?;
        let key = self.recovery_key(name);
        key.filter(|_| statement.kind == Signed::<OperatorRecovery>::KIND)
            .and_then(|key| verify_once(key, &bytes, &signature))
            .ok_or_else(|| {
                Error::Refused(format!("the recovery code of {name} did not sign it"))
            })?;
        self.set_recovery_key(name, None);
        for operator in self.operators.iter_mut().filter(|it| it.name == *name) {
            let former = std::mem::replace(&mut operator.key, statement.says.key.clone());
            self.former_keys.entry(name.clone()).or_default().push(former);
        }
        Ok(())
    }

    pub(crate) fn recovery_key(&self, name: &str) -> Option<&String> {
        self.recovery_keys.get(name)
    }

    fn set_recovery_key(&mut self, name: &str, key: Option<String>) {
        for operator in self.operators.iter_mut().filter(|it| it.name == name) {
            operator.has_recovery_code = key.is_some();
        }
        match key {
            Some(key) => self.recovery_keys.insert(name.into(), key),
            None => self.recovery_keys.remove(name),
        };
    }

    /// With no operator left, anyone could enrol as the first.
    pub(crate) fn check_removable(&self, name: &str) -> Result<()> {
        if !self.serving().any(|operator| operator.name == name) {
            return Err(unknown_operator(name));
        }
        let last = || Error::Refused(format!("{name} is the only operator; add another first"));
        self.serving().nth(1).map(drop).ok_or_else(last)
    }

    /// The operators who can sign now.
    pub(crate) fn serving(&self) -> impl Iterator<Item = &Operator> {
        self.operators.iter().filter(|operator| !self.has_removed(&operator.name))
    }

    /// Whether the operator with this name was removed.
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

    pub(crate) fn enrol_passkey(&mut self, signed: Signed<Passkey>) -> Result<()> {
        let Statement { operator, time: since, says: passkey, .. } = self.check_new(signed)?;
        if self.passkeys.iter().any(|known| known.id() == passkey.credential.credential_id) {
            return Err(Error::Refused("that passkey was enrolled before; make a new one".into()));
        }
        self.passkeys.push(EnrolledPasskey { operator, passkey, since, removed: None });
        Ok(())
    }

    /// The passkeys that can sign now.
    pub(crate) fn passkeys(&self) -> impl Iterator<Item = &EnrolledPasskey> {
        self.passkeys.iter().filter(|it| it.removed.is_none() && !self.has_removed(&it.operator))
    }

    /// The passkey with this id, if it can sign now.
    pub fn passkey(&self, id: &str) -> Result<&EnrolledPasskey> {
        let unknown = || Error::Refused("that passkey is not enrolled; use your passphrase".into());
        self.passkeys().find(|passkey| passkey.id() == id).ok_or_else(unknown)
    }

    /// The statement, if an operator really signed it, as an entry of its kind. It has been sealed
    /// already, so their key may have been replaced since.
    pub fn check<T: Serialize>(&self, signed: Signed<T>) -> Result<Statement<T>>
    where
        Signed<T>: Body,
    {
        let former = self.former_keys.get(&signed.statement.operator);
        self.check_with(signed, former.map_or(&[], Vec::as_slice))
    }

    /// The same for the next entry, for which only their present key counts.
    pub fn check_new<T: Serialize>(&self, signed: Signed<T>) -> Result<Statement<T>>
    where
        Signed<T>: Body,
    {
        self.check_with(signed, &[])
    }

    fn check_with<T: Serialize>(&self, signed: Signed<T>, former: &[String]) -> Result<Statement<T>>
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
            let mut keys = [&operator.key].into_iter().chain(former);
            keys.find_map(|key| verify_once(key, &bytes, &signature)).ok_or_else(forged)?;
        }
        Ok(statement)
    }
}

/// Checks an SSH signature. A server reads the same few at every request, and checks each once.
fn verify_once(key: &str, message: &str, signature: &str) -> Option<()> {
    static GOOD: Mutex<BTreeSet<[Hash; 3]>> = Mutex::new(BTreeSet::new());
    let good = || lock(&GOOD);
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
    /// Who can sign now.
    pub fn roster(self) -> Result<Roster> {
        let kinds = [
            of_kind::<Signed<Enrolment>>(),
            of_kind::<Signed<Passkey>>(),
            of_kind::<PasskeyRemoval>(),
            of_kind::<Signed<OperatorRemoval>>(),
            of_kind::<Signed<RecoveryCode>>(),
            of_kind::<Signed<OperatorRecovery>>(),
        ];
        let (mut roster, mut entries) = (Roster::default(), Vec::new());
        for kind in &kinds {
            entries.extend(self.reader.find(kind)?);
        }
        entries.sort_by_key(|sealed| sealed.entry.seq);
        entries.iter().try_for_each(|sealed| roster.take(&*self.machine.reveal(sealed)?))?;
        Ok(roster)
    }
}

pub(crate) fn unknown_operator(name: &str) -> Error {
    Error::Input(format!("there is no operator named {name}; see `assize operator list`"))
}

impl Tx<'_, '_> {
    /// Seals what an operator signed. It is checked inside the write, so that a statement signed just
    /// before its operator's removal cannot be sealed after it.
    pub fn append_signed<T: Serialize + Clone>(
        &mut self,
        tags: &[Tag<'_>],
        signed: Signed<T>,
    ) -> Result<Filed<Statement<T>>>
    where
        Signed<T>: Body,
    {
        let roster = self.journal().roster()?;
        roster.check_not_removed(&signed.statement.operator)?;
        let body = roster.check_new(signed.clone())?;
        let Filed { id, seq, time, .. } = self.append(Chain::Kernel, tags, signed, &[])?;
        Ok(Filed { id, seq, time, body })
    }
}
