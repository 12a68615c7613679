//! The command line.

mod actions;
mod args;
mod audit;
mod databases;
mod doctor;
mod grants;
mod graph;
mod help;
mod history;
mod holds;
mod install;
mod ledger;
mod memory;
mod operators;
mod organs;
mod progress;
mod reason;
#[cfg(test)]
mod reference;
mod restore;
mod verify;

use std::process::ExitCode;

use args::{Cli, Command};
use assize_hosts::Scope;
use assize_kernel::{Caller, Filter, Kernel};
use assize_reason::recheck::Extent;
use assize_remote::ModelSettings;
use assize_runner::{SERVER_VARIABLE, open_kernel};
use clap::Parser;

use crate::approval::Terms;
use crate::console::{Console, Result, cwd};

pub fn main() -> ExitCode {
    let words = Vec::from_iter(std::env::args_os().skip(1));
    // A hook ignores --json: a host blocks a call only if the complaint is on standard error.
    let is_hook = words.first().is_some_and(|word| word == "hook");
    let json = !is_hook && words.iter().any(|word| word == "--json");
    let cli = match Cli::try_parse().map_err(help::explain) {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && json => {
            Console { json: true }.fail(error.to_string().trim_start_matches("error: ").trim_end());
            return ExitCode::from(2);
        }
        Err(error) => error.exit(),
    };
    let console = Console { json: cli.json && !is_hook };
    if !is_hook {
        progress::allow(&console);
    }
    // `run` gives the command's own status, so its own failures must stand apart.
    let failure = match cli.command {
        Command::Run { .. } => actions::REFUSED,
        Command::Hook { .. } => assize_hosts::BLOCK,
        _ => 1,
    };
    dispatch(cli, &console).unwrap_or_else(|error| {
        progress::end();
        match error.downcast_ref::<std::io::Error>() {
            // Someone who pipes the output into `head` has what they wanted.
            Some(io) if io.kind() == std::io::ErrorKind::BrokenPipe => {}
            // One with no path comes from a standard stream or a temporary file.
            Some(io) => console.fail(&format!(
                "{io}; check where the input and the output lead, and the free space in TMPDIR"
            )),
            None => console.fail(&error.to_string()),
        }
        ExitCode::from(failure)
    })
}

