//! Whether a host that starts here will really call the hook.

use std::path::Path;

use assize_runner::SERVER_VARIABLE;
use serde::Serialize;
use serde_json::Value;

use crate::entry::{Handler, Launcher, Scope, ours};
use crate::event::Moment;
use crate::host::{Host, Layout, Off, Problem};
use crate::hosts::HOSTS;
use crate::plan::{repository_warning, server_entry};
use crate::projects::{self, Here, covers, surroundings};
use crate::system::{Result, can_run, is_same};
use crate::{confine, plugin, program};

/// One thing that was checked.
#[derive(Serialize)]
pub struct Finding {
    /// A host's name, or what else was checked.
    pub check: &'static str,
    /// Whether it is in order.
    pub state: State,
    /// What was found.
    pub fact: String,
    /// What to do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

/// How a check came out.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// It is in order.
    Ok,
    /// A gap that the user may have chosen.
    Note,
    /// It needs mending.
    Mend,
}

impl Finding {
    /// Something that is in order.
    pub fn ok(check: &'static str, fact: impl Into<String>) -> Self {
        Self { check, state: State::Ok, fact: fact.into(), next: None }
    }

    /// Something that needs mending, and how.
    pub fn mend(check: &'static str, fact: impl Into<String>, next: impl Into<String>) -> Self {
        Self { check, state: State::Mend, fact: fact.into(), next: Some(next.into()) }
    }

    /// The same, as a gap that the user may have chosen.
    pub fn noted(self) -> Self {
        Self { state: State::Note, ..self }
    }
}

/// The findings for all hosts. `store` is the one that this process uses, if it can be opened.
pub fn examine(here: &Here, store: Option<&Path>) -> Result<Vec<Finding>> {
    let (mut findings, mut unguarded) = (Vec::new(), Vec::new());
    for host in HOSTS {
        let user = Layout::of_user(host)?;
        let found = or_unreadable(host.name, |findings| {
            of_user(&user, here, store, findings)?;
            of_project(&user, here, findings)
        });
        unguarded.extend((found.is_empty() && user.is_in_use(here)).then(|| {
            let next = format!("If you use it, run `assize install {}`.", host.name);
            Finding::mend(host.name, "It is not guarded here.", next).noted()
        }));
        findings.extend(found);
    }
    if findings.is_empty() {
        let next = "Run `assize install`, with `--project` for this repository alone.";
        return Ok(vec![Finding::mend("hooks", "No agent's host is guarded here.", next)]);
    }
    Ok(findings.into_iter().chain(unguarded).collect())
}

/// What `find` finds, or else that the settings cannot be read.
fn or_unreadable(
    name: &'static str,
    find: impl FnOnce(&mut Vec<Finding>) -> Result,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    let Err(error) = find(&mut findings) else { return findings };
    vec![Finding::mend(name, format!("Its settings cannot be read: {error}"), "Mend the file.")]
}

/// What the user's hooks start, if they are meant for this folder.
pub(crate) fn launcher_here(user: &Layout, here: &Here) -> Option<Launcher> {
    user.our_hooks().ok()?.into_iter().next()?.launcher.filter(|it| match &it.scope {
        Scope::Projects(list) => {
            projects::read(Path::new(list)).ok().is_none_or(|listed| covers(&listed, &here.cwd))
        }
        Scope::User | Scope::Unmarked => true,
    })
}

/// Whether `host` starts its commands in `cwd` through our shell, and leaves that its verdicts.
pub(crate) fn takes_our_shell(host: &'static Host, cwd: &Path) -> Result<bool> {
    let (user, here) = (&Layout::of_user(host)?, &Here::find(cwd)?);
    let Some(launcher) = launcher_here(user, here) else { return Ok(false) };
    Ok(confine::bypassed(user, here, &launcher, "")?.is_none()
        && confine::own_sandbox(user, here)?.is_none())
}

