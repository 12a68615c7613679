//! `install`, its `--remove`, and `doctor`, which says what is and is not protecting the user.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use assize_audit::witness::disputes;
use assize_hosts::{
    Finding, HOSTS, Here, Host, Launcher, Layout, Plan, Removal, State, confinement, examine,
    hooks_in_project, named, obstacle,
};
use assize_record::Why;
use assize_record::json::merged;
use assize_runner::{Client, Health, Runner, SERVER_VARIABLE};
use serde_json::{Value, json};

use super::{operators, progress};
use crate::console::{Console, Result, cwd, status_of};
use crate::render;

const ENROL: &str = "Run `assize operator add` at your terminal, so that you can approve holds.";

#[derive(clap::Args)]
pub struct Options {
    /// The program that runs the agent; by default each that is found
    #[arg(value_parser = super::args::host())]
    host: Option<&'static Host>,
    /// For this repository alone, with its subfolders and worktrees
    #[arg(long)]
    project: bool,
    /// For all your projects, which is the default
    #[arg(long, conflicts_with = "project")]
    user: bool,
    /// Take them out again
    #[arg(long)]
    remove: bool,
    /// With --remove: every install, also those of other projects
    #[arg(long, requires = "remove", conflicts_with_all = ["project", "user"])]
    all: bool,
}

pub fn run(console: &Console, options: Options) -> Result {
    let here = Here::find(&cwd()?)?;
    if options.project && here.project.is_none() {
        let next = "go to a project's folder, or leave out --project";
        return Err(format!("a home or a root is no project; {next}").into());
    }
    let mut hosts = Vec::from_iter(options.host);
    for host in HOSTS.into_iter().filter(|_| options.host.is_none()) {
        hosts.extend(Layout::of_user(host)?.is_in_use(&here).then_some(host));
    }
    match options.remove {
        true => remove(console, &hosts, &here, &options),
        false => install(console, &hosts, &here, &options),
    }
}

