//! `assize ledger`.

use std::process::ExitCode;

use crate::cli::{Console, Result};

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn custody(_: &Console, _: Command) -> Result<ExitCode> {
    Err("this command is not built yet".into())
}
