//! The MCP servers behind the gate.

#[derive(Default, serde::Deserialize)]
pub(crate) struct OrganSettings {}
