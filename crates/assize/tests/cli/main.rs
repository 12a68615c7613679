//! The `assize` binary, driven as its users drive it.
#![cfg(test)]

mod holds;
mod hook;
mod install;
mod judge;
mod policy;
mod project;
mod readme;
mod record;
mod run;
mod terminal;
mod undo;
