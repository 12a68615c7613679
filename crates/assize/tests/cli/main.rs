//! The `assize` binary, driven as its users drive it.
#![cfg(test)]

mod agents;
mod ask;
mod cancel;
mod git;
mod graph;
mod holds;
mod hook;
mod install;
mod judge;
mod made_up;
mod mcp;
mod memory;
mod policy;
mod project;
mod readme;
mod reason;
mod record;
mod run;
mod terminal;
mod undo;
