//! The doors of Assize: the command line, MCP and hooks. They translate, and decide nothing.

mod cli;
mod hook;
mod install;
mod json;
mod mcp;

use std::process::ExitCode;

fn main() -> ExitCode {
    assize_kernel::enter_if_warden();
    cli::main()
}
