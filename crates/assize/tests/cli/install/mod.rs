//! `install`, its `--remove`, and `doctor`.

mod doctor;
mod elsewhere;
mod every_host;
mod program;
mod remove;
mod scope;

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::project::{PASSPHRASE, Project, Ran, text};

/// Each host, its file of hooks, and where the hook before a call stands in it.
const HOSTS: [(&str, &str, &str); 4] = [
    ("claude", "../home/.claude/settings.json", "/hooks/PreToolUse/0/hooks/0"),
    ("codex", "../home/.codex/hooks.json", "/hooks/PreToolUse/0/hooks/0"),
    ("gemini", "../home/.gemini/settings.json", "/hooks/BeforeTool/0/hooks/0"),
    ("cursor", "../home/.cursor/hooks.json", "/hooks/preToolUse/0"),
];

const CLAUDE: &str = "../home/.claude/settings.json";
const CODEX_CONFIG: &str = "../home/.codex/config.toml";

/// Puts the entries into the project's own files, where an earlier version wrote them.
fn install_in_project(project: &Project, host: &str) {
    // Without a folder of its own on the PATH, a script would go beside the binary that all tests share.
    let old = "mkdir ../old && cd ../old && export HOME=$PWD PATH=$PWD/bin:$PATH && cd ../project";
    project.shell(&format!("{old} && assize install {host}"));
    let (_, file, _) = HOSTS.iter().find(|(name, ..)| *name == host).unwrap();
    let hooks = project.read(&file.replace("../home", "../old")).replace(" --user", "");
    let mut hooks: Value = serde_json::from_str(&hooks).unwrap();
    hooks.as_object_mut().unwrap().remove("env");
    let servers = json!({ "assize": { "command": env!("CARGO_BIN_EXE_assize"), "args": ["mcp"] } });
    match host {
        "claude" => project.write(".mcp.json", json!({ "mcpServers": servers }).to_string()),
        "cursor" => project.write(".cursor/mcp.json", json!({ "mcpServers": servers }).to_string()),
        "codex" => project.write(".codex/config.toml", "[mcp_servers.assize]\nargs = ['mcp']\n"),
        _ => hooks["mcpServers"] = servers,
    }
    project.write(&file.replace("../home/", ""), hooks.to_string());
    project.shell("rm -r ../old");
}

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

        assert_eq!(project.json(&["install", host, "--user"])["changed"], json!([]));
        assert_eq!(project.tree(), untouched);

        // The way out must not depend on the store.
        project.shell("rm -r ../store && touch ../store");
        project.assize(&["install", host, "--remove"]).passed().says("snapshots stay in");
        project.assize(&["install", host, "--remove"]).passed().says("nothing to take out");
        assert_eq!(project.shell("find ~ -name '*.json' -o -name '*.toml'"), "");
    }
}

