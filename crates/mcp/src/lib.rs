//! The MCP door: arifOS's verbs over standard input and output, and over HTTP.

mod delivery;
mod door;
mod hold_link;
mod input;
mod modes;
mod prompts;
mod resources;
mod server;
mod time;
mod tools;

pub use delivery::deliver;
pub use door::{Bearer, Door, Http, lend_to};
pub use hold_link::announce;
pub use server::serve;
pub use time::{duration, moment};
pub use tools::has_tool;
