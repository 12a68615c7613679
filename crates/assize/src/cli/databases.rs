//! `assize db`: the databases on servers that undo covers.

use assize_runner::{Database, Runner};
use serde_json::json;

use super::progress;
use crate::console::{Console, Result, cwd};
use crate::render;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show which of this workspace's databases are kept, and why the others are not
    List,
    /// Keep a database that was not found, or that is on another machine
    Add {
        /// postgres://USER@HOST:PORT/NAME, mysql://… or redis://…; `-` reads it from standard input,
        /// which keeps a password off the command line
        url: String,
    },
    /// Stop keeping a database, and forget its password
    Remove {
        /// As `db list` shows it
        name: String,
    },
}

pub fn db(console: &Console, command: Command) -> Result {
    let (runner, cwd) = (Runner::open()?, cwd()?);
    match command {
        Command::List => {
            let all = progress::during("reading databases", || runner.databases(&cwd))?;
            let none = "No database was found in .env files, variables or a compose file. `assize db add URL` names one.";
            console
                .result(&json!({ "databases": all }), || render::list(all.iter().map(line), none))
        }
        Command::Add { url } => {
            let url = match url.as_str() {
                "-" if console.at_terminal() => console.passphrase("URL: ")?,
                "-" => std::io::read_to_string(std::io::stdin())?,
                _ => url,
            };
            let added =
                progress::during("reading the database", || runner.add_database(&cwd, &url))?;
            console
                .line(&added, format!("{} is kept. Undo and restore will write to it.", added.name))
        }
        Command::Remove { name } => {
            let name = runner.remove_database(&cwd, &name)?;
            let said = format!(
                "{name} is no longer kept, so code that connects to its server waits for you."
            );
            console.line(&json!({ "removed": name }), said)
        }
    }
}

pub fn line(Database { name, source, cause, .. }: &Database) -> String {
    match cause {
        None => format!("{name}, from {source}, is kept."),
        Some(cause) => format!("{name}, from {source}, is not kept: {cause}."),
    }
}
