//! What an operator signs to retire a key: the ledger's, or an operator's.

use serde::{Deserialize, Serialize};

/// An order to retire the ledger's key. The ledger's own `rotation` comes next.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rekey {
    /// The verifier key that is to sign no more.
    pub key: String,
    /// Whether it may be in other hands.
    pub revoked: bool,
    /// Why.
    pub note: String,
}

/// An operator can sign no more. What they signed before still verifies.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OperatorRemoval {
    /// Their name, which is never given again.
    pub name: String,
    /// Why.
    pub note: String,
}

/// An operator has a new recovery code, and any earlier one works no more.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecoveryCode {
    /// The public half of the key that the code gives, as in `authorized_keys`.
    pub key: String,
}

/// An operator gets a new key. Their recovery code signs this, and is spent by it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OperatorRecovery {
    /// Their new public key, as in `authorized_keys`.
    pub key: String,
}
