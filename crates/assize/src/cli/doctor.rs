//! `doctor`: what is and is not protecting the user.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use assize_kernel::relay::SERVER_VARIABLE;
use assize_kernel::{Health, Kernel};
use assize_record::{Timestamp, Why};
use clap::ValueEnum;
use serde::Serialize;
use serde_json::json;

use super::layout::{Layout, named};
use super::{ENROL, Here, copilot, guard};
use crate::cli::{Console, Result, cwd, progress, render, status_of};
use crate::hook::Host;

/// Folders that the system empties.
const TEMPORARY: &[&str] = &["/tmp", "/var/tmp", "/dev/shm", "/run"];

/// What a container's runtime leaves in it: files, and variables.
const CONTAINER_FILES: &[&str] = &["/.dockerenv", "/run/.containerenv"];
const CONTAINER_VARIABLES: &[&str] = &["container", "KUBERNETES_SERVICE_HOST"];

/// How many uncovered paths are named.
const SHOWN_PATHS: usize = 5;

const UNCONFINED: &str = "Commands behind a hook are judged, but not confined: a script can change anything that you can.";

const MOVE_STORE: &str = "Move it to a lasting disk or a mounted volume, set ASSIZE_HOME, and run `assize install` again.";

/// One thing that was checked.
#[derive(Serialize)]
pub struct Finding {
    check: &'static str,
    state: State,
    fact: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Ok,
    /// A gap that the user may have chosen.
    Note,
    Mend,
}

impl Finding {
    pub fn ok(check: &'static str, fact: impl Into<String>) -> Self {
        Self { check, state: State::Ok, fact: fact.into(), next: None }
    }

    pub fn mend(check: &'static str, fact: impl Into<String>, next: impl Into<String>) -> Self {
        Self { check, state: State::Mend, fact: fact.into(), next: Some(next.into()) }
    }

    pub fn noted(self) -> Self {
        Self { state: State::Note, ..self }
    }

    fn lines(&self) -> impl Iterator<Item = String> {
        let state = match self.state {
            State::Ok => "ok",
            State::Note => "note",
            State::Mend => "MEND",
        };
        let first = format!("{state:4}  {:11}  ", self.check);
        let lines = self.fact.lines().chain(self.next.as_deref()).enumerate();
        lines.map(move |(n, line)| {
            format!("{:1$}{line}", if n == 0 { &first } else { "" }, first.len())
        })
    }
}

pub fn doctor(console: &Console) -> Result<ExitCode> {
    let kernel = Kernel::open();
    let mut findings = hosts(kernel.as_ref().ok().map(Kernel::store))?;
    let protections = kernel.map_err(Into::into).and_then(protections);
    findings.extend(protections.unwrap_or_else(|error| {
        let fact = format!("Assize cannot work here, so its hooks block: {error}");
        let check = if named(SERVER_VARIABLE).is_some() { "server" } else { "store" };
        vec![Finding::mend(check, fact, "Mend that, or run `assize install HOST --remove`.")]
    }));
    let ok = findings.iter().all(|finding| finding.state != State::Mend);
    console.result(&json!({ "ok": ok, "findings": findings }), || {
        findings.iter().flat_map(Finding::lines).collect()
    })?;
    Ok(status_of(ok))
}

fn hosts(store: Option<&Path>) -> Result<Vec<Finding>> {
    let here = Here::find()?;
    let (mut findings, mut unguarded) = (Vec::new(), Vec::new());
    for &host in Host::value_variants() {
        let found = guard::examine(&Layout::of_user(host)?, &here, store);
        unguarded.extend(found.is_empty().then(|| {
            let next = format!("If you use it, run `assize install {}`.", host.name());
            Finding::mend(host.name(), "It is not guarded here.", next).noted()
        }));
        findings.extend(found);
    }
    if findings.is_empty() {
        let next = "Run `assize install`, with `--project` for this repository alone.";
        return Ok(vec![Finding::mend("hooks", "No agent's host is guarded here.", next)]);
    }
    let claude = guard::launcher_here(&Layout::of_user(Host::Claude)?, &here);
    findings.extend(copilot::examine(claude.as_ref()));
    Ok(findings.into_iter().chain(unguarded).collect())
}

