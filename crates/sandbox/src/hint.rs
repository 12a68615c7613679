//! Tells an agent how to ask for what the sandbox seems to have refused.

use std::path::{Path, PathBuf};

use assize_record::{Ending, Network, text};
use assize_workspace::links::resolve;
use rustix::fs::{Access, access};
use serde_json::{Value, json};

use crate::plan::{self, Plan};
use crate::reach::{FIXED_RULES, Refusal, Sandbox};
use crate::{Outcome, os};

/// How programs report a refused file in words of their own, in lower case.
const DENIED: &[&str] =
    &["access denied", "accessdenied", "unable to create temporary object directory"];
/// How programs report that they may not gain privileges or signal a process, in lower case.
const PRIVILEGED: &[&[&str]] = &[&["no new privileges"], &["kill", "operation not permitted"]];
/// How many lines a message about one file may span.
const CAUSE_LINES: usize = 4;
/// Programs that quote no path end it with one of these.
const AROUND_PATHS: &str = " \t:,;()[]<>=";
const QUOTES: &str = "'\"`‘’“”";

pub(crate) fn for_failure(
    plan: &Plan,
    sandbox: Option<&Sandbox>,
    outcome: &Outcome,
    refused: &[Refusal],
) -> Option<String> {
    let printed = || outcome.stderr.lines().chain(outcome.stdout.lines());
    let mut hints = Vec::new();
    if outcome.ending == Ending::TimedOut {
        let limit = plan.allowance.timeout;
        let more = limit.max(1).saturating_mul(4);
        let what = format!("It was ended at its limit of {limit} s. A server needs a `start` step");
        hints.push(ask(&what, &format!("--timeout {more}"), &json!({"timeout": more})));
    }
    if let Some(sandbox) = sandbox {
        hints.extend(refused.first().map(|refusal| for_refusal(refusal, sandbox)));
        // A judge says itself what it has refused.
        if !os::TRACES || outcome.enforced.by.iter().any(|it| it == FIXED_RULES) {
            hints.extend(for_denial(&printed().collect::<Vec<_>>(), plan, sandbox));
        }
        if printed().any(|line| PRIVILEGED.iter().any(|all| all.iter().all(|w| says(line, w)))) {
            let what = "The sandbox allows no `sudo`, and no signal that the command does not show";
            hints.push(ask(what, "--unconfined", &json!({"unconfined": true})));
        }
    }
    let step = plan.steps.get(outcome.failed_step?)?;
    let mut withheld = plan.env.keys().filter(|name| plan::is_withheld(name, plan, step));
    if let Some(name) = withheld.find(|name| printed().any(|line| plan::names(line, name))) {
        hints.push(format!(
            "{name} was withheld as a secret. To pass it on, name it: `{name}=\"${name}\" COMMAND`."
        ));
    }
    (!hints.is_empty()).then(|| hints.join(" "))
}

fn for_refusal(refusal: &Refusal, sandbox: &Sandbox) -> String {
    match refusal {
        _ if sandbox.network == Network::Off => "A rehearsal has no network.".into(),
        Refusal::Address(address) => {
            let what = format!("The sandbox kept it from the network ({address})");
            ask(&what, "--net", &json!({"network": true}))
        }
        Refusal::Socket(path) => ask_for("write", "connecting to", path),
    }
}

fn for_denial(lines: &[&str], plan: &Plan, sandbox: &Sandbox) -> Option<String> {
    let mut unexplained = false;
    for (index, line) in lines.iter().enumerate() {
        if !DENIED.iter().chain(os::DENIED).any(|words| says(line, words)) {
            continue;
        }
        // Some programs name the path first, and the cause a few lines later.
        let upwards = lines.iter().take(index + 1).rev().take(CAUSE_LINES);
        let mut named = upwards.map(|line| paths_in(line, &plan.site.cwd));
        let paths = named.find(|paths| !paths.is_empty()).unwrap_or_default();
        if let Some(hint) = paths.iter().find_map(|path| for_path(path, plan, sandbox)) {
            return Some(hint);
        }
        unexplained |= paths.is_empty();
    }
    let what = "The sandbox may have kept it from a file outside the workspace";
    unexplained.then(|| ask(what, "--write PATH", &json!({"write": ["PATH"]})))
}

fn for_path(path: &Path, plan: &Plan, sandbox: &Sandbox) -> Option<String> {
    if path.starts_with(&plan.site.store) {
        Some("Assize's own store is closed to every action.".into())
    } else if path.starts_with("/proc") {
        None
    } else if !sandbox.reach.read.allows(path) {
        Some(ask_for("read", "reading", path))
    } else {
        // Asking is no use where the user could not write either.
        let nearest = path.ancestors().find(|known| known.exists())?;
        let helps = !sandbox.reach.write.allows(path) && access(nearest, Access::WRITE_OK).is_ok();
        helps.then(|| ask_for("write", "writing", path))
    }
}

/// The paths in an error message, the likeliest first: quoted before bare, and last before first,
/// since a message opens with the name of the program.
fn paths_in(line: &str, cwd: &Path) -> Vec<PathBuf> {
    let quoted: Vec<&str> = line.split(|c| QUOTES.contains(c)).skip(1).step_by(2).collect();
    let bare = line.rsplit(|c| QUOTES.contains(c) || AROUND_PATHS.contains(c));
    let words = quoted.into_iter().rev().chain(bare).filter(|word| word.contains(['/', '.']));
    let paths = words.filter(|word| !word.starts_with("//")).map(|word| resolve(&cwd.join(word)));
    paths.filter(|path| !is_program(path)).collect()
}

fn is_program(path: &Path) -> bool {
    path.is_file() && access(path, Access::EXEC_OK).is_ok()
}

fn says(line: &str, words: &str) -> bool {
    line.to_lowercase().contains(words)
}

fn ask_for(need: &str, doing: &str, path: &Path) -> String {
    let path = path.to_string_lossy();
    let shown = text::line(&path);
    let what = format!("The sandbox kept it from {doing} {shown}");
    ask(&what, &format!("--{need} {}", text::quote(&shown)), &json!({need: [path]}))
}

fn ask(what: &str, flag: &str, needs: &Value) -> String {
    format!(
        "{what}. To ask for more, use `assize run {flag}`, or `\"needs\": {needs}` in a manifest."
    )
}
