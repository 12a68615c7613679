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

use std::process::ExitCode;

fn main() -> ExitCode {
    assize_kernel::enter_if_warden();
    cli::main()
}
