//! `doctor` never says that the guard is on when it is off.

use assize_record::Hash;
use serde_json::json;

use super::{
    CLAUDE, CODEX_CONFIG, HOSTS, change, finding, install_in_project, needs_mending, settings,
};
use crate::project::{Project, Ran};

#[test]
fn finds_hooks_that_do_not_protect_and_install_mends_them() {
    let project = Project::new();
    project.assize(&["install", "claude"]).passed();
    let sound = settings(&project, CLAUDE);
    for (place, value, words) in [
        ("/hooks/PreToolUse/0/hooks/0/onFailure", json!("continue"), "fail open"),
        ("/hooks/PreToolUse/0/hooks/0/command", json!("assize hook claude"), "PATH"),
        ("/hooks/PostToolUse", json!([]), "no hook for PostToolUse"),
    ] {
        change(&project, CLAUDE, |settings| *settings.pointer_mut(place).unwrap() = value);
        needs_mending(&project, "claude", words);
        project.assize(&["install", "claude"]).passed();
        assert_eq!(settings(&project, CLAUDE), sound);
    }
    change(&project, CLAUDE, |settings| {
        settings["hooks"]["PreToolUse"][0]["matcher"] = "Edit".into()
    });
    needs_mending(&project, "claude", "some tools");
    project.shell("ASSIZE_HOME=~/other assize install claude");
    needs_mending(&project, "claude", "another ASSIZE_HOME");
    project.assize(&["doctor"]).says("export ASSIZE_HOME=");
}

#[test]
fn finds_a_stop_and_a_store_that_will_not_last() {
    let project = Project::new();
    project.assize(&["stop"]).passed();
    needs_mending(&project, "stop", "assize resume");
    assert!(finding(&project, "snapshot").starts_with("ok"));
    let mut doctor = project.command("assize");
    doctor.arg("doctor").env("TMPDIR", project.store.parent().unwrap());
    assert_eq!(Ran::from(doctor.output().unwrap()).says("temp folder").status, 1);
    project.shell("rm -r ../store && touch ../store");
    needs_mending(&project, "store", "cannot work");
}

#[test]
fn each_event_is_checked() {
    let project = Project::new();
    for (host, file, _) in HOSTS {
        project.assize(&["install", host]).passed();
        let sound = settings(&project, file);
        for event in sound["hooks"].as_object().unwrap().keys() {
            change(&project, file, |settings| settings["hooks"][event] = json!([]));
            needs_mending(&project, host, &format!("no hook for {event}."));
            project.write(file, sound.to_string());
        }
    }
}

