//! Outbound clients. A language model is called cold: each request carries all that it knows.

mod http;
mod model;
pub mod organ;
mod parallel;
pub mod server;
pub mod webhook;
pub mod witness;

pub use model::{Error, Message, Model, ModelSettings, Reply, Request};
pub use parallel::side_by_side;
