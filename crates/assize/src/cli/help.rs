//! What a person reads when the command line did not parse or asked for help, and the shell
//! completions and man pages. All are made from its grammar.

use std::path::Path;

use clap::CommandFactory;
use clap::builder::{StyledStr, Styles};
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap_complete::Shell;
use serde_json::json;

use super::args::Cli;
use crate::console::{Console, Result};

/// The headings of `assize --help`. A command that none lists stands under [`OTHERS`].
const GROUPS: &[(&str, &str)] = &[
    ("Guard an agent", "install doctor mcp proxy organ serve"),
    ("Run and undo", "check run status diff undo history restore db"),
    ("Decide what waits", "holds approve deny dismiss allow revoke reports stop resume"),
    ("Ask a question", "ingest ask act recheck recall graph impact"),
    ("Read the record", "log show why"),
    ("Check the record", "verify replay audit export key prove checkpoint cosign witness"),
    ("Administer", "operator agent policy ledger erase gc repair"),
];
const OTHERS: &str = "Other";

const START: &str = "\
To begin, in your project:
  assize install                 guards Claude Code, Codex, Gemini CLI and Cursor
  assize run 'echo hi > hi.txt'  or try it by hand, and then `assize undo`
`assize help COMMAND` says more about each.";

/// The next step after a mistake in these commands, where the usage line does not show it.
const TIPS: &[(&str, ErrorKind, &str)] = &[
    ("run check", ErrorKind::UnknownArgument, "put the whole command in quotes: 'ls -la'"),
    ("approve deny revoke", MISSING, "`assize holds` lists the ids"),
    ("show prove erase impact", MISSING, "`assize log` lists the ids"),
    ("history", MISSING, "name a file, a folder or git:REF; `assize log` lists what ran"),
    ("hook", MISSING, "name the host: claude, codex, gemini or cursor"),
    ("verify replay audit", MISSING, "a file goes with its ledger's key, from `assize key` there"),
];
const MISSING: ErrorKind = ErrorKind::MissingRequiredArgument;

/// Commands that people expect from other tools, and what does that job here.
const EXPECTED: &[(&str, &str)] = &[
    ("init setup", "assize install"),
    ("uninstall", "assize install --remove"),
    ("version", "assize --version"),
    ("redo", "assize undo ID"),
    ("accept", "assize approve ID"),
];

/// `error` with the grouped help, or with a tip. Only a line that does not parse pays for these.
pub fn explain(error: clap::Error) -> clap::Error {
    let grammar = Cli::command();
    let template = template(&grammar);
    let mut error = grammar.help_template(template).try_get_matches().err().unwrap_or(error);
    let usage = error.get(ContextKind::Usage).map(ToString::to_string).unwrap_or_default();
    let command = usage.split_whitespace().nth(2);
    let fits = |names: &str| names.split(' ').any(|name| Some(name) == command);
    // A misspelt option already has its tip.
    if let Some((.., tip)) =
        TIPS.iter().find(|(names, kind, _)| *kind == error.kind() && fits(names))
        && error.get(ContextKind::SuggestedArg).is_none()
    {
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![(*tip).into()]));
    }
    let typed = error.get(ContextKind::InvalidSubcommand).map(ToString::to_string);
    let is_typed = |names: &str| names.split(' ').any(|name| Some(name) == typed.as_deref());
    if let Some((_, ours)) = EXPECTED.iter().find(|(names, _)| is_typed(names)) {
        let tip = format!("here that is `{ours}`");
        error.remove(ContextKind::SuggestedSubcommand);
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

/// Each heading, with the names of its commands.
pub fn groups(grammar: &clap::Command) -> Vec<(&str, Vec<&str>)> {
    let mut groups: Vec<(&str, Vec<&str>)> =
        GROUPS.iter().map(|(heading, names)| (*heading, names.split(' ').collect())).collect();
    let is_other = |name: &&str| !groups.iter().any(|(_, listed)| listed.contains(name));
    let others = grammar.get_subcommands().map(clap::Command::get_name).filter(is_other).collect();
    groups.push((OTHERS, others));
    groups
}

fn template(grammar: &clap::Command) -> StyledStr {
    let styles = Styles::default();
    let (header, literal) = (styles.get_header(), styles.get_literal());
    let width = grammar.get_subcommands().map(|it| it.get_name().len()).max().unwrap_or_default();

    let mut text = String::from("{about}\n\n{usage-heading} {usage}\n");
    for (heading, names) in groups(grammar) {
        text += &format!("\n{header}{heading}:{header:#}\n");
        for name in names {
            let about = grammar.find_subcommand(name).and_then(clap::Command::get_about);
            let about = about.map(ToString::to_string).unwrap_or_default();
            text += &format!("  {literal}{name:width$}{literal:#}  {about}\n");
        }
    }
    format!("{text}\n{header}Options:{header:#}\n{{options}}\n\n{START}").into()
}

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
    let unwritten =
        |error| format!("{}: {error}; name a folder that you can write", folder.display());
    std::fs::create_dir_all(folder).map_err(unwritten)?;
    clap_mangen::generate_to(Cli::command(), folder).map_err(unwritten)?;
    let line = format!("Wrote a page for each command in {}", folder.display());
    console.line(&json!({ "folder": folder.to_string_lossy() }), line)
}
