//! `install`, its `--remove`, and `doctor`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::project::{PASSPHRASE, Project, Ran, text};

/// Each host, its file of hooks, and where the hook before a call stands in it.
const HOSTS: [(&str, &str, &str); 4] = [
    ("claude", ".claude/settings.json", "/hooks/PreToolUse/0/hooks/0"),
    ("codex", ".codex/hooks.json", "/hooks/PreToolUse/0/hooks/0"),
    ("gemini", ".gemini/settings.json", "/hooks/BeforeTool/0/hooks/0"),
    ("cursor", ".cursor/hooks.json", "/hooks/preToolUse/0"),
];

const CLAUDE: &str = ".claude/settings.json";

fn settings(project: &Project, file: &str) -> Value {
    serde_json::from_str(&project.read(file)).unwrap()
}

fn change(project: &Project, file: &str, edit: impl FnOnce(&mut Value)) {
    let mut settings = settings(project, file);
    edit(&mut settings);
    project.write(file, settings.to_string());
}

/// What `doctor` says of one check, a line for each finding.
fn finding(project: &Project, check: &str) -> String {
    let report = project.json(&["doctor"]);
    let findings = report["findings"].as_array().unwrap().iter().filter(|it| it["check"] == check);
    findings.map(|it| format!("{} {} {}\n", text(&it["state"]), it["fact"], it["next"])).collect()
}

#[track_caller]
fn needs_mending(project: &Project, check: &str, words: &str) {
    let found = finding(project, check);
    assert!(found.lines().any(|it| it.starts_with("mend") && it.contains(words)), "{found}");
}

#[test]
fn installs_once_and_removes_without_a_trace() {
    for (host, file, before) in HOSTS {
        let project = Project::new();
        let untouched = project.tree();
        project.assize(&["install", host]).passed().says("assize operator add");
        let hook = settings(&project, file).pointer(before).unwrap().clone();
        let closed = hook["onFailure"] == "block" || hook["failClosed"] == true;
        assert_eq!(closed, host != "gemini", "{hook}");
        assert_eq!(hook["timeout"], if host == "gemini" { 30_000 } else { 30 });

        let installed = project.tree();
        assert_eq!(project.json(&["install", host])["changed"], json!([]));
        assert_eq!(project.tree(), installed);

        // The way out must not depend on the store.
        project.shell("rm -r ../store && touch ../store");
        project.assize(&["install", host, "--remove"]).passed().says("Took Assize out");
        project.assize(&["install", host, "--remove"]).passed().says("is not in");
        assert_eq!(project.tree(), untouched);
    }
}

