//! `assize reports`.

use std::process::ExitCode;

use crate::cli::{Console, Result};

#[derive(clap::Args)]
pub struct Options {}

pub fn reports(_: &Console, _: Options) -> Result<ExitCode> {
    Err("this command is not built yet".into())
}
