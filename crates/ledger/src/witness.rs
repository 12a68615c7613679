//! Cosignatures, by c2sp.org/tlog-cosignature.
