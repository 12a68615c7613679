//! `doctor`, which says what is and is not protecting the user.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use assize_audit::witness::disputes;
use assize_hosts::{Finding, HOSTS, Here, Layout, State, confinement, examine, named, self_test};
use assize_record::Why;
use assize_runner::{Client, Health, Runner, SERVER_VARIABLE};
use serde_json::json;

use super::progress;
use crate::console::{Console, Result, cwd, status_of};
use crate::render;

const ENROL: &str = "Run `assize operator add` at your terminal, so that you can approve holds.";

/// Folders that the system empties.
const TEMPORARY: &[&str] = &["/tmp", "/var/tmp", "/dev/shm", "/run"];

/// What a container's runtime leaves in it: files, and variables.
const CONTAINER_FILES: &[&str] = &["/.dockerenv", "/run/.containerenv"];
const CONTAINER_VARIABLES: &[&str] = &["container", "KUBERNETES_SERVICE_HOST"];

/// How many uncovered paths are named.
const SHOWN_PATHS: usize = 5;

const MOVE_STORE: &str = "Move it to a lasting disk or a mounted volume, set ASSIZE_HOME, and run `assize install` again.";

pub fn run(console: &Console) -> Result<ExitCode> {
    let runner = Runner::open();
    let mut findings = examine(
        &Here::find(&cwd()?)?,
        runner.as_ref().ok().map(|it| it.machine().store.as_path()),
    )?;
    let protections = runner.map_err(Into::into).and_then(protections);
    findings.extend(protections.unwrap_or_else(|error| {
        let fact = format!("Assize cannot work here, so its hooks block: {error}");
        let check = if named(SERVER_VARIABLE).is_some() { "server" } else { "store" };
        vec![Finding::mend(check, fact, "Mend that, or run `assize install HOST --remove`.")]
    }));
    let ok = findings.iter().all(|finding| finding.state != State::Mend);
    console.result(&json!({ "ok": ok, "findings": findings }), || {
        findings.iter().flat_map(finding_lines).collect()
    })?;
    Ok(status_of(ok))
}

/// Why a host's commands cannot be confined on this machine, if they cannot.
pub fn cannot_confine(runner: &Runner, cwd: &Path) -> Option<String> {
    match runner.try_shell(cwd) {
        Ok(enforced) => (!enforced.files).then(|| "it has no sandbox".into()),
        Err(error) => Some(error.to_string()),
    }
}

/// Who can approve a hold, and whether a lost passphrase would leave nobody.
pub fn operators(runner: &Runner) -> Result<Vec<Finding>> {
    let operators = runner.kernel().operators()?;
    let names = Vec::from_iter(operators.iter().map(|one| one.name.as_str())).join(", ");
    let found = match operators.is_empty() {
        true => Finding::mend("operator", "Nobody can approve a hold.", ENROL),
        false => Finding::ok("operator", format!("{names} can approve holds.")),
    };
    let without_code = operators.iter().filter(|one| !one.has_recovery_code).map(|one| {
        let fact = format!("{} has no recovery code for a lost passphrase.", one.name);
        let next =
            format!("Get a recovery code with `assize operator recovery-code --as {}`.", one.name);
        Finding::mend("operator", fact, next).noted()
    });
    Ok([found].into_iter().chain(without_code).collect())
}

pub fn finding_lines(finding: &Finding) -> impl Iterator<Item = String> {
    let state = match finding.state {
        State::Ok => "ok",
        State::Note => "note",
        State::Mend => "MEND",
    };
    let first = format!("{state:4}  {:11}  ", finding.check);
    let lines = finding.fact.lines().chain(finding.next.as_deref()).enumerate();
    lines
        .map(move |(n, line)| format!("{:1$}{line}", if n == 0 { &first } else { "" }, first.len()))
}

