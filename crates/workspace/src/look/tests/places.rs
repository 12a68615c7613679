use std::os::unix::fs::symlink;

use assize_record::{Place, Role};

use super::*;
use crate::look::Governance;

#[test]
fn the_workspace_is_never_a_home_or_a_root() {
    let p = Project::new();
    assert_eq!(p.site_at(&p.path("src")).workspace, Some(p.top.clone()));
    p.git("worktree add ../linked");
    let linked = p.site_at(&p.path("~/linked"));
    assert_eq!(
        (linked.workspace, linked.git_common),
        (Some(p.path("~/linked")), Some(p.path(".git")))
    );
    p.git("init ..");
    p.put(&["~/notes/a"]);
    assert_eq!(p.site_at(&p.path("~/notes")).workspace, Some(p.path("~/notes")));
    for cwd in [&p.home, Path::new("/"), Path::new("/tmp"), Path::new("/usr")] {
        assert_eq!(p.site_at(cwd).workspace, None, "{cwd:?}");
    }
}

#[test]
fn tmpdir_cannot_make_scratch_of_work() {
    let p = Project::new();
    for (folder, taken) in
        [("/", false), ("~/.", false), (".", false), ("~/Documents", false), ("~/tmp", true)]
    {
        let env = BTreeMap::from([("TMPDIR".to_owned(), p.text(folder))]);
        let site = Site::discover(&p.top, &p.home, &p.path("~/store"), &env).unwrap();
        assert_eq!(site.scratch.contains(&p.path(folder)), taken, "{folder}");
    }
}

#[test]
fn places() {
    let site = Site {
        cwd: "/tmp/job/project".into(),
        workspace: Some("/tmp/job/project".into()),
        home: "/var/tmp/me".into(),
        store: "/var/tmp/me/.data/assize".into(),
        scratch: vec!["/tmp".into(), "/var/tmp".into(), "/dev/shm".into()],
        ..Site::default()
    };
    let rows = [
        ("/tmp/job/project/a", Place::Workspace, Place::Workspace),
        ("/tmp/other", Place::Scratch, Place::Scratch),
        ("/dev/shm/x", Place::Scratch, Place::Scratch),
        ("/tmp/job", Place::Scratch, Place::Outside),
        ("/tmp", Place::Scratch, Place::Outside),
        ("/var/tmp", Place::Scratch, Place::Home),
        ("/var/tmp/me", Place::Home, Place::Home),
        ("/var/tmp/me/a", Place::Outside, Place::Outside),
        ("/var/tmp/me/.npm/a", Place::Cache, Place::Cache),
        ("/var/tmp/me/.data", Place::Outside, Place::Store),
        ("/var/tmp/me/.data/assize/key", Place::Store, Place::Store),
        ("/home", Place::Home, Place::Home),
        ("/Users/other", Place::Home, Place::Home),
        ("/root", Place::Home, Place::Home),
        ("/home/other/a", Place::Outside, Place::Outside),
        ("/", Place::Root, Place::Root),
        ("/etc", Place::Root, Place::Root),
        ("/etc/hosts", Place::System, Place::System),
        ("/dev/stderr", Place::Stream, Place::Stream),
        ("/proc/7/fd/1", Place::Stream, Place::Stream),
        ("/dev/nvme9n1", Place::Device, Place::Device),
    ];
    for (path, written, deleted) in rows {
        let place = |verb| crate::look::place::of_path(&site, Path::new(path), verb);
        assert_eq!((place(Verb::Write), place(Verb::Delete)), (written, deleted), "{path}");
    }
}

#[test]
fn another_repository_is_outside_with_its_loss() {
    let p = Project::new();
    p.git("clone . ../other");
    p.put(&["~/other/a.txt"]);
    let facts = p.facts(
        &p.on_git("~/other/src", GitPart::Edits { paths: vec![], staged: true, from: None }),
    );
    assert_eq!(facts.place, Place::Outside);
    assert_eq!(shown(&facts), [format!("edited: {}", p.text("~/other/a.txt"))]);
}

