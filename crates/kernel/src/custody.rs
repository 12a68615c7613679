//! The ledger's keys, backups and moves.