#[test]
fn the_command_carries_its_store_and_blocks_without_its_binary() {
    let project = Project::new();
    let binary = project.home.join("it's $here/assize");
    project.shell(r#"mkdir ~/"it's \$here" && cp "$(command -v assize)" ~/it*/"#);
    let mut install = project.command(binary.to_str().unwrap());
    Ran::from(install.args(["install", "gemini"]).output().unwrap()).passed();
    let installed = settings(&project, "../home/.gemini/settings.json");
    let server = &installed["mcpServers"]["assize"];
    assert_eq!((&server["command"], &server["args"]), (&json!(binary), &json!(["mcp"])));
    assert_eq!(server["env"]["ASSIZE_HOME"], json!(project.store));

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
    assert!(!project.read("../home/.gemini/settings.json").contains("$here"));
    assert!(finding(&project, "gemini").starts_with("ok"));
}

#[test]
fn keeps_all_that_is_the_users() {
    let theirs = "{\n\t\"z\": 1.50,\n\t\"hooks\": {\n\t\t\"PreToolUse\": [\n\t\t\t{ \"hooks\": [{ \"command\": \"lint hook claude\" }] }\n\t\t]\n\t},\n\t\"a\": \"é\"\n}\n";
    let toml = "# Mine.\nmodel = 'x'   # why\n\n[mcp_servers.db]\ncommand = \"db\"\n";
    for (host, file, saved) in [
        ("claude", CLAUDE, theirs.to_owned()),
        ("claude", CLAUDE, format!("\u{feff}{}", theirs.replace('\n', "\r\n"))),
        ("claude", "../home/.claude.json", r#"{"mcpServers":{"db":{"command":"db"}}}"#.into()),
        (
            "gemini",
            "../home/.gemini/settings.json",
            "// Mine.\n{\n    /* why */\n    \"a\": 1 // so\n}\n".into(),
        ),
        ("gemini", "../home/.gemini/settings.json", "{\n  // Soon.\n}\n".into()),
        ("codex", "../home/.codex/config.toml", toml.into()),
        ("codex", "../home/.codex/config.toml", toml.replace('\n', "\r\n")),
        (
            "codex",
            "../home/.codex/config.toml",
            "mcp_servers = { db = { command = \"db\" } }\n".into(),
        ),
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
        project.write("../home/.codex/hooks.json", saved);
        project.assize(&["install", "codex"]).passed().says("/hooks");
        assert!(settings(&project, "../home/.codex/hooks.json")["hooks"].is_object());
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
        ("claude", "../home/.claude.json", b"\xff\xfe{\0}\0", "UTF-8"),
        ("codex", "../home/.codex/config.toml", b"model = ", "line 1"),
        ("codex", "../home/.codex/config.toml", b"mcp_servers = 1", "no table"),
    ];
    for (host, file, saved, cause) in broken {
        project.write(file, saved);
        let home = || project.shell("find ~ -type f -exec cksum {} + | sort");
        let untouched = home();
        project.assize(&["install", host]).refused(cause).says(file.trim_start_matches(".."));
        assert_eq!(home(), untouched);
        fs::remove_file(project.root.join(file)).unwrap();
    }
}

#[test]
fn writes_through_links_and_keeps_modes() {
    let project = Project::new();
    let (real, link) = (project.home.join("dotfiles/claude.json"), project.root.join(CLAUDE));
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
fn hooks_that_lead_into_a_repository_are_pointed_out() {
    for (arrange, is_exposed) in [
        ("git init -q ~/dots && mkdir ~/dots/claude && ln -s dots/claude ~/.claude", true),
        (
            "git init -q ~/dots && mkdir ~/.claude && ln -s ../dots/new.json ~/.claude/settings.json",
            true,
        ),
        ("git init -q ~", true),
        ("mkdir ~/dots && ln -s dots ~/.claude", false),
    ] {
        let project = Project::new();
        project.shell(arrange);
        let said = project.assize(&["install", "claude"]).passed().stdout;
        for said in [said, finding(&project, "claude")] {
            assert_eq!(said.contains("can take the hooks away"), is_exposed, "{arrange}: {said}");
        }
    }
}

#[test]
fn works_from_any_folder_and_finds_a_moved_home() {
    let project = Project::new();
    project.assize(&["-C", "../home", "install", "cursor"]).passed();
    assert_eq!(settings(&project, "../home/.cursor/hooks.json")["version"], 1);
    project.assize(&["-C", "../home", "install", "cursor", "--project"]).refused("no project");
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
    project.shell("mkdir ~/.codex");
    assert!(finding(&project, "codex").starts_with("note"));
}

#[test]
fn with_no_host_named_it_takes_each_that_it_finds() {
    let project = Project::new();
    let install = |more: &[&str]| -> Ran {
        let mut install = project.command(env!("CARGO_BIN_EXE_assize"));
        install.env("PATH", project.home.join("bin")).args(["install", "--json"]).args(more);
        install.output().unwrap().into()
    };
    install(&[]).refused("claude, codex");
    project.shell("mkdir ~/.gemini ~/bin && touch ~/bin/codex && chmod +x ~/bin/codex");
    let hosts = install(&[]).passed().json()["hosts"].clone();
    let names = Vec::from_iter(hosts.as_array().unwrap().iter().map(|it| text(&it["host"])));
    assert_eq!(names, ["codex", "gemini"]);
    assert!(project.has(HOSTS[1].1) && project.has(HOSTS[2].1) && !project.has(CLAUDE));
    install(&["--remove"]).passed();
    assert!(!project.has(HOSTS[1].1) && !project.has(HOSTS[2].1));
}

#[test]
fn the_mcp_entry_has_time_and_variables_and_no_secret() {
    let project = Project::new();
    project.write(CODEX_CONFIG, "[mcp_servers.assize]\nenv_vars = ['MINE']\n");
    project.shell(
        "for host in claude codex gemini; do OPENAI_API_KEY=sesame assize install $host; done",
    );
    let config = project.read(CODEX_CONFIG);
    for words in ["tool_timeout_sec = 90000", "'MINE'", "ASSIZE_AGENT_TOKEN", "CARGO_HOME"] {
        assert!(config.contains(words), "{config}");
    }
    let entry = |file| settings(&project, file)["mcpServers"]["assize"].clone();
    assert_eq!(entry("../home/.claude.json")["timeout"], 90_000_000);
    assert_eq!(entry(HOSTS[2].1)["env"]["OPENAI_API_KEY"], "${OPENAI_API_KEY:-}");
    project.shell("! grep -r sesame ~");

    project.write(CODEX_CONFIG, config.replace("tool_timeout_sec = 90000", ""));
    needs_mending(&project, "codex", "out of date");
}