/// What is confined of a host's commands, if it is guarded here. `sandbox` says why this machine
/// cannot confine them, if it cannot.
pub fn confinement(user: &Layout, here: &Here, sandbox: Option<&str>) -> Result<Option<Finding>> {
    let Some(launcher) = launcher_here(user, here) else { return Ok(None) };
    let (name, title) = (user.host.name, user.host.title);
    let project = if launcher.scope.is_limited() { " --project" } else { "" };
    let install = format!("assize install {name}{project}");
    let problem = match sandbox {
        Some(cause) => Some((
            format!("This machine cannot confine them: {cause}."),
            format!("Where it can, run `{install}`."),
        )),
        None => confine::bypassed(user, here, &launcher, &install)?,
    };
    if let Some((cause, next)) = problem {
        let fact = format!(
            "{title}'s commands are judged, but not confined: a script can change anything that you can.\n{cause}"
        );
        return Ok(Some(Finding::mend(name, fact, next).noted()));
    }
    let how = match assize_runner::TRACES {
        true => {
            "What their code changes is kept first, in the project or outside.\nWhat it would destroy outside waits for you."
        }
        false => {
            "Their code can change the project, temp folders and caches.\nAny other file must be named in the command."
        }
    };
    let fact = match confine::own_sandbox(user, here)? {
        Some(setting) => format!(
            "{title}'s own sandbox is on (see `{setting}`), so that confines its commands, and undo \
             covers the project.\nAny that leave it are confined by Assize."
        ),
        None => format!("{title}'s commands run confined. {how}"),
    };
    Ok(Some(Finding::ok(name, fact)))
}

/// What keeps the hooks that were just written from running, as far as settings show.
pub fn obstacle(user: &Layout, here: &Here) -> Option<String> {
    match user.our_hooks().and_then(|hooks| skipped(user, here, &hooks, false)) {
        Ok(fault) => fault.map(|(fact, next)| format!("{fact} {next}")),
        Err(error) => Some(format!("Mend {error}")),
    }
}

fn of_user(
    user: &Layout,
    here: &Here,
    store: Option<&Path>,
    findings: &mut Vec<Finding>,
) -> Result {
    let (name, path) = (user.host.name, user.hooks.display());
    let file = user.read(&user.hooks)?;
    let hooks = ours(&file.value()?, name);
    let Some(launcher) = hooks.first().and_then(|hook| hook.launcher.as_ref()) else {
        return Ok(());
    };
    let (mut command, mut place) = (format!("assize install {name}"), "every project".to_owned());
    if let Scope::Projects(list) = &launcher.scope {
        command += " --project";
        let listed = match projects::read(Path::new(list)) {
            Ok(listed) => listed,
            Err(error) => {
                let fact = format!("It judges every project, for want of its list: {error}");
                let next = format!(
                    "Run `assize install {name} --remove --all`, then `{command}` in each."
                );
                findings.push(Finding::mend(name, fact, next));
                return Ok(());
            }
        };
        if !covers(&listed, &here.cwd) {
            return Ok(());
        }
        let around = surroundings(&here.cwd);
        place = match listed.iter().any(|project| project.holds(&around)) {
            true => "this project, with its subfolders and worktrees".into(),
            false => "this folder, since it holds a project that you listed".into(),
        };
    }

    let again = |fact: String| (fact, format!("Run `{command}`."));
    let problem = if file.has_bad_mark() {
        Some(again(format!("It cannot read {path}, which starts with a byte order mark.")))
    } else if let Some(fact) = misregistered(user, &hooks, launcher) {
        Some(again(fact))
    } else if let Some(it) = plugin::file(user, Some(launcher))?.filter(|it| it.is_edited()) {
        Some(again(format!("The plugin {} is missing or out of date.", it.path.display())))
    } else if let Some(switch) = store.and_then(|store| switch_to_its_store(launcher, store)) {
        let fact = "use another ASSIZE_HOME, so their holds and their undo are not seen from here";
        let next = format!("Run `{switch}` to see them, or `{command}` to leave them behind.");
        Some((format!("The hooks in {path} {fact}."), next))
    } else {
        skipped(user, here, &hooks, true)?
    };
    let fine = format!("The hooks in {path} are on here, and fail closed.\nThey are for {place}.");
    findings.extend(summed_up(name, problem, fine, &user.hooks));
    findings.extend(lifetime(name, Path::new(&launcher.program), &command)?);
    findings.extend(mcp_entry(user, launcher, &command)?);
    Ok(())
}

