//! The deterministic gate of Assize and its Cedar constitution.
