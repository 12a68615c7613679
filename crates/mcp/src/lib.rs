//! The MCP door: arifOS's verbs over standard input and output, and over HTTP.

mod door;
mod hold_link;
mod prompts;
mod resources;
mod server;
mod tools;

pub use assize_audit::timeline::{duration, moment};
pub use door::{Bearer, Door, Http, lend_to};
pub use hold_link::announce;
pub use server::serve;
pub use tools::{deliver, has_tool};
