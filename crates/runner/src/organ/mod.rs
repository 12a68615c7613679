//! Organs: the MCP servers behind the gate. The operator names them (`settings`), and their tools
//! are pinned in the ledger (`catalogue`). A `call` step reaches one.

mod call;
mod catalogue;
pub(crate) mod folders;
mod settings;

pub(crate) use call::{OrganCalls, calls_of, find};
pub(crate) use catalogue::{Listing, was_pinned};
pub use catalogue::{OrganState, Redefinition, ToolState, redefinitions_of};
pub use settings::organ_names;
pub(crate) use settings::{Organ, configured_organs};
