//! Whether a host that starts here will really call the hook.

use std::path::Path;

use assize_kernel::relay::SERVER_VARIABLE;
use serde_json::Value;

use super::doctor::Finding;
use super::entry::{Handler, Launcher, Scope, ours};
use super::file::SettingsFile;
use super::layout::{Layout, is_same, repository_warning};
use super::projects::{self, covers, surroundings};
use super::{Here, ask, program, server, switches, trust};
use crate::cli::Result;
use crate::hook::{Host, Moment};

const TRUST: &str = "Start Codex, and trust the hooks in /hooks.";

/// What is wrong, and the next step.
type Fault = (String, String);

/// The findings for one host. None if no hook of ours is meant for this folder.
pub fn examine(user: &Layout, here: &Here, store: Option<&Path>) -> Vec<Finding> {
    let mut findings = Vec::new();
    let name = user.host.name();
    let examined = of_user(user, here, store, &mut findings)
        .and_then(|()| of_project(user, here, &mut findings));
    if let Err(error) = examined {
        let fact = format!("Its settings cannot be read: {error}");
        findings = vec![Finding::mend(name, fact, "Mend the file.")];
    }
    findings
}

/// What the user's hooks start, if they are meant for this folder.
pub fn launcher_here(user: &Layout, here: &Here) -> Option<Launcher> {
    let settings = SettingsFile::read(&user.hooks, user.dialect()).ok()?.value().ok()?;
    ours(&settings, user.host).into_iter().next()?.launcher.filter(|it| match &it.scope {
        Scope::Projects(list) => {
            projects::read(Path::new(list)).ok().is_none_or(|listed| covers(&listed, &here.cwd))
        }
        Scope::User | Scope::Unmarked => true,
    })
}

