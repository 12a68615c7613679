//! What `install` does for all hosts at once, and for those with a plugin or no setting for the shell.

use super::{finding, needs_mending};
use crate::project::{PASSPHRASE, Project, Ran};
use crate::terminal::converse;

const ALL: &str = "claude codex gemini cursor copilot opencode pi qwen";

/// A project whose user has these programs, and none of their settings.
fn with_hosts(programs: &str) -> Project {
    let project = Project::new();
    project.shell(&format!(
        "mkdir -p ~/.local/bin && cd ~/.local/bin && for it in {programs}; do ln -s $(type -P true) $it; done"
    ));
    project
}

fn home(project: &Project) -> String {
    project.shell("cd && find . | sort && find . -type f -exec cksum {} + | sort")
}

#[test]
fn a_bare_install_finds_each_host_and_removal_leaves_no_trace() {
    let project = with_hosts(ALL);
    project.write("../home/.pi/agent/settings.json", "{\n  \"theme\": \"dark\"\n}\n");
    let untouched = home(&project);
    for scope in ["--user", "--project"] {
        let installed = project.json(&["install", scope]);
        let hosts = installed["hosts"].as_array().unwrap().iter();
        assert_eq!(Vec::from_iter(hosts.map(|it| it["host"].as_str().unwrap())).join(" "), ALL);
        assert_eq!(project.json(&["install", scope])["changed"], serde_json::json!([]));
        project.assize(&["install", "--remove"]).passed();
        assert_eq!(home(&project), untouched);
    }
}

#[test]
fn an_agent_cannot_change_what_guards_it() {
    let project = with_hosts("copilot opencode pi qwen");
    let changed = project.json(&["install"])["changed"].take();
    let mut files = Vec::from_iter(changed.as_array().unwrap().iter().map(crate::project::text));
    files.extend(
        [".opencode/plugins/a.js", ".pi/settings.json", ".github/hooks/a.json"].map(Into::into),
    );
    for file in files {
        let verdict = project.assize(&["check", &format!("echo 1 > {file}")]);
        verdict.refused("HOLD").says(if file.ends_with("bin/bash") {
            "bin/bash"
        } else {
            "settings"
        });
    }
    project.write(".github/workflows/test.yml", "on: push\n");
    project.shell("git add . && git commit -qm workflow");
    assert_eq!(project.verdict("rm -r .github"), "SEAL");
}

#[test]
fn doctor_finds_a_plugin_that_would_not_guard() {
    let project = Project::new();
    for (host, plugin) in [
        ("opencode", ".config/opencode/plugins/assize.js"),
        ("pi", ".pi/agent/extensions/assize.js"),
    ] {
        project.assize(&["install", host]).passed().says("commands run confined");
        assert!(finding(&project, host).starts_with("ok"));
        project.shell(&format!("rm ~/{plugin}"));
        needs_mending(&project, host, "missing or out of date");

        project.write(&format!("../home/{plugin}"), "// Mine.\n");
        project.assize(&["install", host]).refused("not Assize's plugin");
        project.assize(&["install", host, "--remove"]).passed();
        assert_eq!(project.read(&format!("../home/{plugin}")), "// Mine.\n");
    }
}

#[test]
fn the_bash_that_two_hosts_share_goes_with_the_last() {
    let project = Project::new();
    project.shell("assize install gemini && assize install qwen && assize install gemini --remove");
    assert!(finding(&project, "qwen").contains("commands run confined"));
    project.assize(&["install", "qwen", "--remove"]).passed();
    assert!(!project.has("../home/.local/bin/bash"));
}

#[test]
fn copilots_file_loses_the_entries_that_it_once_shared_with_claude_code() {
    let (project, file) = (Project::new(), "../home/.copilot/hooks/assize.json");
    project.assize(&["install", "copilot"]).passed();
    let sound = project.read(file);
    project.write(file, sound.replace("hook copilot", "hook claude"));
    needs_mending(&project, "copilot", "assize install copilot");
    project.assize(&["install", "copilot"]).passed();
    assert!(!project.read(file).contains("hook claude"));
}

fn install_at_terminal(project: &Project, answers: &[&str]) -> Ran {
    converse(project.command("assize").arg("install").env("SHELL", "/bin/zsh"), answers).passed()
}

#[test]
fn a_person_is_led_through_it_all_and_sees_it_work() {
    let (project, profile) = (with_hosts("copilot"), "../home/.zshrc");
    project.write(profile, "alias l=ls\n");
    let (untouched, tree) = (home(&project), project.tree());
    let first = install_at_terminal(&project, &["ada", PASSPHRASE, PASSPHRASE, "n"]);
    let first = first.says("assize_rc_").says("was held").says("brought orders.csv back");
    assert!(!first.says("from a shell that has run").stdout.contains("MEND"));
    assert_eq!(project.read(profile), "alias l=ls\n");

    install_at_terminal(&project, &["y"]).says("Open a new terminal");
    install_at_terminal(&project, &["y"]);
    assert_eq!(project.read(profile).lines().count(), 2);
    project.shell(". ~/.zshrc; assize doctor | grep \"Copilot CLI's commands run confined\"");

    // The accidents were played elsewhere.
    assert_eq!(project.json(&["holds"])["holds"], serde_json::json!([]));
    assert!(project.shell(". ~/.zshrc; assize install --remove").contains("in a new terminal"));
    assert_eq!((home(&project), project.tree()), (untouched, tree));
}

#[test]
fn the_self_test_passes_and_can_fail() {
    let project = Project::new();
    let found = finding(&project, "self-test");
    assert_eq!(found.lines().filter(|line| line.starts_with("ok")).count(), 4, "{found}");

    // With this `awk` no accident happens, so nothing is shown to work.
    project.shell("mkdir -p ~/.local/bin && ln -s $(type -P true) ~/.local/bin/awk");
    ["confine", "snapshot", "undo"].iter().for_each(|it| needs_mending(&project, "self-test", it));
}

#[test]
fn no_hook_is_given_a_binary_in_a_cache() {
    let project = Project::new();
    project.shell("mkdir -p ~/.npm/_npx/1 && cp \"$(command -v assize)\" ~/.npm/_npx/1");
    let mut install = project.command(project.home.join(".npm/_npx/1/assize").to_str().unwrap());
    install.args(["install", "claude"]);
    Ran::from(install.output().unwrap()).refused("npm install --global");
    assert!(!project.has("../home/.claude"));
}