fn protections(mut runner: Runner) -> Result<Vec<Finding>> {
    let cwd = cwd()?;
    let health = progress::during("taking a snapshot", || runner.health(&cwd))?;
    let sandbox = match &health.confinement {
        Ok(enforced) => Finding::ok(
            "confinement",
            format!(
                "`assize run` and `arif_forge` are confined, with {}.",
                render::enforced(enforced)
            ),
        ),
        Err(cause) => Finding::mend(
            "confinement",
            format!("Assize cannot confine what it runs itself: {cause}"),
            "Use Linux 5.19 or later, or sign for snapshots alone with `assize approve --for`.",
        ),
    };
    let (here, unconfined, mut findings) =
        (Here::find(&cwd)?, cannot_confine(&runner, &cwd), Vec::new());
    for host in HOSTS {
        // Settings that cannot be read have their own finding.
        findings.extend(
            confinement(&Layout::of_user(host)?, &here, unconfined.as_deref()).ok().flatten(),
        );
    }
    let resume = "Run `assize resume` at your terminal.";
    let stop =
        match (health.stopped, runner.journal().alarm(&runner.workspace_with_history(&cwd)?)?) {
            (true, _) => Finding::mend("stop", "All work is stopped.", resume),
            (_, Some(alarm)) => {
                Finding::mend("stop", format!("Changes here are held: {}", alarm.body.text), resume)
            }
            _ => Finding::ok("stop", "Work is not stopped."),
        };
    findings.extend(progress::during("testing itself", || self_test(unconfined.is_none())));
    findings.extend(operators(&runner)?);
    findings.extend([sandbox, undo_coverage(&health), stop, durability(&runner)]);
    if !assize_runner::has_alert_channel(runner.machine()) {
        let fact = "No alert can reach you, so only `assize status` shows a hold or a loss.";
        let next =
            "Install notify-send on a desktop, or set `webhook` under [reports] in config.toml.";
        findings.push(Finding::mend("alerts", fact, next).noted());
    }
    findings.extend(health.databases.iter().map(|database| {
        let fact = super::databases::line(database);
        let next = "Until it is kept, code that connects to it waits for you.";
        match (database.kept, database.is_fault) {
            (true, _) => Finding::ok("database", fact),
            (_, true) => Finding::mend("database", fact, next),
            _ => Finding::mend("database", fact, next).noted(),
        }
    }));
    findings.extend(health.unreadable.iter().map(|cause| {
        let fact =
            format!("Assize cannot read it, so committed files count as only copies:\n{cause}");
        Finding::mend("repository", fact, "Check it with `git fsck`, or upgrade Assize.")
    }));
    if let Some((server, machine)) =
        runner.api.client().map(Client::url).zip(runner.machine().name.as_ref())
    {
        let fact =
            format!("{server} judges and records for {} on {machine}.", runner.kernel().agent()?);
        findings.push(Finding::ok("server", fact));
    } else if let Err(fault) = runner.kernel_mut().check_ready() {
        let next = "Every action is refused until it is mended.";
        findings.push(Finding::mend("ledger", format!("It takes no entry: {fault}"), next));
    }
    let next = "It stands until that witness cosigns again, or leaves config.toml.";
    let disputes = disputes(runner.kernel())?.into_iter();
    findings.extend(disputes.map(|dispute| Finding::mend("witness", dispute.body.summary, next)));
    Ok(findings)
}

fn undo_coverage(health: &Health) -> Finding {
    let Some(workspace) = &health.workspace else {
        let fact = "This folder is no workspace, so all of it counts as outside: each delete waits for you.";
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
fn durability(runner: &Runner) -> Finding {
    let store = runner.machine().store.clone();
    let shown = store.display();
    let temporary = TEMPORARY.iter().map(PathBuf::from).chain([std::env::temp_dir()]);
    if temporary.filter_map(|it| it.canonicalize().ok()).any(|folder| store.starts_with(folder)) {
        return Finding::mend("store", format!("{shown} lies in a temp folder."), MOVE_STORE);
    }
    let in_container = CONTAINER_FILES.iter().any(|file| Path::new(file).exists())
        || CONTAINER_VARIABLES.iter().any(|variable| named(variable).is_some());
    let device = |path: &Path| path.metadata().map(|status| status.dev()).ok();
    if in_container && device(&store) == device(Path::new("/")) {
        let fact =
            format!("{shown} is on no mounted volume, so rebuilding this container erases it.");
        return Finding::mend("store", fact, MOVE_STORE);
    }
    let kept =
        if runner.api.client().is_some() { "snapshots" } else { "ledger, keys and snapshots" };
    Finding::ok("store", format!("The {kept} are in {shown}."))
}
