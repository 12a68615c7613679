//! `install`, its `--remove`, and `doctor`.

mod ask;
mod copilot;
mod doctor;
mod edit;
mod entry;
mod file;
mod guard;
mod layout;
mod marks;
mod plan;
mod program;
mod projects;
mod route;
mod server;
mod switches;
mod trust;

use std::path::{Path, PathBuf};

use assize_kernel::{Kernel, site_of};
use assize_record::Why;
use clap::ValueEnum;
use serde_json::{Value, json};

use crate::cli::{Console, Result, cwd, operators, progress, render};
use crate::hook::Host;
use crate::json::merged;
pub use doctor::doctor;
use entry::Launcher;
pub use entry::Scope;
use layout::{Layout, repository_warning};
use plan::Plan;
use projects::Project;
pub use route::route;

const ENROL: &str = "Run `assize operator add` at your terminal, so that you can approve holds.";

#[derive(clap::Args)]
pub struct Options {
    /// The program that runs the agent; by default each that is found
    host: Option<Host>,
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

/// Where the user stands.
struct Here {
    cwd: PathBuf,
    project: Option<Project>,
    /// The folders from which a host that starts here takes a project's settings: those from here
    /// up to the workspace, and the main work tree.
    folders: Vec<PathBuf>,
}

impl Here {
    fn find() -> Result<Self> {
        let site = site_of(&cwd()?, &layout::home()?)?;
        let project = Project::of(&site.cwd)?;
        let is_inside = |folder: &&Path| site.workspace.iter().any(|top| folder.starts_with(top));
        let mut folders = Vec::from_iter(site.cwd.ancestors().filter(is_inside).map(PathBuf::from));
        let main = project.as_ref().map(|project| PathBuf::from(&project.path));
        folders.extend(main.filter(|main| !folders.contains(main)));
        Ok(Self { cwd: site.cwd, project, folders })
    }
}

pub fn run(console: &Console, options: Options) -> Result {
    let here = Here::find()?;
    if options.project && here.project.is_none() {
        let next = "go to a project's folder, or leave out --project";
        return Err(format!("a home or a root is no project; {next}").into());
    }
    let mut hosts = Vec::from_iter(options.host);
    for &host in Host::value_variants().iter().filter(|_| options.host.is_none()) {
        let user = Layout::of_user(host)?;
        let is_used_here = user.in_projects(&here.folders).iter().any(|it| it.hooks.exists());
        hosts.extend((user.is_in_use() || is_used_here).then_some(host));
    }
    match options.remove {
        true => remove(console, &hosts, &here, &options),
        false => install(console, &hosts, &here, &options),
    }
}

fn install(console: &Console, hosts: &[Host], here: &Here, options: &Options) -> Result {
    if hosts.is_empty() {
        return Err("no agent's host was found; name one: claude, codex, gemini or cursor".into());
    }
    // With a store that cannot be opened, the hooks would block every call.
    let mut kernel = Kernel::open()?;
    kernel.keep_token()?;
    let launcher = Launcher::current(kernel.store())?;
    let project = here.project.as_ref().filter(|_| options.project);
    let plans = plan_all(hosts, |host| Plan::install(host, here, &launcher, project))?;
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
            plan.copilot.iter().map(|it| format!("Copilot CLI runs them from {}", it.display()));
        lines.extend(render::indent(borrowed));
        let moved = left.iter().map(|path| format!("Moved them out of {}", path.display()));
        lines.extend(render::indent(moved));
        changed.extend(written.into_iter().chain(left));
        next.push(last_step(plan.layout.host).to_owned());
        next.extend(guard::obstacle(&plan.layout, here));
        next.extend(plan.remarks.iter().cloned());
    }
    let health = progress::during("taking a snapshot", || kernel.health(&here.cwd))?;
    if kernel.operators()?.is_empty() && console.at_terminal() {
        console
            .tell(&["What would destroy something waits for an operator. Become one now.".into()]);
        if let Err(error) = operators::enrol(console, &mut kernel, None, None) {
            console.tell(&[error.to_string()]);
        }
    }

    next.extend(kernel.operators()?.is_empty().then(|| ENROL.into()));
    next.push("Check it all with `assize doctor`.".into());
    let uncovered: Vec<_> =
        health.uncovered.iter().filter(|it| it.why != Why::Rebuildable).collect();
    lines.extend(kernel.server().map(|server| format!("The verdicts come from {server}")));
    lines.extend(health.workspace.iter().map(|workspace| match uncovered.len() {
        0 => format!("Took a snapshot of {workspace}"),
        n => format!("Took a snapshot of {workspace}, but for {}", render::count(n, "path")),
    }));
    lines.push("Next:".into());
    lines.extend(render::indent(&next));
    let result = json!({
        "changed": changed, "server": kernel.server(), "workspace": health.workspace,
        "uncovered": uncovered, "next": next,
    });
    console.result(&merged(described(&plans), result), || lines)
}

fn remove(console: &Console, hosts: &[Host], here: &Here, options: &Options) -> Result {
    let plans = plan_all(hosts, |host| Plan::remove(host, here, options))?;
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

fn plan_all(hosts: &[Host], plan: impl Fn(Host) -> Result<Plan>) -> Result<Vec<Plan>> {
    let plans: Result<_> = hosts.iter().map(|host| plan(*host)).collect();
    plans.map_err(|error| format!("{error}\nNothing was changed. Mend it, and try again.").into())
}

/// Where a host is guarded once the plan is carried out. Nothing if it is guarded nowhere.
fn coverage(plan: &Plan) -> Vec<String> {
    let (name, Some(launcher)) = (plan.layout.host.name(), &plan.launcher) else {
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
    let name = user.host.name();
    let own = plan::hooks_in_project(user, here);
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
            "host": layout.host.name(), "hooks": layout.hooks, "mcp": layout.servers,
            "projects": projects,
        })
    }));
    let lone = hosts.first().filter(|_| hosts.len() == 1).cloned().unwrap_or_default();
    merged(json!({ "hosts": hosts }), lone)
}

/// What the host itself still asks of the user.
fn last_step(host: Host) -> &'static str {
    match host {
        Host::Claude => "Restart Claude Code.",
        Host::Codex => "Restart Codex.",
        Host::Gemini => "Restart Gemini CLI. It runs hooks only in folders that you trust.",
        Host::Cursor => "Restart Cursor.",
    }
}
