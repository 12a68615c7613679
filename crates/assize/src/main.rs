//! The command line, the server and the portal of Assize. They translate and show, and decide nothing.

mod approval;
mod cli;
mod console;
mod inbox;
mod node;
mod portal;
mod proxy;
mod render;
mod serve;
mod witness;

fn main() -> std::process::ExitCode {
    assize_runner::enter_if_supervisor();
    assize_runner::enter_if_resident();
    assize_hosts::enter_if_hook_or_shell();
    cli::main()
}
