//! Agents' keys, and epochs.
