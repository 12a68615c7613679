//! The reasoning machine: turns and acts, plain claims, plans, memory, and views of the graph.
//! Each is judged by the gate, and sealed in a transaction of the kernel.

pub mod acts;
pub mod claim;
pub mod encoder;
pub mod erase;
pub mod graph;
pub mod memory;
pub mod plan;
pub mod recheck;
pub mod record;
pub mod sources;
#[cfg(test)]
mod tests;
pub mod think;
