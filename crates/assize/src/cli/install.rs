//! `install`, which leads a person through all that guarding an agent needs, and its `--remove`.

use assize_hosts::{
    Finding, HOSTS, Here, Host, Launcher, Layout, Plan, ProfileEdit, Removal, confinement,
    hooks_in_project, obstacle, self_test,
};
use assize_record::Why;
use assize_record::json::merged;
use assize_runner::{Client, Runner};
use serde_json::{Value, json};

use super::doctor::{self, cannot_confine, finding_lines};
use super::{operators, progress};
use crate::console::{Console, Result, cwd};
use crate::render;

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
        let names = HOSTS.map(|host| host.name).join(", ");
        return Err(format!("no agent's host was found; name one: {names}").into());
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
    let mut to_confine = Vec::new();
    for plan in &plans {
        let (written, left) = (plan.write()?, plan.leave_project()?);
        let how = if written.is_empty() { "were already" } else { "are" };
        lines.extend(coverage(plan));
        lines.extend(render::indent([
            format!("The hooks {how} in {}", plan.layout.hooks.display()),
            format!("The MCP server is in {}", plan.layout.servers.display()),
        ]));
        let shell = written.iter().filter(|it| it.ends_with("bin/bash"));
        lines.extend(shell.map(|it| {
            format!("  {} confines its commands, and is plain bash for all else", it.display())
        }));
        let moved = left.iter().map(|path| format!("Moved them out of {}", path.display()));
        lines.extend(render::indent(moved));
        if let Some(Finding { fact, next: step, .. }) =
            confinement(&plan.layout, here, unconfined.as_deref())?
        {
            lines.extend(render::indent(fact.lines()));
            to_confine.extend(step.map(|step| (plan.layout.host.name, step)));
        }
        changed.extend(written.into_iter().chain(left));
        if let Some(obstacle) = obstacle(&plan.layout, here) {
            lines.push("  It does not run these hooks yet. See the steps at the end.".into());
            next.push(obstacle);
        }
        next.push(plan.layout.host.last_step().to_owned());
        next.extend(plan.remarks.iter().cloned());
    }
    let health = progress::during("taking a snapshot", || runner.health(&here.cwd))?;
    let uncovered: Vec<_> =
        health.uncovered.iter().filter(|it| it.why != Why::Rebuildable).collect();
    let server = runner.api.client().map(|client| Client::url(client).to_owned());
    lines.extend(server.iter().map(|server| format!("The verdicts come from {server}")));
    lines.extend(health.workspace.iter().map(|workspace| match uncovered.len() {
        0 => format!("Took a snapshot of {workspace}"),
        n => format!("Took a snapshot of {workspace}, but for {}", render::count(n, "path")),
    }));
    show(console, lines)?;

    let mut trials = Vec::new();
    if console.at_terminal() {
        offer_enrolment(console, &mut runner)?;
        let edit =
            unconfined.is_none().then(|| ProfileEdit::needed_by(plans.iter().map(|it| &it.layout)));
        if let Some(edit) = edit.flatten().filter(|edit| offer_profile_edit(console, edit)) {
            to_confine.retain(|(name, _)| edit.lines.iter().all(|(host, _)| host.name != *name));
            next.insert(0, format!("Open a new terminal, which reads {}.", edit.file.display()));
            changed.push(edit.file);
        }
        trials = progress::during("playing three accidents", || self_test(unconfined.is_none()));
        let heading =
            ["".into(), "Three accidents, played just now in a temporary project:".into()];
        let outcomes = render::indent(trials.iter().flat_map(finding_lines));
        show(console, heading.into_iter().chain(outcomes).chain(["".into()]).collect())?;
    }

    next.splice(0..0, to_confine.into_iter().map(|(_, step)| step));
    next.extend(doctor::operators(&runner)?.into_iter().filter_map(|finding| finding.next));
    next.push("Check it all with `assize doctor`.".into());
    let result = json!({
        "changed": changed, "server": server, "workspace": health.workspace,
        "uncovered": uncovered, "next": next, "confines": unconfined.is_none(), "self_test": trials,
    });
    console.result(&merged(described(&plans), result), || {
        ["Next:".into()].into_iter().chain(render::indent(&next)).collect()
    })
}

/// Prints part of the result now, since questions may follow it.
fn show(console: &Console, lines: Vec<String>) -> Result {
    if console.json { Ok(()) } else { console.result(&(), || lines) }
}

/// The hooks are in place by now, so a person who leaves this question still has them.
fn offer_enrolment(console: &Console, runner: &mut Runner) -> Result {
    if runner.kernel().operators()?.is_empty() {
        let offer = "What would destroy something waits for an operator. Become one now.";
        console.tell(&["".into(), offer.into()]);
        if let Err(error) = operators::enrol(console, runner.kernel_mut(), None, None) {
            console.tell(&[error.to_string()]);
        }
    }
    Ok(())
}

/// Whether the person agreed to the edit, and it was made.
fn offer_profile_edit(console: &Console, edit: &ProfileEdit) -> bool {
    let titles = Vec::from_iter(edit.lines.iter().map(|(host, _)| host.title)).join(" and ");
    console
        .tell(&["".into(), format!("To confine the commands of {titles}, your shell must run:")]);
    console.tell(&render::indent(edit.lines.iter().map(|(_, line)| line)));
    console.confirm(&format!("Add that to {}?", edit.file.display())).unwrap_or(false)
        && edit.save().inspect_err(|error| console.tell(&[error.to_string()])).is_ok()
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
        let lines = changed.iter().map(|path| match path.exists() {
            true => format!("Took Assize out of {}", path.display()),
            false => format!("Removed {}", path.display()),
        });
        let mut lines =
            render::list(lines, "There was nothing to take out. `assize doctor` says what is on.");
        for plan in &plans {
            lines.extend(coverage(plan));
            lines.extend(plan.launcher.is_none().then(|| unguarded(&plan.layout, here)));
            lines.extend(plan.remarks.iter().cloned());
        }
        let is_last = !changed.is_empty() && plans.iter().all(|it| it.launcher.is_none());
        let store = assize_kernel::Machine::of_this_process().ok().map(|it| it.store);
        lines.extend(
            store.filter(|it| is_last && it.exists()).map(|store| {
                format!("Your ledger, keys and snapshots stay in {}.", store.display())
            }),
        );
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