#[test]
fn finds_hooks_that_are_switched_off() {
    let project = Project::new();
    for host in ["claude", "codex", "gemini"] {
        project.assize(&["install", host]).passed();
    }
    let distrust = json!({ project.root.to_str().unwrap(): "DO_NOT_TRUST" }).to_string();
    for (host, file, saved, words) in [
        (
            "claude",
            ".claude/settings.local.json",
            r#"{"disableAllHooks": true}"#,
            "disableAllHooks",
        ),
        ("claude", ".claude/settings.json", r#"{"env": {"CLAUDE_CODE_SIMPLE": "1"}}"#, "SIMPLE"),
        (
            "claude",
            "../home/.claude/remote-settings.json",
            r#"{"allowManagedHooksOnly": true}"#,
            "Managed",
        ),
        (
            "gemini",
            ".gemini/settings.json",
            r#"{"hooksConfig": {"disabled": ["assize"]}}"#,
            "disabled",
        ),
        ("gemini", ".gemini/settings.json", r#"{"hooksConfig": {"enabled": false}}"#, "enabled"),
        ("gemini", "../home/.gemini/trustedFolders.json", &distrust, "distrust"),
        ("codex", ".codex/config.toml", "features.hooks = false", "features.hooks"),
        ("codex", ".codex/config.toml", "[features]\ncodex_hooks = false", "codex_hooks"),
    ] {
        project.write(file, saved);
        needs_mending(&project, host, words);
        project.assize(&["install", host]).passed().says("The hooks are off");
        std::fs::remove_file(project.root.join(file)).unwrap();
        assert!(!finding(&project, host).contains("The hooks are off"));
    }
    project.shell("CLAUDE_CODE_SAFE_MODE=true assize doctor | grep 'MEND.*SAFE_MODE'");
}

/// Trusts every hook in `file`, as Codex does. `tests/hosts` has the real one do it.
fn trust(project: &Project, file: &str) {
    let path = project.root.join(file).canonicalize().unwrap();
    let mut config = std::fs::read_to_string(project.root.join(CODEX_CONFIG)).unwrap_or_default();
    for (event, groups) in settings(project, file)["hooks"].as_object().unwrap() {
        let event: String = event.chars().fold(String::new(), |name, letter| {
            let gap = if letter.is_uppercase() && !name.is_empty() { "_" } else { "" };
            format!("{name}{gap}{}", letter.to_lowercase())
        });
        for (place, group) in groups.as_array().unwrap().iter().enumerate() {
            let mut identity = json!({ "event_name": event, "hooks": group["hooks"] });
            identity["hooks"][0]["async"] = false.into();
            identity.sort_all_objects();
            let (path, hash) = (path.display(), Hash::of(identity.to_string()));
            config += &format!(
                "[hooks.state.'{path}:{event}:{place}:0']\ntrusted_hash = 'sha256:{hash}'\n"
            );
        }
    }
    project.write(CODEX_CONFIG, config);
}

#[test]
fn codex_must_trust_the_hooks_as_they_are_now() {
    let project = Project::new();
    project.assize(&["install", "codex"]).passed().says("/hooks");
    needs_mending(&project, "codex", "/hooks");
    trust(&project, HOSTS[1].1);
    assert!(finding(&project, "codex").starts_with("ok"));
    let trusted = project.read(CODEX_CONFIG);
    for (old, new) in [("sha256:", "sha256:0"), ("trusted_hash", "enabled = false\ntrusted_hash")] {
        project.write(CODEX_CONFIG, trusted.replacen(old, new, 1));
        needs_mending(&project, "codex", "skips the PreToolUse hook");
    }
    // Trust in one store is none in another.
    project.write(CODEX_CONFIG, trusted);
    project.shell(
        "export ASSIZE_HOME=~/other; assize install codex; assize doctor | grep 'Codex skips'",
    );
}

#[test]
fn trust_follows_hooks_that_move() {
    let project = Project::new();
    install_in_project(&project, "codex");
    trust(&project, ".codex/hooks.json");
    project.assize(&["install", "codex", "--project"]).passed();
    assert!(finding(&project, "codex").starts_with("ok"));
    project.assize(&["install", "codex"]).passed();
    assert!(finding(&project, "codex").starts_with("ok"));

    let theirs = json!({ "hooks": [{ "type": "command", "command": "lint", "timeout": 5 }] });
    change(&project, HOSTS[1].1, |it| it["hooks"]["Stop"].as_array_mut().unwrap().push(theirs));
    project.write(CODEX_CONFIG, "");
    trust(&project, HOSTS[1].1);
    let trusted = project.read(CODEX_CONFIG);
    let hash = trusted.lines().skip_while(|line| !line.contains(":stop:1:0")).nth(1).unwrap();
    project.assize(&["install", "codex", "--project", "--remove"]).passed();
    project.assize(&["install", "codex", "--remove"]).passed();
    let config = project.read(CODEX_CONFIG);
    assert!(config.contains(":stop:0:0") && config.contains(hash), "{config}");
    assert_eq!(config.matches("trusted_hash").count(), 1, "{config}");
}

#[test]
fn hooks_in_a_projects_own_files_need_mending() {
    let project = Project::new();
    for (host, ..) in HOSTS {
        install_in_project(&project, host);
        needs_mending(&project, host, "subfolder");
        assert!(!finding(&project, host).contains("ok "));
    }
}

#[test]
fn a_project_install_is_on_in_that_project_alone() {
    let project = Project::new();
    project.assize(&["install", "claude", "--project"]).passed();
    project.shell("git worktree add -q ../linked && git init -q ../other");
    for (folder, words) in [
        ("src", "for this project"),
        ("../linked", "for this project"),
        ("../other", "No agent's host is guarded"),
    ] {
        project.assize(&["-C", folder, "doctor"]).says(words);
    }
    assert!(project.has("../home/.claude/assize-projects.json"));
    project.write("../home/.claude/assize-projects.json", "[");
    needs_mending(&project, "claude", "its list");
}

#[test]
fn finds_a_repository_that_cannot_be_read() {
    let project = Project::new();
    assert_eq!(finding(&project, "repository"), "");
    project.shell("rm -rf .git/objects/??");
    needs_mending(&project, "repository", "only copies");
}
