//! `assize witness`.

use std::process::ExitCode;

use crate::cli::{Console, Result};

#[derive(clap::Args)]
pub struct Options {}

pub fn witness(_: &Console, _: Options) -> Result<ExitCode> {
    Err("this command is not built yet".into())
}