fn install(console: &Console, hosts: &[&'static Host], here: &Here, options: &Options) -> Result {
    if hosts.is_empty() {
        return Err("no agent's host was found; name one: claude, codex, gemini or cursor".into());
    }
    // With a store that cannot be opened, the hooks would block every call.
    let mut runner = Runner::open()?;
    runner.api.client().map(|client| client.keep_token(runner.machine())).transpose()?;
    let launcher = Launcher::current(&runner.machine().store)?;
    let project = here.project.as_ref().filter(|_| options.project);
    let unconfined = cannot_confine(&runner, &here.cwd);
    let plans = plan_all(hosts, |host| {
        Plan::install(host, here, &launcher, project, unconfined.is_none())
    })?;
    let (mut changed, mut lines, mut next) = (Vec::new(), Vec::new(), Vec::new());
    for plan in &plans {
        let (written, left) = (plan.write()?, plan.leave_project()?);
        let how = if written.is_empty() { "were already" } else { "are" };
        lines.extend(coverage(plan));
        lines.extend(render::indent([
            format!("The hooks {how} in {}", plan.layout.hooks.display()),
            format!("The MCP server is in {}", plan.layout.servers.display()),
        ]));
        let borrowed =
            plan.borrower.iter().map(|(by, it)| format!("{by} runs them from {}", it.display()));
        lines.extend(render::indent(borrowed));
        let moved = left.iter().map(|path| format!("Moved them out of {}", path.display()));
        lines.extend(render::indent(moved));
        if let Some(Finding { fact, next: step, .. }) =
            confinement(&plan.layout, here, unconfined.as_deref())?
        {
            lines.extend(render::indent(fact.lines()));
            next.extend(step);
        }
        changed.extend(written.into_iter().chain(left));
        next.push(plan.layout.host.last_step().to_owned());
        next.extend(obstacle(&plan.layout, here));
        next.extend(plan.remarks.iter().cloned());
    }
    let health = progress::during("taking a snapshot", || runner.health(&here.cwd))?;
    if runner.kernel().operators()?.is_empty() && console.at_terminal() {
        console
            .tell(&["What would destroy something waits for an operator. Become one now.".into()]);
        if let Err(error) = operators::enrol(console, runner.kernel_mut(), None, None) {
            console.tell(&[error.to_string()]);
        }
    }

    next.extend(runner.kernel().operators()?.is_empty().then(|| ENROL.into()));
    next.push("Check it all with `assize doctor`.".into());
    let uncovered: Vec<_> =
        health.uncovered.iter().filter(|it| it.why != Why::Rebuildable).collect();
    let server = runner.api.client().map(Client::url);
    lines.extend(server.map(|server| format!("The verdicts come from {server}")));
    lines.extend(health.workspace.iter().map(|workspace| match uncovered.len() {
        0 => format!("Took a snapshot of {workspace}"),
        n => format!("Took a snapshot of {workspace}, but for {}", render::count(n, "path")),
    }));
    lines.push("Next:".into());
    lines.extend(render::indent(&next));
    let result = json!({
        "changed": changed, "server": server, "workspace": health.workspace,
        "uncovered": uncovered, "next": next, "confines": unconfined.is_none(),
    });
    console.result(&merged(described(&plans), result), || lines)
}

/// Why a host's commands cannot be confined on this machine, if they cannot.
fn cannot_confine(runner: &Runner, cwd: &Path) -> Option<String> {
    match runner.try_shell(cwd) {
        Ok(enforced) => (!enforced.files).then(|| "it has no sandbox".into()),
        Err(error) => Some(error.to_string()),
    }
}

fn remove(
    console: &Console,
    hosts: &[&'static Host],
    here: &Here,
    &Options { project, user, all, .. }: &Options,
) -> Result {
    let plans = plan_all(hosts, |host| Plan::remove(host, here, &Removal { project, user, all }))?;
    let mut changed = Vec::new();
    for plan in &plans {
        changed.extend(plan.write()?.into_iter().chain(plan.leave_project()?));
    }
    console.result(&merged(described(&plans), json!({ "changed": changed })), || {
        let lines = changed.iter().map(|path| format!("Took Assize out of {}", path.display()));
        let mut lines =
            render::list(lines, "There was nothing to take out. `assize doctor` says what is on.");
        for plan in &plans {
            lines.extend(coverage(plan));
            lines.extend(plan.launcher.is_none().then(|| unguarded(&plan.layout, here)));
            lines.extend(plan.remarks.iter().cloned());
        }
        lines
    })
}

fn plan_all(
    hosts: &[&'static Host],
    plan: impl Fn(&'static Host) -> Result<Plan>,
) -> Result<Vec<Plan>> {
    let plans: Result<_> = hosts.iter().map(|host| plan(host)).collect();
    plans.map_err(|error| format!("{error}\nNothing was changed. Mend it, and try again.").into())
}

/// Where a host is guarded once the plan is carried out. Nothing if it is guarded nowhere.
fn coverage(plan: &Plan) -> Vec<String> {
    let (name, Some(launcher)) = (plan.layout.host.name, &plan.launcher) else {
        return Vec::new();
    };
    if !launcher.scope.is_limited() {
        return vec![format!("Assize guards {name} in every project")];
    }
    let (mut places, mut hint) = (Vec::new(), None);
    for project in &plan.projects {
        let mut found = Vec::from_iter(project.places().iter().map(|it| it.display().to_string()));
        if found.is_empty() {
            found.push(format!("the folder that was {}", project.path));
            hint = Some(format!("  `assize install {name} --remove --all` empties this list"));
        }
        found.retain(|place| !places.contains(place));
        places.extend(found);
    }
    [format!("Assize guards {name} in {}", places.join(", "))].into_iter().chain(hint).collect()
}

/// What to say of a host that has no hooks left in the user's files.
fn unguarded(user: &Layout, here: &Here) -> String {
    let name = user.host.name;
    let own = hooks_in_project(user, here);
    let but = own.map(|file| format!(", but for the hooks in {}", file.display()));
    format!(
        "Assize now guards {name} in no project{}. To guard it, run `assize install {name}`.",
        but.unwrap_or_default()
    )
}

/// The hosts as JSON. The fields of a lone one also stand at the top.
fn described(plans: &[Plan]) -> Value {
    let hosts = Vec::from_iter(plans.iter().map(|Plan { layout, launcher, projects, .. }| {
        let is_wide = launcher.as_ref().is_some_and(|it| !it.scope.is_limited());
        let projects = (!is_wide).then(|| Vec::from_iter(projects.iter().map(|it| &it.path)));
        json!({
            "host": layout.host.name, "hooks": layout.hooks, "mcp": layout.servers,
            "projects": projects,
        })
    }));
    let lone = hosts.first().filter(|_| hosts.len() == 1).cloned().unwrap_or_default();
    merged(json!({ "hosts": hosts }), lone)
}

/// Folders that the system empties.
const TEMPORARY: &[&str] = &["/tmp", "/var/tmp", "/dev/shm", "/run"];

/// What a container's runtime leaves in it: files, and variables.
const CONTAINER_FILES: &[&str] = &["/.dockerenv", "/run/.containerenv"];
const CONTAINER_VARIABLES: &[&str] = &["container", "KUBERNETES_SERVICE_HOST"];

/// How many uncovered paths are named.
const SHOWN_PATHS: usize = 5;

const MOVE_STORE: &str = "Move it to a lasting disk or a mounted volume, set ASSIZE_HOME, and run `assize install` again.";

pub fn doctor(console: &Console) -> Result<ExitCode> {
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

fn finding_lines(finding: &Finding) -> impl Iterator<Item = String> {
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
    let names: Vec<String> = runner.kernel().operators()?.into_iter().map(|one| one.name).collect();
    let operator = match names.is_empty() {
        true => Finding::mend("operator", "Nobody can approve a hold.", ENROL),
        false => Finding::ok("operator", format!("{} can approve holds.", names.join(", "))),
    };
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
    findings.extend([operator, sandbox, undo_coverage(&health), stop, durability(&runner)]);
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
