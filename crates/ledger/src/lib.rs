//! The signed, append-only ledger of Assize and its verifier.
