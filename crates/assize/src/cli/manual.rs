//! Shell completions and man pages, both made from the command line's grammar.

use std::path::Path;

use clap::CommandFactory;
use clap_complete::Shell;
use serde_json::json;

use super::args::Cli;
use super::{Console, Result};

pub fn completions(console: &Console, shell: Shell) -> Result {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "assize", &mut script);
    let script = String::from_utf8(script)?;
    console.document(&json!({ "script": script }), &script)
}

pub fn man(console: &Console, folder: Option<&Path>) -> Result {
    let Some(folder) = folder else {
        let mut page = Vec::new();
        clap_mangen::Man::new(Cli::command()).render(&mut page)?;
        let page = String::from_utf8(page)?;
        return console.document(&json!({ "page": page }), &page);
    };
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), folder))
        .map_err(|error| {
            format!("{}: {error}; name a folder that you can write", folder.display())
        })?;
    console.result(&json!({ "folder": folder.to_string_lossy() }), || {
        vec![format!("Wrote a page for each command in {}", folder.display())]
    })
}