fn protections(mut kernel: Kernel) -> Result<Vec<Finding>> {
    let cwd = cwd()?;
    let health = progress::during("taking a snapshot", || kernel.health(&cwd))?;
    let names: Vec<String> = kernel.operators()?.into_iter().map(|one| one.name).collect();
    let operator = match names.is_empty() {
        true => Finding::mend("operator", "Nobody can approve a hold.", ENROL),
        false => Finding::ok("operator", format!("{} can approve holds.", names.join(", "))),
    };
    let confinement = match &health.confinement {
        Ok(enforced) => Finding::mend(
            "confinement",
            UNCONFINED,
            format!("Only `assize run` and `arif_forge` are, with {}.", render::enforced(enforced)),
        )
        .noted(),
        Err(cause) => Finding::mend(
            "confinement",
            format!("{UNCONFINED}\nNor can Assize confine what it runs itself: {cause}"),
            "Use a Linux with Landlock, or sign for snapshots alone with `assize approve --for`.",
        ),
    };
    let resume = "Run `assize resume` at your terminal.";
    let stop = match (health.stopped, kernel.status(&cwd, Timestamp::now())?.alarm) {
        (true, _) => Finding::mend("stop", "All work is stopped.", resume),
        (_, Some(alarm)) => {
            Finding::mend("stop", format!("Changes here are held: {}", alarm.body.text), resume)
        }
        _ => Finding::ok("stop", "Work is not stopped."),
    };
    let mut findings = vec![operator, confinement, coverage(&health), stop, durability(&kernel)];
    findings.extend(health.unreadable.iter().map(|cause| {
        let fact =
            format!("Assize cannot read it, so committed files count as only copies:\n{cause}");
        Finding::mend("repository", fact, "Check it with `git fsck`, or upgrade Assize.")
    }));
    if let Some((server, machine)) = kernel.server().zip(kernel.machine_name()) {
        let fact = format!("{server} judges and records for {} on {machine}.", kernel.agent()?);
        findings.push(Finding::ok("server", fact));
    } else if let Err(fault) = kernel.check_ready() {
        let next = "Every action is refused until it is mended.";
        findings.push(Finding::mend("ledger", format!("It takes no entry: {fault}"), next));
    }
    let next = "It stands until that witness cosigns again, or leaves config.toml.";
    let disputes = kernel.disputes()?.into_iter();
    findings.extend(disputes.map(|dispute| Finding::mend("witness", dispute.body.summary, next)));
    Ok(findings)
}

fn coverage(health: &Health) -> Finding {
    let Some(workspace) = &health.workspace else {
        let fact = "This folder is no workspace, so only files that an action names are kept.";
        return Finding::mend("snapshot", fact, "Start your agent in a project's folder.").noted();
    };
    let gaps =
        health.uncovered.iter().filter(|it| !matches!(it.why, Why::Rebuildable | Why::Special));
    let mut gaps: Vec<String> =
        gaps.map(|it| format!("{} ({})", it.path, render::why(it.why))).collect();
    if gaps.is_empty() {
        return Finding::ok(
            "snapshot",
            format!("Undo covers all in {workspace} that cannot be rebuilt."),
        );
    }
    let more = gaps.split_off(gaps.len().min(SHOWN_PATHS)).len();
    gaps.extend((more > 0).then(|| format!("and {more} more")));
    let fact = format!("Undo does not fully cover:\n{}", render::indent(gaps).join("\n"));
    let next = "Back them up, or raise the snapshot budget: see `assize policy show`.";
    Finding::mend("snapshot", fact, next)
}

/// Whether the ledger, the keys and the snapshots will still be there next week.
fn durability(kernel: &Kernel) -> Finding {
    let store = kernel.store();
    let shown = store.display();
    let temporary = TEMPORARY.iter().map(PathBuf::from).chain([std::env::temp_dir()]);
    if temporary.filter_map(|it| it.canonicalize().ok()).any(|folder| store.starts_with(folder)) {
        return Finding::mend("store", format!("{shown} lies in a temp folder."), MOVE_STORE);
    }
    let in_container = CONTAINER_FILES.iter().any(|file| Path::new(file).exists())
        || CONTAINER_VARIABLES.iter().any(|variable| named(variable).is_some());
    let device = |path: &Path| path.metadata().map(|status| status.dev()).ok();
    if in_container && device(store) == device(Path::new("/")) {
        let fact =
            format!("{shown} is on no mounted volume, so rebuilding this container erases it.");
        return Finding::mend("store", fact, MOVE_STORE);
    }
    let kept = if kernel.server().is_some() { "snapshots" } else { "ledger, keys and snapshots" };
    Finding::ok("store", format!("The {kept} are in {shown}."))
}