fn dispatch(cli: Cli, console: &Console) -> Result<ExitCode> {
    if let Some(folder) = &cli.folder {
        std::env::set_current_dir(folder)
            .map_err(|error| format!("{}: {error}; give -C a folder", folder.display()))?;
    }
    if let Some(server) =
        std::env::var_os(SERVER_VARIABLE).filter(|_| !is_for_clients(&cli.command))
    {
        let fault = format!("this is a client of {}, which has the ledger", server.display());
        return Err(format!("{fault}; run that there, or unset {SERVER_VARIABLE}").into());
    }
    match cli.command {
        Command::Check(proposed) => return actions::check(console, proposed),
        Command::Run { proposed, dry_run: true } => return actions::dry_run(console, proposed),
        Command::Run { proposed, .. } => return actions::run(console, proposed),
        Command::Approve { ids, run, lifetime, signer } => {
            return holds::approve(console, &ids, Terms { run, lifetime }, &signer);
        }
        Command::Ingest { list: true, all, .. } => reason::documents(console, all),
        Command::Ingest { paths, remove: true, all, .. } => {
            reason::remove_documents(console, &paths, all)
        }
        Command::Ingest { paths, all, .. } => return reason::ingest(console, &paths, all),
        Command::Recheck { all, files_only } => {
            return reason::recheck(console, Extent { all, files_only });
        }
        Command::Ask { question, model: name, url } => {
            let choice = ModelSettings { name, url, ..ModelSettings::default() };
            return reason::ask(console, &question.join(" "), choice);
        }
        Command::Act(command) => return reason::act(console, command),
        Command::Audit(options) => audit::audit(console, options),
        Command::Ledger(command) => ledger::ledger(console, command),
        Command::Witness(options) => return crate::witness::witness(console, options),
        Command::Reports(options) => history::reports(console, options),
        Command::Serve(options) => return crate::serve::serve(console, options),
        Command::Proxy(options) => return crate::proxy::proxy(console, options),
        Command::Organ(command) => return organs::organ(console, command),
        Command::Doctor => return doctor::run(console),
        Command::Cosign => return ledger::cosign(console),
        Command::Verify(options) => return verify::verify(console, &options),
        Command::Replay { record, policy } => {
            return verify::replay(console, &record, policy.as_deref());
        }
        Command::Undo { selected, dry_run, force, yes } => {
            actions::undo(console, selected, dry_run, force, yes)
        }
        Command::Diff(selected) => actions::diff(console, selected),
        Command::History { name, limit } => restore::history(console, &name, limit),
        Command::Restore(options) => restore::restore(console, options),
        Command::Db(command) => databases::db(console, command),
        Command::Dismiss { ids, lost } => holds::dismiss(console, ids, lost),
        Command::Gc { name, signer } => restore::collect(console, name, &signer),
        Command::Repair(signer) => restore::repair(console, &signer),
        Command::Completions { shell } => help::completions(console, shell),
        Command::Man { into } => help::man(console, into.as_deref()),
        Command::Status { since, all } => history::status(console, since, all),
        Command::Holds { review: true, signer } => holds::review(console, &signer),
        Command::Holds { .. } => holds::list(console),
        Command::Allow(options) => grants::allow(console, options),
        Command::Deny { id, note } => holds::deny(console, &id, &note),
        Command::Revoke { id } => grants::revoke(console, &id),
        Command::Stop { note } => operators::stop(console, &note),
        Command::Resume(signer) => operators::resume(console, &signer),
        Command::Operator(command) => operators::operator(console, command),
        Command::Agent(command) => operators::agent(console, command),
        Command::Policy(command) => operators::policy(console, command),
        Command::Log { limit, refused: true, .. } => history::log(console, Filter::Refused, limit),
        Command::Log { limit, failed: true, .. } => history::log(console, Filter::Failed, limit),
        Command::Log { limit, attested: true, .. } => {
            history::log(console, Filter::Attested, limit)
        }
        Command::Log { limit, session, .. } => {
            history::log(console, session.as_deref().map_or(Filter::All, Filter::Session), limit)
        }
        Command::Show { id } => history::show(console, &id),
        Command::Why { subject } => graph::why(console, &subject),
        Command::Impact { id } => graph::impact(console, &id),
        Command::Graph { format, rebuild } => graph::graph(console, format, rebuild),
        Command::Recall { query, tier, limit } => {
            memory::recall(console, &query.join(" "), tier, limit)
        }
        Command::Erase { id: Some(id), signer, .. } => {
            memory::erase(console, &mut open_kernel()?, &id, &signer)
        }
        Command::Erase { text, signer, .. } => memory::erase_text(console, text.flatten(), &signer),
        Command::Key => ledger::key(console),
        Command::Export => ledger::export(console),
        Command::Checkpoint => ledger::checkpoint(console),
        Command::Prove(options) => ledger::prove(console, &options),
        Command::Mcp => {
            if console.at_terminal() {
                let next =
                    "An MCP client starts this: see `assize install --help`. Ctrl-D ends it.";
                console.tell(&[next.into()]);
            }
            assize_mcp::serve(cwd()?)
        }
        Command::Install(options) => install::run(console, options),
        Command::Shell { host, projects, store, server, words, .. } => {
            let scope = projects.map_or(Scope::User, Scope::Projects);
            assize_hosts::serve_shell(
                host,
                assize_hosts::ShellOptions { scope, store, server, words },
            )
        }
        Command::Hook { host, timeout, routed: true, .. } => {
            assize_hosts::answer(host, std::time::Duration::from_secs(timeout.into()))
        }
        Command::Hook { host, timeout, user, projects, .. } => {
            let wide = if user { Scope::User } else { Scope::Unmarked };
            assize_hosts::route(host, &projects.map_or(wide, Scope::Projects), timeout)
        }
    }?;
    Ok(ExitCode::SUCCESS)
}

/// Whether a command works in remote mode. A verifier needs no ledger if it is given a file.
fn is_for_clients(command: &Command) -> bool {
    use Command::*;
    let acts = matches!(
        command,
        Check(_)
            | Run { .. }
            | Hook { .. }
            | Shell { .. }
            | Mcp
            | Undo { .. }
            | Gc { name: None, .. }
    );
    let reads = matches!(
        command,
        Diff(_) | Status { .. } | Holds { review: false, .. } | Log { .. } | Show { .. }
    );
    let sets_up = matches!(command, Install(_) | Doctor | Completions { .. } | Man { .. });
    let checks = matches!(
        command,
        Verify(_) | Replay { .. } | Policy(args::Policy::Show | args::Policy::Test { .. })
    );
    let gets_back = matches!(command, History { .. } | Restore(_) | Dismiss { .. } | Db(_));
    acts || gets_back || reads || sets_up || checks
}

/// The kernel, and who calls it from here.
fn enter() -> Result<(Kernel, Caller)> {
    let kernel = open_kernel()?;
    let caller = kernel.caller(cwd()?)?;
    Ok((kernel, caller))
}
