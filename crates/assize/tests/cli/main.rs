//! The `assize` binary, driven as its users drive it.
#![cfg(test)]

mod agents;
mod ask;
mod audit;
mod cancel;
mod custody;
mod faults;
mod fixture;
mod git;
mod graph;
mod holds;
mod hook;
mod http;
mod install;
mod judge;
mod limits;
mod made_up;
mod mcp;
mod memory;
mod observe;
mod operators;
mod organs;
mod policy;
mod portal;
mod project;
mod readme;
mod reason;
mod record;
mod relay;
mod run;
mod serve;
mod terminal;
mod think;
mod undo;
mod usage;
mod witness;