/// What keeps the hooks that were just written from running, as far as settings show.
pub fn obstacle(user: &Layout, here: &Here) -> Option<String> {
    let find = || -> Result<_> {
        let hooks = ours(&SettingsFile::read(&user.hooks, user.dialect())?.value()?, user.host);
        Ok(switches::find(user, here)?.or(untrusted(user, &hooks, None)?))
    };
    match find() {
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
    let (name, path) = (user.host.name(), user.hooks.display());
    let file = SettingsFile::read(&user.hooks, user.dialect())?;
    let hooks = ours(&file.value()?, user.host);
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
    let mut fault = if file.has_bad_mark() {
        Some(again(format!("It cannot read {path}, which starts with a byte order mark.")))
    } else if let Some(fact) = misregistered(user, &hooks, launcher) {
        Some(again(fact))
    } else if let Some(switch) = store.and_then(|store| switch_to_its_store(launcher, store)) {
        let fact = "use another ASSIZE_HOME, so their holds and their undo are not seen from here";
        let next = format!("Run `{switch}` to see them, or `{command}` to leave them behind.");
        Some((format!("The hooks in {path} {fact}."), next))
    } else {
        switches::find(user, here)?
    };
    if fault.is_none() {
        fault = skipped_by_host(user, here, &hooks)?;
    }
    findings.push(match fault {
        Some((fact, next)) => Finding::mend(name, fact, next),
        None => Finding::ok(
            name,
            format!("The hooks in {path} are on here, and fail closed.\nThey are for {place}."),
        ),
    });
    let warning = repository_warning(&user.hooks);
    findings.extend(warning.map(|(fact, next)| Finding::mend(name, fact, next).noted()));
    findings.extend(lifetime(name, Path::new(&launcher.program), &command)?);
    findings.extend(mcp_entry(user, launcher, &command)?);
    Ok(())
}

/// Hooks in a project's own files guard only some of its folders, and git can take them away.
fn of_project(user: &Layout, here: &Here, findings: &mut Vec<Finding>) -> Result {
    let name = user.host.name();
    let hooks = ours(&SettingsFile::read(&user.hooks, user.dialect())?.value()?, user.host);
    let next = match hooks.first().and_then(|hook| hook.launcher.as_ref()) {
        Some(launcher) if launcher.scope.is_limited() => " --project` here",
        Some(_) => "` here",
        None => "` here, with `--project` for this repository alone",
    };
    let next = format!("Run `assize install {name}{next}.");
    for layout in user.in_projects(&here.folders) {
        let settings = SettingsFile::read(&layout.hooks, layout.dialect())?.value()?;
        if !ours(&settings, user.host).is_empty() {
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

/// The first event whose hook is not as it should be.
fn misregistered(user: &Layout, hooks: &[Handler], launcher: &Launcher) -> Option<String> {
    let path = user.hooks.display();
    let faults = user.host.events().iter().filter_map(|&(event, moment)| {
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
fn fault_of(hook: &Handler, launcher: &Launcher, host: Host, moment: Moment) -> Option<String> {
    let Launcher { program, server, .. } = hook.launcher.as_ref()?;
    Some(if !Path::new(program).is_absolute() {
        format!("finds {program} only if the host's PATH has it")
    } else if !program::can_run(Path::new(program)) {
        format!("runs {program}, which is missing, so every call is blocked")
    } else if hook.narrowed {
        "is for some tools only".into()
    } else if hook.value != launcher.handler(host, &hook.event, moment) {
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
            || ask::version(Path::new(program)).is_some_and(|line| line.starts_with("assize "));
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

/// Why the host itself says that it skips the hooks.
fn skipped_by_host(user: &Layout, here: &Here, hooks: &[Handler]) -> Result<Option<Fault>> {
    match user.host {
        Host::Claude => Ok(ask::claude_fault(&user.hooks).map(|fault| {
            let path = user.hooks.display();
            let fact = format!("Claude Code may skip all of {path}, for this fault:\n{fault}");
            (fact, "Mend that setting.".into())
        })),
        Host::Codex => untrusted(user, hooks, ask::codex_hooks(&here.cwd).as_ref()),
        Host::Gemini | Host::Cursor => Ok(None),
    }
}

/// The first hook that Codex skips: by its own `account` if there is one, or else by its settings.
fn untrusted(user: &Layout, hooks: &[Handler], account: Option<&Value>) -> Result<Option<Fault>> {
    if user.host != Host::Codex {
        return Ok(None);
    }
    let config = SettingsFile::read(&user.servers, user.dialect())?.toml()?;
    let list = |name| account.and_then(|it| it.get(name)?.as_array()).into_iter().flatten();
    for hook in hooks {
        let key = Value::from(trust::key(&user.hooks, hook));
        let runs = match list("hooks").find(|listed| listed.get("key") == Some(&key)) {
            Some(listed) => {
                listed.get("enabled") == Some(&true.into())
                    && listed.get("trustStatus") == Some(&"trusted".into())
            }
            None if account.is_some() => {
                let causes = list("warnings").chain(list("errors"));
                let causes = causes.filter_map(|it| it.get("message").unwrap_or(it).as_str());
                let fact = format!("Codex does not load the {} hook.", hook.event);
                let fact = causes.fold(fact, |fact, cause| format!("{fact}\n{cause}"));
                return Ok(Some((fact, "Start Codex, and see why in /hooks.".into())));
            }
            None => trust::is_trusted(&config, &user.hooks, hook),
        };
        if !runs {
            let why = "which is off, untrusted, or changed since you trusted it";
            return Ok(Some((
                format!("Codex skips the {} hook, {why}.", hook.event),
                TRUST.into(),
            )));
        }
    }
    Ok(None)
}

/// Whether the hooks' program is this one, under a name that outlasts an upgrade.
fn lifetime(name: &'static str, recorded: &Path, command: &str) -> Result<Option<Finding>> {
    let (stable, shown) = (program::stable()?, recorded.display());
    let has_no_link = |path: &Path| path.canonicalize().is_ok_and(|target| target == path);
    let is_target = has_no_link(recorded) && !has_no_link(&stable);
    let is_passing = program::is_of_one_version(recorded);
    let doomed = format!("The hooks run {shown}. If an upgrade removes it, every call is blocked.");
    Ok(if !program::can_run(recorded) {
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
    let mut file = SettingsFile::read(&user.servers, user.dialect())?;
    let was_there = server::find(&file)?.is_some();
    server::edit(&mut file, user.host, Some(launcher))?;
    let path = user.servers.display();
    let finding = |fact| Finding::mend(user.host.name(), fact, format!("Run `{command}`."));
    Ok(file.is_edited().then(|| match was_there {
        true => finding(format!(
            "The MCP entry in {path} is out of date: its program, its timeout or its variables."
        )),
        false => finding(format!("{path} does not offer Assize's MCP tools.")).noted(),
    }))
}
