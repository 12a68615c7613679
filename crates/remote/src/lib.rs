//! Outbound clients. A language model is called cold: each request carries all that it knows.

mod http;
mod model;
pub mod organ;
pub mod server;
pub mod webhook;
pub mod witness;

pub use http::side_by_side;
pub use model::{Error, Message, Model, ModelSettings, Reply, Request};
