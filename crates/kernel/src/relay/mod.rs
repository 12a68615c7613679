//! A client that gathers facts, and the server that judges them.

mod sight;

pub use sight::{Head, Sight};
