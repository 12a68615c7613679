//! Recovery codes, with which an operator who has lost their passphrase gets a new key.
//!
//! A code is the seed of a key that can sign one thing, once. Only that key's public half is kept, so
//! nothing on the disk gives the code away.

use assize_record::Hash;
use assize_record::custody::{OperatorRecovery, RecoveryCode};
use assize_record::error::{Error, Result};
use ssh_key::PrivateKey;

use super::operator::{OPERATOR_KEYS, Signer, key_file, key_from, new_key, public_half};
use crate::handle::Kernel;
use crate::journal::Chain;
use crate::machine::random;

/// By this a code is known for a secret, and masked wherever an agent would see it.
const PREFIX: &str = "assize_rc_";
/// The hexadecimal digits that follow it.
const DIGITS: usize = 32;

impl Kernel {
    /// Gives the signer a new recovery code, and ends any that they had.
    pub fn renew_recovery_code(&mut self, signer: &Signer) -> Result<String> {
        let code = format!("{PREFIX}{:.DIGITS$}", random()?.to_string());
        let key = public_half(&key_of(&code)?)?;
        self.seal_signed(signer, &[], RecoveryCode { key })?;
        Ok(code)
    }

    /// The name of the operator whose code this is.
    pub fn owner_of_recovery_code(&self, code: &str) -> Result<String> {
        let (key, roster) = (public_half(&key_of(code)?)?, self.journal().roster()?);
        let owner = roster.serving().find(|it| roster.recovery_key(&it.name) == Some(&key));
        let fault = "that is no recovery code of this ledger, or it has been used or replaced";
        Ok(owner.ok_or_else(|| Error::Refused(fault.into()))?.name.clone())
    }

    /// Spends a code: its owner gets a new key under `passphrase`, and the old key signs no more.
    pub fn recover_operator(&mut self, code: &str, passphrase: &str) -> Result<Signer> {
        let name = self.owner_of_recovery_code(code)?;
        let former = self.operators()?.into_iter().find(|it| it.name == name);
        let (signer, key, locked) = new_key(&name, passphrase)?;
        let file = key_file(&name, &key);
        let signed = self.sign(&Signer::by_key(&name, key_of(code)?), OperatorRecovery { key })?;
        self.write(|tx| {
            tx.journal().roster()?.recover(signed.clone())?;
            tx.machine.write_once(OPERATOR_KEYS, &file, locked.as_bytes())?;
            tx.append(Chain::Kernel, &[], signed, &[])
        })?;
        if let Some(former) = former {
            // It signs nothing now, and may be gone already.
            let file = self.machine.store.join(OPERATOR_KEYS).join(key_file(&name, &former.key));
            std::fs::remove_file(file).ok();
        }
        Ok(signer)
    }
}

/// A code may have been copied from paper: in capitals, in groups, or without its prefix.
fn key_of(code: &str) -> Result<PrivateKey> {
    let code = code.trim().to_lowercase();
    let digits = code.strip_prefix(PREFIX).unwrap_or(&code).replace([' ', '-'], "");
    if digits.len() != DIGITS || !digits.bytes().all(|it| it.is_ascii_hexdigit()) {
        let form = format!("a recovery code is {PREFIX} and then {DIGITS} of 0-9 and a-f");
        return Err(Error::Input(form));
    }
    key_from(Hash::of(format!("{PREFIX}{digits}")), "recovery")
}
