//! Organs: the MCP servers behind the gate.
//!
//! The operator names them (`settings`), and their tools are pinned in the ledger (`catalogue`).
//! A call reaches one as a step that the forge runs (`call`), or through the proxy (`passage`).
//! The router says which one suits an intent (`route`).

mod call;
mod catalogue;
mod folders;
mod passage;
mod route;
mod settings;
mod specialists;

pub use assize_remote::organ::Wire;
pub use call::Consulted;
pub(crate) use call::{Line, calls_of};
pub use catalogue::{OrganState, Redefinition, ToolState};
pub use passage::{Crossing, Passed, Proxied, ProxiedCall};
pub use route::{Candidate, KernelState, Route};
pub(crate) use settings::OrganSettings;
