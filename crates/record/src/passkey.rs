//! Operators' passkeys.
