//! The keys with which actors sign, each vouched for by an operator.

use assize_record::body::Signed;
use assize_record::error::{Error, Result};
use assize_record::identity::{ActorKey, KeyRevocation};
use assize_record::{Hash, Timestamp, limits};
use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::{Signature, VerifyingKey};
use serde::Serialize;

use super::operator::Signer;
use crate::handle::Kernel;
use crate::journal::{Chain, Journal, Tag};

/// What precedes an Ed25519 key in a `PUBLIC KEY` block (RFC 8410).
const SPKI: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";

/// A key that was registered.
#[derive(Clone, Debug, Serialize)]
pub struct Registered {
    /// The entry that registered it.
    pub id: Hash,
    /// The key, and whose it is.
    #[serde(flatten)]
    pub key: ActorKey,
    /// Who signed for it.
    pub registered_by: String,
    /// When it stopped working.
    pub revoked: Option<Timestamp>,
}

fn keys_of(actor: &str) -> Tag<'static> {
    Tag::Keyed("actor-keys", Hash::of(actor))
}

/// Whether `signature` is this key's, over `actor:nonce`.
pub fn signs(key: &ActorKey, nonce: &str, signature: &str) -> bool {
    let verify = || {
        let public = BASE64_STANDARD.decode(&key.key).ok()?.try_into().ok()?;
        let signature = Signature::from_slice(&BASE64_STANDARD.decode(signature).ok()?).ok()?;
        let message = format!("{}:{nonce}", key.actor);
        VerifyingKey::from_bytes(&public).ok()?.verify_strict(message.as_bytes(), &signature).ok()
    };
    verify().is_some()
}

/// An Ed25519 public key as OpenSSH or OpenSSL writes it, or bare in hex or base64.
fn public_key(text: &str) -> Option<VerifyingKey> {
    let bytes = match ssh_key::PublicKey::from_openssh(text.trim()) {
        Ok(key) => key.key_data().ed25519()?.0.to_vec(),
        Err(_) => {
            let lines =
                text.lines().map(str::trim).filter(|line| !line.ends_with("PUBLIC KEY-----"));
            let digits: String = lines.collect();
            hex::decode(&digits).or_else(|_| BASE64_STANDARD.decode(&digits)).ok()?
        }
    };
    let bytes = bytes.strip_prefix(SPKI).unwrap_or(&bytes).try_into().ok()?;
    VerifyingKey::from_bytes(&bytes).ok().filter(|key| !key.is_weak())
}

impl Journal<'_> {
    /// The keys of one actor or of all, the first one first.
    pub(crate) fn actor_keys(self, actor: Option<&str>) -> Result<Vec<Registered>> {
        let (roster, mut keys) = (self.roster()?, Vec::new());
        for entry in self.all::<Signed<ActorKey>>(actor.map(keys_of))?.into_iter().rev() {
            let (id, signed) = (entry.id, roster.check(entry.body)?);
            let revoked = self.key_revoked(id)?;
            keys.push(Registered { id, key: signed.says, registered_by: signed.operator, revoked });
        }
        keys.retain(|known| actor.is_none_or(|actor| known.key.actor == actor));
        Ok(keys)
    }

    pub(crate) fn key_revoked(self, key: Hash) -> Result<Option<Timestamp>> {
        Ok(self.last::<KeyRevocation>(Tag::About(key))?.map(|revocation| revocation.time))
    }

    fn check_key_free(self, ActorKey { actor, key_id, .. }: &ActorKey) -> Result<()> {
        if self.actor_keys(Some(actor))?.iter().any(|known| known.key.key_id == *key_id) {
            let fault = format!("{actor} has had a key named {key_id}");
            return Err(Error::Refused(format!("{fault}; give this one another key id")));
        }
        Ok(())
    }
}

impl Kernel {
    /// Checks a key that is to be registered, and gives it its sealed form.
    pub fn draft_actor_key(&self, actor: &str, key_id: &str, key: &str) -> Result<ActorKey> {
        // With a colon in a name, one signature could serve two actors.
        let plain = |c: char| c.is_ascii_alphanumeric() || "._-/@".contains(c);
        let named =
            |name: &str| (1..=limits::NAME_BYTES).contains(&name.len()) && name.chars().all(plain);
        if !named(actor) || !named(key_id) {
            let rule = format!("has 1 to {} letters, digits and . _ - / @", limits::NAME_BYTES);
            return Err(Error::Input(format!("an actor's name, like a key's id, {rule}")));
        }
        let key = public_key(key).ok_or_else(|| {
            let forms = "an OpenSSH .pub line, a PEM PUBLIC KEY, or its 32 bytes in base64 or hex";
            Error::Input(format!("that is no Ed25519 public key; give {forms}"))
        })?;
        let key = BASE64_STANDARD.encode(key.as_bytes());
        let key = ActorKey { actor: actor.into(), key_id: key_id.into(), key };
        self.journal().check_key_free(&key).map(|()| key)
    }

    /// Registers a key from [`Kernel::draft_actor_key`]. Returns its entry.
    pub fn register_actor_key(&mut self, signer: &Signer, key: &ActorKey) -> Result<Hash> {
        let signed = self.sign(signer, key.clone())?;
        self.write(|tx| {
            tx.journal().check_key_free(key)?;
            Ok(tx.append_signed(&[keys_of(&key.actor)], signed)?.id)
        })
    }

    /// Ends a key for good.
    pub fn revoke_actor_key(&mut self, actor: &str, key_id: &str) -> Result<()> {
        self.write(|tx| {
            let keys = tx.journal().actor_keys(Some(actor))?;
            let known = keys.iter().find(|known| known.key.key_id == key_id).ok_or_else(|| {
                Error::Input(format!("{actor} has no key {key_id}; see `assize agent key list`"))
            })?;
            if known.revoked.is_none() {
                let ended =
                    KeyRevocation { summary: format!("of {key_id} of {actor}"), key: known.id };
                tx.append(Chain::Kernel, &[Tag::About(known.id)], ended, &[])?;
            }
            Ok(())
        })
    }

    /// Every key that was registered, the first one first.
    pub fn actor_keys(&self) -> Result<Vec<Registered>> {
        self.journal().actor_keys(None)
    }
}
