//! Finding one's way: help, tips, completions and man pages.

use crate::project::Project;

/// The commands in `assize --help`, each with its line.
pub fn commands(project: &Project) -> Vec<(String, String)> {
    let help = project.assize(&["--help"]).passed().says("Guard an agent:").stdout;
    let rows = help.split("Options:").next().unwrap().lines();
    let rows = rows.filter_map(|row| row.strip_prefix("  ")?.split_once(' '));
    rows.map(|(name, about)| (name.into(), about.trim().into())).collect()
}

#[test]
fn each_command_is_listed_as_its_own_help_begins() {
    let project = Project::new();
    let commands = commands(&project);
    assert!(commands.len() > 40);
    for (name, about) in commands {
        let help = project.assize(&[&name, "--help"]).passed().stdout;
        assert_eq!(help.lines().next(), Some(about.as_str()));
    }
    project.assize(&[]).refused("assize install claude");
}

#[test]
fn a_mistake_is_told_its_next_step() {
    let project = Project::new();
    for (line, tip) in [
        ("run ls -la", "in quotes"),
        ("--json check rm -rf build", "in quotes"),
        ("run --dry-rnu ls", "'--dry-run'"),
        ("approve", "assize holds"),
        ("install", "claude, codex"),
        ("verify export.jsonl", "assize key"),
        ("policy test absent.toml", "check the path"),
    ] {
        project.assize(&line.split(' ').collect::<Vec<_>>()).refused(tip);
    }
}

#[test]
fn completions_and_man_pages_cover_the_commands() {
    let project = Project::new();
    let offered = project.shell(
        "eval \"$(assize completions bash)\"; COMP_WORDS=(assize undo --se); COMP_CWORD=2; \
         _assize assize --se undo; echo \"${COMPREPLY[@]}\"",
    );
    assert_eq!(offered.trim(), "--session");
    project.assize(&["man"]).passed().says(".TH assize 1");
    project.assize(&["man", "pages"]).passed();
    assert!(project.read("pages/assize-ledger-backup.1").contains(".TH assize-ledger-backup 1"));
}
