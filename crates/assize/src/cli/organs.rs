//! `assize organ`: the MCP servers behind the gate, and the changes to their tools.

use std::process::ExitCode;

use assize_record::organ::Pin;
use assize_runner::{OrganState, Redefinition, Runner};
use serde_json::json;

use super::args::Who;
use super::operators;
use crate::console::{Console, Result, cwd, status_of};
use crate::render;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Connect to each organ and list its tools; exit 1 if one does not answer
    List,
    /// Show how an organ's tools differ from the pinned ones
    Diff {
        /// The organ
        name: String,
    },
    /// Read those changes, and sign for them all
    Accept {
        /// The organ
        name: String,
        #[command(flatten)]
        signer: Who,
    },
}

pub fn organ(console: &Console, command: Command) -> Result<ExitCode> {
    let (mut runner, cwd) = (Runner::open()?, cwd()?);
    let (name, who) = match command {
        Command::List => {
            let organs = runner.organs(&cwd)?;
            return list(console, &runner, &organs);
        }
        Command::Diff { name } => (name, None),
        Command::Accept { name, signer } => (name, Some(signer)),
    };
    let changes = runner.changed_tools(&cwd, &name)?;
    let Some(who) = who.filter(|_| !changes.is_empty()) else {
        let none = format!("Every tool of {name} is as it was pinned.");
        let result = json!({ "organ": name, "changes": changes });
        console.result(&result, || render::list(shown(&changes), &none))?;
        return Ok(ExitCode::SUCCESS);
    };
    console.need_terminal()?;
    console.tell(&shown(&changes));
    let signer = operators::signer(console, runner.kernel_mut(), &who)?;
    let id = runner.accept(&signer, &name, &changes)?;
    let line = format!("Pinned {} of {name} anew.", render::count(changes.len(), "tool"));
    console.line(&json!({ "organ": name, "id": id }), line)?;
    Ok(ExitCode::SUCCESS)
}

/// Changes to tools, for someone who is to sign for them.
pub fn shown(changes: &[Redefinition]) -> Vec<String> {
    let lines = |Redefinition { organ, tool, diff, .. }: &Redefinition| {
        let heading = format!("The definition of {tool} of {organ} is not the pinned one:");
        [vec![heading], render::quoted(diff)].concat()
    };
    changes.iter().flat_map(lines).collect()
}

fn list(console: &Console, runner: &Runner, organs: &[OrganState]) -> Result<ExitCode> {
    let config = runner.machine().store.join("config.toml");
    let none = format!(
        "There is no organ. Add [organ.NAME], with a `command` or a `url`, to {}.",
        config.display()
    );
    let listed = || render::list(organs.iter().flat_map(lines), &none);
    console.result(&json!({ "organs": organs }), listed)?;
    Ok(status_of(organs.iter().all(|organ| organ.fault.is_none())))
}

fn lines(OrganState { organ, transport, trusted, fault, tools, .. }: &OrganState) -> Vec<String> {
    let mut lines =
        vec![format!("{organ} ({transport}{})", if *trusted { ", trusted" } else { "" })];
    lines.extend(render::indent(fault));
    lines.extend(render::indent(tools.iter().map(|tool| match tool.pin {
        Pin::Pinned => tool.name.clone(),
        Pin::Changed => format!("{} (changed, so it is held)", tool.name),
        Pin::Added => format!("{} (new, so it is held)", tool.name),
    })));
    if tools.iter().any(|tool| tool.pin != Pin::Pinned) {
        lines.push(format!("  To read and allow the changes: assize organ accept {organ}"));
    }
    lines
}
