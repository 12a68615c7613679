//! A governance kernel for AI agents: judge, run, undo, verify.
fn main() {}
