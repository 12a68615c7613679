//! Passkeys: an operator's second way to sign. The WebAuthn challenge is the hash of the statement,
//! so an assertion serves that statement alone, and anyone can check it offline.

use assize_record::body::Signed;
use assize_record::error::{Error, Result, within};
use assize_record::passkey::{Assertion, Credential, Passkey, PasskeyRemoval};
use assize_record::{Hash, Timestamp, limits};
use aws_lc_rs::signature::{self, ParsedPublicKey, VerificationAlgorithm};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use serde::{Deserialize, Serialize};

use super::operator::Signer;
use crate::handle::Kernel;
use crate::journal::Chain;

/// By COSE identifier.
const ALGORITHMS: [(i32, &dyn VerificationAlgorithm); 3] = [
    (-7, &signature::ECDSA_P256_SHA256_ASN1),
    (-8, &signature::ED25519),
    (-257, &signature::RSA_PKCS1_2048_8192_SHA256),
];
/// The flags for a user who was present, and was verified (WebAuthn, section 6.1).
const PRESENT_AND_VERIFIED: u8 = 0b101;
/// Bytes in one part of a credential or an assertion.
const PART_BYTES: usize = 4096;

/// A passkey on the roster.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct EnrolledPasskey {
    /// Whose it is.
    pub operator: String,
    /// The passkey.
    #[serde(flatten)]
    pub passkey: Passkey,
    /// When it was enrolled.
    #[schemars(with = "String")]
    pub since: Timestamp,
    /// When it was removed. What it signed before that still counts.
    #[serde(skip)]
    pub(crate) removed: Option<Timestamp>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClientData {
    r#type: String,
    challenge: String,
    origin: String,
    #[serde(default)]
    cross_origin: bool,
}

impl EnrolledPasskey {
    /// Its credential's id.
    pub fn id(&self) -> &str {
        &self.passkey.credential.credential_id
    }

    /// Checks that this passkey answered `challenge` (WebAuthn, section 7.2).
    pub fn check(&self, assertion: &Assertion, challenge: Hash) -> Result<()> {
        let Passkey { credential, origin, rp_id } = &self.passkey;
        let client_data = decode("client_data", &assertion.client_data)?;
        let data = decode("authenticator_data", &assertion.authenticator_data)?;
        let signed = [&data, Hash::of(&client_data).0.as_slice()].concat();
        let signature = decode("signature", &assertion.signature)?;
        let verified =
            data.get(32).is_some_and(|flags| flags & PRESENT_AND_VERIFIED == PRESENT_AND_VERIFIED);
        let fault = match serde_json::from_slice::<ClientData>(&client_data) {
            _ if public_key(credential)?.verify_sig(&signed, &signature).is_err() => {
                "its signature does not match"
            }
            Ok(client) if client.r#type != "webauthn.get" => "it is no assertion",
            Ok(client) if client.challenge != BASE64.encode(challenge.0) => {
                "it answers another challenge"
            }
            Ok(client) if client.origin != *origin || client.cross_origin => {
                "it was made at another origin"
            }
            Ok(_) if !data.starts_with(&Hash::of(rp_id).0) => "it is for another site",
            Ok(_) if !verified => "the device did not verify its user",
            Ok(_) => return Ok(()),
            Err(_) => "its client data cannot be read",
        };
        Err(Error::Refused(format!("the passkey's answer does not count: {fault}")))
    }
}

impl Kernel {
    /// The passkeys that can sign, the oldest first.
    pub fn passkeys(&self) -> Result<Vec<EnrolledPasskey>> {
        Ok(self.journal().roster()?.passkeys().cloned().collect())
    }

    /// Enrols a passkey of the operator who signs for it.
    pub fn enrol_passkey(&mut self, signer: &Signer, passkey: Passkey) -> Result<Hash> {
        let credential = &passkey.credential;
        within("the label", &credential.label, limits::NAME_BYTES)?;
        public_key(credential)?;
        if decode("credential_id", &credential.credential_id)?.is_empty() {
            return Err(Error::Input("credential_id is empty".into()));
        }
        let signed: Signed<Passkey> = self.sign(signer, passkey)?;
        self.write(|tx| {
            tx.journal().roster()?.enrol_passkey(signed.clone())?;
            Ok(tx.append_signed(&[], signed)?.id)
        })
    }

    /// Removes the passkey whose id starts with `id`, for good.
    pub fn remove_passkey(&mut self, id: &str) -> Result<Hash> {
        self.write(|tx| {
            let roster = tx.journal().roster()?;
            let named = Vec::from_iter(roster.passkeys().filter(|it| it.id().starts_with(id)));
            let ([only], false) = (named.as_slice(), id.is_empty()) else {
                let fault = "that does not name one passkey; `assize operator list` shows them";
                return Err(Error::Input(fault.into()));
            };
            let summary = format!("of {}: {}", only.operator, only.passkey.credential.label);
            let removal = PasskeyRemoval { credential_id: only.id().into(), summary };
            Ok(tx.append(Chain::Kernel, &[], removal, &[])?.id)
        })
    }
}

fn public_key(credential: &Credential) -> Result<ParsedPublicKey> {
    let der = decode("public_key", &credential.public_key)?;
    let known = ALGORITHMS.iter().find(|(id, _)| *id == credential.algorithm);
    known.and_then(|(_, algorithm)| ParsedPublicKey::new(*algorithm, der).ok()).ok_or_else(|| {
        Error::Input("the public key must be an ES256, EdDSA or RS256 key, in DER".into())
    })
}

fn decode(field: &str, text: &str) -> Result<Vec<u8>> {
    within(field, text, PART_BYTES)?;
    BASE64.decode(text).map_err(|_| Error::Input(format!("{field} is not base64url")))
}
