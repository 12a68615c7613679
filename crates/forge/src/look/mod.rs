//! Looks at what an effect touches: where it lies, what it is for, and what would be lost.

pub(crate) mod repo;