#[test]
fn the_command_carries_its_store_and_blocks_without_its_binary() {
    let project = Project::new();
    let binary = project.home.join("it's $here/assize");
    project.shell(r#"mkdir ~/"it's \$here" && cp "$(command -v assize)" ~/it*/"#);
    let mut install = project.command(binary.to_str().unwrap());
    Ran::from(install.args(["install", "gemini"]).output().unwrap()).passed();
    let installed = settings(&project, ".gemini/settings.json");
    let server =
        json!({ "command": binary, "args": ["mcp"], "env": { "ASSIZE_HOME": project.store } });
    assert_eq!(installed["mcpServers"]["assize"], server);

    let fire = |event: &str| -> Ran {
        let input = json!({
            "hook_event_name": event, "session_id": "s1", "cwd": project.root,
            "tool_name": "run_shell_command", "tool_input": { "command": "ls" },
        });
        project.write("../event", input.to_string());
        let command = text(&installed["hooks"][event][0]["hooks"][0]["command"]);
        let mut shell = project.command("sh");
        shell
            .env_remove("ASSIZE_HOME")
            .stdin(fs::File::open(project.root.join("../event")).unwrap());
        shell.args(["-c", &command]).output().unwrap().into()
    };
    fire("BeforeTool").passed();
    project.assize(&["status"]).says("gemini");
    fs::remove_file(&binary).unwrap();
    assert_eq!(fire("BeforeTool").says("assize").status, 2);
    assert_eq!(fire("AfterAgent").status, 1);
    needs_mending(&project, "gemini", "missing");

    project.assize(&["install", "gemini"]).passed();
    assert!(!project.read(".gemini/settings.json").contains("$here"));
    assert!(finding(&project, "gemini").starts_with("ok"));
}

#[test]
fn keeps_all_that_is_the_users() {
    let theirs = "{\n\t\"z\": 1.50,\n\t\"hooks\": {\n\t\t\"PreToolUse\": [\n\t\t\t{ \"hooks\": [{ \"command\": \"lint hook claude\" }] }\n\t\t]\n\t},\n\t\"a\": \"é\"\n}\n";
    let toml = "# Mine.\nmodel = 'x'   # why\n\n[mcp_servers.db]\ncommand = \"db\"\n";
    for (host, file, saved) in [
        ("claude", CLAUDE, theirs.to_owned()),
        ("claude", CLAUDE, format!("\u{feff}{}", theirs.replace('\n', "\r\n"))),
        ("claude", ".mcp.json", r#"{"mcpServers":{"db":{"command":"db"}}}"#.into()),
        (
            "gemini",
            ".gemini/settings.json",
            "// Mine.\n{\n    /* why */\n    \"a\": 1 // so\n}\n".into(),
        ),
        ("gemini", ".gemini/settings.json", "{\n  // Soon.\n}\n".into()),
        ("codex", ".codex/config.toml", toml.into()),
        ("codex", ".codex/config.toml", toml.replace('\n', "\r\n")),
        ("codex", ".codex/config.toml", "mcp_servers = { db = { command = \"db\" } }\n".into()),
    ] {
        let project = Project::new();
        project.write(file, &saved);
        project.assize(&["install", host]).passed();
        let installed = project.read(file);
        assert!(installed.contains("assize"), "{installed}");
        assert!(
            !saved.contains('\r') || !installed.replace("\r\n", "").contains('\n'),
            "{installed:?}"
        );
        assert!(!saved.contains('\t') || !installed.contains("  "), "{installed}");
        project.assize(&["install", host, "--remove"]).passed();
        let squeezed = |text: &str| text.split_whitespace().collect::<String>();
        // A file on one line is spread over several to take an entry.
        match saved.trim_end().contains('\n') {
            true => assert_eq!(project.read(file), saved),
            false => assert_eq!(squeezed(&project.read(file)), squeezed(&saved)),
        }
    }
}

#[test]
fn takes_an_empty_file_and_drops_a_mark_that_the_host_cannot_read() {
    for saved in ["", " \r\n", "\u{feff}", "\u{feff}{}"] {
        let project = Project::new();
        project.write(".codex/hooks.json", saved);
        project.assize(&["install", "codex"]).passed().says("/hooks");
        assert!(settings(&project, ".codex/hooks.json")["hooks"].is_object());
    }
}

#[test]
fn a_broken_file_is_named_and_nothing_is_touched() {
    let project = Project::new();
    let broken: [(&str, &str, &[u8], &str); 9] = [
        ("claude", CLAUDE, b"{\n\"a\": 1,\n}", "line 2"),
        ("claude", CLAUDE, b"// no\n{}", "Comments"),
        ("claude", CLAUDE, b"[]", "no object"),
        ("claude", CLAUDE, br#"{"hooks": []}"#, "`hooks` is no object"),
        ("claude", CLAUDE, br#"{"hooks": {"Stop": {}}}"#, "`Stop` is no list"),
        ("claude", CLAUDE, br#"{"hooks": {}, "hooks": {}}"#, "twice"),
        ("claude", ".mcp.json", b"\xff\xfe{\0}\0", "UTF-8"),
        ("codex", ".codex/config.toml", b"model = ", "line 1"),
        ("codex", ".codex/config.toml", b"mcp_servers = 1", "no table"),
    ];
    for (host, file, saved, cause) in broken {
        project.write(file, saved);
        let untouched = project.tree();
        project.assize(&["install", host]).refused(cause).says(file);
        assert_eq!(project.tree(), untouched);
        fs::remove_file(project.root.join(file)).unwrap();
    }
}

#[test]
fn writes_through_links_and_keeps_modes() {
    let project = Project::new();
    let (real, link) = (project.home.join("dotfiles/claude.json"), project.home.join(CLAUDE));
    project.write("../home/dotfiles/claude.json", "{}\n");
    project.shell("mkdir ~/.claude && chmod 640 ~/dotfiles/claude.json");
    symlink("../dotfiles/claude.json", &link).unwrap();
    symlink("dotfiles/not-yet.json", project.home.join(".claude.json")).unwrap();
    project.assize(&["install", "claude", "--user"]).passed();
    assert!(fs::read_to_string(&real).unwrap().contains("PreToolUse") && link.is_symlink());
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert!(project.read("../home/dotfiles/not-yet.json").contains("mcpServers"));
    assert!(!project.has(".claude"));
    project.assize(&["install", "claude", "--user", "--remove"]).passed();
    assert_eq!(settings(&project, "../home/.claude/settings.json"), json!({}));
}

#[test]
fn finds_the_project_and_a_moved_home() {
    let project = Project::new();
    project.assize(&["-C", "src", "install", "cursor"]).passed();
    assert_eq!(settings(&project, ".cursor/hooks.json")["version"], 1);
    project.assize(&["-C", "../home", "install", "cursor"]).refused("--user");
    project.shell("CODEX_HOME=~/moved ASSIZE_HOME= assize install codex --user");
    assert!(!project.read("../home/moved/hooks.json").contains("ASSIZE_HOME"));
}

#[test]
fn enrols_the_first_operator_at_a_terminal() {
    let project = Project::new();
    needs_mending(&project, "operator", "assize operator add");
    needs_mending(&project, "hooks", "assize install");
    project.type_in(&["install", "claude"], &["ada", PASSPHRASE, PASSPHRASE]).passed();
    assert!(finding(&project, "operator").starts_with("ok \"ada"));
    assert!(finding(&project, "claude").starts_with("ok"));
    assert!(finding(&project, "codex").starts_with("note"));
}

#[test]
fn doctor_finds_hooks_that_do_not_protect_and_install_mends_them() {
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
fn doctor_finds_hooks_that_are_switched_off() {
    let project = Project::new();
    for host in ["claude", "codex", "gemini"] {
        project.assize(&["install", host]).passed();
    }
    project.write(".claude/settings.local.json", r#"{"disableAllHooks": true}"#);
    needs_mending(&project, "claude", "disableAllHooks");
    project.write("../home/.gemini/settings.json", r#"{"hooksConfig": {"disabled": ["assize"]}}"#);
    needs_mending(&project, "gemini", "hooksConfig.disabled");

    needs_mending(&project, "codex", "/hooks");
    let file = project.root.join(".codex/hooks.json");
    let trust = ["pre_tool_use", "post_tool_use", "user_prompt_submit", "stop", "session_end"].map(
        |event| format!("[hooks.state.'{}:{event}:0:0']\ntrusted_hash = 'x'\n", file.display()),
    );
    project.write("../home/.codex/config.toml", trust.concat());
    assert!(finding(&project, "codex").starts_with("ok"));
    project.assize(&["install", "codex", "--user"]).passed();
    needs_mending(&project, "codex", "twice");
    project.write(".codex/config.toml", "features.hooks = false");
    needs_mending(&project, "codex", "features.hooks");
}

#[test]
fn doctor_finds_a_stop_and_a_store_that_will_not_last() {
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
fn no_stash_takes_the_hooks_away_and_the_doctor_sees_them_in_a_commit() {
    let project = Project::new();
    project.assize(&["install", "claude"]).passed();
    project.assize(&["check", "git stash -u"]).refused("git stash push -u -- PATH");
    let stashes = ["git stash -a", "git stash", "git stash push -u -- src"];
    assert_eq!(stashes.map(|command| project.verdict(command)), ["HOLD", "SEAL", "SEAL"]);
    assert!(!project.assize(&["doctor"]).stdout.contains("They are committed"));
    project.shell("git add -A && git commit -qm All");
    project.assize(&["doctor"]).says("They are committed");
    project.write(CLAUDE, project.read(CLAUDE) + "\n");
    assert_eq!(stashes.map(|command| project.verdict(command)), ["HOLD", "HOLD", "SEAL"]);
}
