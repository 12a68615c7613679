//! The doors of Assize: the command line, MCP, hooks and HTTP. They translate, and decide nothing.

mod cli;
mod hook;
mod install;
mod json;
mod mcp;
mod portal;
mod proxy;
mod serve;
mod witness;
mod wording;

use std::process::ExitCode;
use std::sync::{Mutex, MutexGuard, PoisonError};

fn main() -> ExitCode {
    assize_kernel::enter_if_supervisor();
    cli::main()
}

/// Locks `mutex`, even if a thread panicked with it: one failed call must not fail all later ones.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