/// Hooks in a project's own files guard only some of its folders, and git can take them away.
fn of_project(user: &Layout, here: &Here, findings: &mut Vec<Finding>) -> Result {
    let name = user.host.name;
    let hooks = user.our_hooks()?;
    let next = match hooks.first().and_then(|hook| hook.launcher.as_ref()) {
        Some(launcher) if launcher.scope.is_limited() => " --project` here",
        Some(_) => "` here",
        None => "` here, with `--project` for this repository alone",
    };
    let next = format!("Run `assize install {name}{next}.");
    for layout in user.in_projects(&here.folders) {
        if !layout.our_hooks()?.is_empty() {
            let fact = format!(
                "The hooks in {} lie in the project.\nA host that starts in a subfolder or a \
                 worktree can miss them, and git can take them away.",
                layout.hooks.display()
            );
            findings.push(Finding::mend(name, fact, &next));
        }
    }
    Ok(())
}

/// The finding on a file of `hooks`: its problem, or else that it is `fine`. Also any warning.
fn summed_up(
    name: &'static str,
    problem: Option<Problem>,
    fine: String,
    hooks: &Path,
) -> Vec<Finding> {
    let mend = |(fact, next): Problem| Finding::mend(name, fact, next);
    let warning = repository_warning(hooks).map(|warning| mend(warning).noted());
    [problem.map_or(Finding::ok(name, fine), mend)].into_iter().chain(warning).collect()
}

/// The first event whose hook is not as it should be.
fn misregistered(user: &Layout, hooks: &[Handler], launcher: &Launcher) -> Option<String> {
    let path = user.hooks.display();
    let faults = user.host.hooks.events.iter().filter_map(|&(event, moment)| {
        let fault = match Vec::from_iter(hooks.iter().filter(|it| it.event == event)).as_slice() {
            [] => return Some(format!("{path} has no hook for {event}.")),
            [hook] => fault_of(hook, launcher, user.host, moment)?,
            _ => "is there twice, so the second would hold what you have just approved".into(),
        };
        Some(format!("The {event} hook in {path} {fault}."))
    });
    faults.into_iter().next()
}

/// What is wrong with a hook, worded to follow "The EVENT hook in FILE".
fn fault_of(hook: &Handler, launcher: &Launcher, host: &Host, moment: Moment) -> Option<String> {
    let Launcher { program, server, .. } = hook.launcher.as_ref()?;
    Some(if !Path::new(program).is_absolute() {
        format!("finds {program} only if the host's PATH has it")
    } else if !can_run(Path::new(program)) {
        format!("runs {program}, which is missing, so every call is blocked")
    } else if hook.narrowed {
        "is for some tools only".into()
    } else if hook.value != host.handler(launcher, &hook.event, moment) {
        "is not as `assize install` writes it, and may fail open".into()
    } else if *server != std::env::var(SERVER_VARIABLE).ok() {
        match server {
            Some(server) => format!(
                "asks {server}, and this shell does not; to keep it so, set {SERVER_VARIABLE} first"
            ),
            None => format!("does not name the server in {SERVER_VARIABLE}, and may judge alone"),
        }
    } else {
        let is_assize = is_this_binary(Path::new(program))
            || moment != Moment::Before
            || program::version(Path::new(program)).is_some_and(|line| line.starts_with("assize "));
        return (!is_assize).then(|| format!("runs {program}, which does not answer as Assize"));
    })
}

fn is_this_binary(program: &Path) -> bool {
    std::env::current_exe().is_ok_and(|running| is_same(program, &running))
}

/// The shell command that selects the launcher's store, if that is not this `store`.
fn switch_to_its_store(launcher: &Launcher, store: &Path) -> Option<String> {
    let theirs = launcher.store.as_deref();
    let here = Launcher::current(store).ok().and_then(|here| here.store);
    let is_other = theirs != here.as_deref() && theirs.map(Path::new) != Some(store);
    let export = |home| format!("export ASSIZE_HOME={}", assize_record::text::quote(home));
    is_other.then(|| theirs.map_or("unset ASSIZE_HOME".into(), export))
}