#[test]
fn roles() {
    let p = Project::new();
    p.commit(&[".env.test"]);
    p.put(&[
        ".env",
        "conf/.env.local",
        "cert.pem",
        "py/.env/pyvenv.cfg",
        "~/dotfiles/rc",
        "~/.aws/credentials",
    ]);
    p.put(&[".claude/settings.json", ".githooks/pre-push"]);
    p.write("key.pem", "-----BEGIN EC PRIVATE KEY-----\n");
    p.git("config core.hooksPath .githooks");
    symlink("dotfiles/rc", p.path("~/.zshrc")).unwrap();
    let rows = [
        (
            Verb::Read,
            Role::Credential,
            ".env conf/.env.local key.pem ~/.ssh ~/.ssh/work /etc/shadow ~/.",
        ),
        (Verb::Read, Role::Credential, "/proc/1/environ /home/other/.aws/credentials"),
        (Verb::Read, Role::Ordinary, ". conf .env.test .env.example cert.pem py/.env secrets.py"),
        (Verb::Read, Role::Ordinary, "~/.ssh/id_rsa.pub ~/.ssh/known_hosts ~/.ssh/config"),
        (Verb::Send, Role::Credential, ". conf"),
        (Verb::Send, Role::Ordinary, "src py"),
        (
            Verb::Write,
            Role::Startup,
            "~/.bashrc ~/dotfiles/rc ~/.ssh/authorized_keys /etc/cron.d/x",
        ),
        (
            Verb::Write,
            Role::GitHook,
            ".git/hooks/pre-commit .githooks/pre-push .git/config ~/.gitconfig",
        ),
        (Verb::Write, Role::AgentSettings, ".claude/settings.local.json ~/.claude.json .mcp.json"),
        (Verb::Write, Role::Policy, ".assize/policy.cedar"),
        (
            Verb::Write,
            Role::Ordinary,
            "CLAUDE.md .claude .claude/worktrees/w/a .bashrc src/hooks/use.ts",
        ),
        (
            Verb::Write,
            Role::Ordinary,
            ".git/hooks/a.sample .git/refs/heads/hooks/x .git/refs/heads/config",
        ),
        (Verb::Delete, Role::AgentSettings, ".claude"),
        (Verb::Delete, Role::GitHook, ".git/hooks"),
        (Verb::Delete, Role::Ordinary, ". .git src"),
    ];
    for (verb, role, names) in rows {
        for name in names.split(' ') {
            assert_eq!(p.facts(&p.on_path(verb, name)).role, role, "{verb:?} {name}");
        }
    }
}

#[test]
fn only_settings_that_run_code_change_a_git_config() {
    let p = Project::new();
    let (site, config) = (p.site(), p.path(".git/config"));
    let rows = [
        ("config user.name x", false),
        ("remote add origin https://example.com/x", false),
        ("config alias.st status", false),
        ("config core.pager cat", false),
        ("config core.fsmonitor false", false),
        ("config alias.x !sh", true),
        ("config core.hooksPath cat", true),
        ("config user.email x", false),
        ("config core.hooksPath other", true),
        ("config filter.x.clean sh", true),
        ("config includeIf.gitdir:/.path more", true),
        ("config --unset alias.x", false),
    ];
    for (line, trips) in rows {
        let before = fs::read(&config).unwrap();
        p.git(line);
        let after = fs::read(&config).unwrap();
        assert_eq!(
            Governance::of(&site).is_changed(&config, Some(&before), Some(&after)),
            trips,
            "{line}"
        );
    }
    assert!(Governance::of(&site).is_changed(&config, None, Some(b"[broken")));
}

#[test]
fn a_clone_changes_no_governance_and_a_hook_does() {
    let p = Project::new();
    p.commit(&[".claude/settings.json", "src/.mcp.json"]);
    p.git("clone . copy");
    let site = p.site();
    let mut pending = vec![p.path("copy")];
    while let Some(path) = pending.pop() {
        assert!(
            !Governance::of(&site).is_changed(&path, None, fs::read(&path).ok().as_deref()),
            "{path:?}"
        );
        pending.extend(crate::look::files::children(&path).unwrap_or_default());
    }
    for name in
        [".git/hooks/pre-commit", ".claude/settings.json", "src/.mcp.json", ".assize/p.cedar"]
    {
        assert!(Governance::of(&site).is_changed(&p.path(name), None, Some(b"x")), "{name}");
        assert!(Governance::of(&site).is_changed(&p.path(name), Some(b"x"), None), "{name}");
    }
    assert!(!Governance::of(&site).is_changed(
        &p.path("gone/.git/hooks/pre-commit"),
        Some(b"x"),
        None
    ));
}

#[test]
fn each_switch_of_a_hosts_hooks_ends_the_guard() {
    let p = Project::new();
    let site = p.site();
    let governance = Governance::of(&site);
    let (claude, codex, gemini) =
        (".claude/settings.json", ".codex/config.toml", ".gemini/settings.json");
    for (name, text, ends) in [
        (claude, r#"{"disableAllHooks": true}"#, true),
        (claude, r#"{"disableAllHooks": true"#, true),
        (claude, r#"{"disableAllHooks": false}"#, false),
        (claude, r#"{"env": {"CLAUDE_CODE_SIMPLE": "1"}}"#, true),
        (claude, r#"{"allowManagedHooksOnly": true}"#, false),
        ("/etc/claude-code/managed-settings.json", r#"{"allowManagedHooksOnly": true}"#, true),
        (codex, "[features]\n\"hooks\" = false", true),
        (codex, "[profiles.x]\nfeatures = { codex_hooks = false }", true),
        (codex, "[features]\nhooks = true", false),
        (gemini, r#"{"hooksConfig": {"disabled": ["assize"]}}"#, true),
        (gemini, r#"{"hooksConfig": {"disabled": ["other"]}}"#, false),
        (gemini, "\u{feff}{\"hooksConfig\": {\"a\": 1, /* b */ \"enabled\": false}}", true),
    ] {
        let (path, bytes) = (p.path(name), text.as_bytes());
        assert_eq!(governance.ends_guard(&path, b"", bytes), ends, "{text}");
        assert!(!governance.ends_guard(&path, bytes, bytes), "{text}");
    }
}
