//! Operators' passkeys, and the WebAuthn assertions that stand in for an SSH signature.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Opens a signature that is an assertion.
const PREFIX: &str = "webauthn:";

/// The operator who signs this can from now on sign with this passkey.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Passkey {
    /// The credential.
    #[serde(flatten)]
    pub credential: Credential,
    /// The one origin at which it may be used.
    pub origin: String,
    /// The relying party, which is the host of that origin.
    pub rp_id: String,
}

/// What a browser gives for a new passkey.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Credential {
    /// The credential's id, in base64url.
    pub credential_id: String,
    /// Its public key, as a DER `SubjectPublicKeyInfo` in base64url.
    pub public_key: String,
    /// Its COSE algorithm: -7 (ES256), -8 (EdDSA) or -257 (RS256).
    pub algorithm: i32,
    /// What its operator calls it.
    pub label: String,
}

/// A passkey signs nothing more. That only tightens, so it needs no signature.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PasskeyRemoval {
    /// The credential's id.
    pub credential_id: String,
    /// Whose it was, and its label.
    pub summary: String,
}

/// A passkey's answer to a challenge. Each part is in base64url.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Assertion {
    /// The credential's id.
    pub credential_id: String,
    /// The authenticator data.
    pub authenticator_data: String,
    /// The client data JSON, which holds the challenge.
    pub client_data: String,
    /// The signature over those two.
    pub signature: String,
}

impl Assertion {
    /// The assertion that the `signature` of a [`Signed`](crate::body::Signed) spells, if it is one.
    pub fn of(signature: &str) -> Option<Self> {
        let parts = signature.strip_prefix(PREFIX)?.split('.').map(str::to_owned);
        let [credential_id, authenticator_data, client_data, signature] =
            Vec::from_iter(parts).try_into().ok()?;
        Some(Self { credential_id, authenticator_data, client_data, signature })
    }
}

impl fmt::Display for Assertion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { credential_id, authenticator_data, client_data, signature } = self;
        write!(f, "{PREFIX}{credential_id}.{authenticator_data}.{client_data}.{signature}")
    }
}