/// Whether the hooks' program is this one, under a name that outlasts an upgrade.
fn lifetime(name: &'static str, recorded: &Path, command: &str) -> Result<Option<Finding>> {
    let (stable, shown) = (program::stable()?, recorded.display());
    let has_no_link = |path: &Path| path.canonicalize().is_ok_and(|target| target == path);
    let is_target = has_no_link(recorded) && !has_no_link(&stable);
    let is_passing = program::is_of_one_version(recorded);
    let doomed = format!("The hooks run {shown}. If an upgrade removes it, every call is blocked.");
    Ok(if !can_run(recorded) {
        None
    } else if recorded != stable && (is_passing || is_target) {
        let next = format!("Run `{command}`, which records {}.", stable.display());
        Some(Finding::mend(name, doomed, next))
    } else if is_passing {
        Some(Finding::mend(name, doomed, format!("Run `{command}` after each upgrade.")).noted())
    } else if recorded != stable && !is_this_binary(recorded) {
        let fact = format!("The hooks run {shown}, and this is another copy of Assize.");
        Some(Finding::mend(name, fact, format!("To use this one, run `{command}`.")).noted())
    } else {
        None
    })
}

/// An entry is up to date if `install` would leave it as it is.
fn mcp_entry(user: &Layout, launcher: &Launcher, command: &str) -> Result<Option<Finding>> {
    let mut file = user.read(&user.servers)?;
    let was_there = server_entry(&file)?.is_some();
    (user.host.setup.edit_server)(&mut file, Some(launcher))?;
    let path = user.servers.display();
    let finding = |fact| Finding::mend(user.host.name, fact, format!("Run `{command}`."));
    Ok(file.is_edited().then(|| match was_there {
        true => finding(format!(
            "The MCP entry in {path} is out of date: its program, its timeout or its variables."
        )),
        false => finding(format!("{path} does not offer Assize's MCP tools.")).noted(),
    }))
}

/// Why the host skips the user's `hooks` here, if it does. With `ask`, its own program is asked too.
fn skipped(user: &Layout, here: &Here, hooks: &[Handler], ask: bool) -> Result<Option<Problem>> {
    let switches = &user.host.switches;
    for (name, off) in switches.variables {
        if std::env::var(name).is_ok_and(|value| off.fits(&value.into())) {
            let fact = format!("The hooks are off, by the variable {name}.");
            return Ok(Some((fact, "Unset it.".into())));
        }
    }
    let projects = user.in_projects(&here.folders);
    let own = [user].into_iter().chain(&projects).map(|it| ((switches.file)(it), &[][..]));
    let managed =
        (switches.managed)(user).into_iter().map(|path| (path, switches.managed_settings));
    for (path, more) in own.chain(managed) {
        let settings = user.read(&path)?.value()?;
        for (name, off) in switches.settings.iter().chain(more) {
            if values(&settings, name).into_iter().any(|value| off.fits(value)) {
                return Ok(Some(off_by(name, &path)));
            }
        }
    }
    (switches.other)(user, here, hooks, ask)
}

fn off_by(setting: &str, file: &Path) -> Problem {
    let fact = format!("The hooks are off, by `{setting}` in {}.", file.display());
    (fact, "Remove that setting.".into())
}

impl Off {
    fn fits(self, value: &Value) -> bool {
        let text = value.as_str().map_or_else(|| value.to_string(), |it| it.trim().to_lowercase());
        match self {
            Self::Is(flag) => text == flag.to_string(),
            Self::Names(word) => {
                text == "true" || value.as_array().is_some_and(|all| all.contains(&word.into()))
            }
            Self::Set => ["1", "true", "yes", "on"].contains(&text.as_str()),
        }
    }
}

fn values<'a>(settings: &'a Value, name: &str) -> Vec<&'a Value> {
    name.split('.').fold(vec![settings], |found, part| {
        let fields = found.into_iter().filter_map(Value::as_object).flatten();
        fields.filter(|(key, _)| part == "*" || *key == part).map(|(_, value)| value).collect()
    })
}
