//! Finding one's way: help, tips, progress, completions and man pages.

use crate::project::{PASSPHRASE, Project, Ran};
use crate::terminal::converse;

/// The commands in `assize --help`, each with its line.
fn commands(project: &Project) -> Vec<(String, String)> {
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
    project.assize(&[]).refused("assize install");
}

#[test]
fn a_mistake_is_told_its_next_step() {
    let project = Project::new();
    for (line, tip) in [
        ("run ls -la", "in quotes"),
        ("--json check rm -rf build", "in quotes"),
        ("run --dry-rnu ls", "'--dry-run'"),
        ("approve", "assize holds"),
        ("hook", "claude, codex"),
        ("verify export.jsonl", "assize key"),
        ("policy test absent.toml", "check the path"),
        ("uninstall claude", "assize install --remove"),
        ("undo README.md", "--path"),
        ("proxy -- no-such-server", "check its command"),
        ("verify src --key k", "src: Is a directory"),
        ("audit -o absent/report.html", "(entity not found); name another file"),
    ] {
        project.assize(&line.split(' ').collect::<Vec<_>>()).refused(tip);
    }
}

#[test]
fn an_empty_result_says_where_to_look() {
    let project = Project::new();
    for (line, tip) in [
        ("status", "--since 7d"),
        ("log --refused", "No entry fits"),
        ("ingest --remove src", "assize ingest --list"),
        ("install codex --remove", "assize doctor"),
    ] {
        project.assize(&line.split(' ').collect::<Vec<_>>()).passed().says(tip);
    }
}

#[test]
fn a_report_is_not_taken_for_a_damaged_export() {
    let ran = Project::new().feed(&["replay", "-", "--key", "k"], "<!doctype html>");
    ran.refused("ask for `assize export`");
}

#[test]
fn a_slip_in_a_new_passphrase_can_be_mended() {
    let answers = ["short", PASSPHRASE, "correct hors", PASSPHRASE, PASSPHRASE];
    let ran = Project::new().type_in(&["operator", "add", "ada"], &answers).passed();
    ran.says("too short").says("differ").says("Enrolled ada");
}

#[test]
fn status_counts_single_commands_that_changed_nothing() {
    let project = Project::new();
    ["touch made", "ls", "pwd"].iter().for_each(|command| drop(project.run(command)));
    let shown = project.assize(&["status"]).says("touch made").says("2 single commands");
    assert!(!shown.stdout.contains("pwd"));
}

#[test]
fn a_reader_that_leaves_early_is_no_fault() {
    let project = Project::new();
    for command in ["export", "audit", "log"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran =
            Ran::from(project.command("assize").arg(command).stdout(writer).output().unwrap());
        assert_eq!(ran.stderr, "", "{command}");
    }
}

#[test]
fn an_export_is_the_same_in_json_and_on_a_terminal() {
    let project = Project::new();
    project.run("echo '\"quoted\"' > said.txt");
    let export = project.assize(&["export"]).passed().stdout;
    assert_eq!(project.json(&["export"])["export"], export);
    assert_eq!(project.type_in(&["export"], &[]).stdout, export);
}

#[test]
fn long_work_shows_how_far_it_is_to_a_person_alone() {
    let project = Project::new();
    project.run("touch a");
    let shown = |line: &str| {
        let mut shell = project.command("bash");
        converse(shell.env("TERM", "xterm").args(["-c", line]), &[]).passed()
    };
    for (line, stage) in [
        (
            "echo new > b; echo newer > c; assize install claude < /dev/null",
            "copying files for undo",
        ),
        ("assize verify", "checking entries"),
        ("assize replay", "checking entries"),
        ("assize audit -o ../report.html", "checking entries"),
        ("assize export > ../export", "writing entries"),
        ("assize verify ../export --key $(assize key)", "reading the file"),
        ("assize ledger backup ../backup", "copying entries"),
    ] {
        shown(line).says(stage).says("%, ");
    }
    for line in
        ["assize verify --json", "assize verify | cat", "assize verify 2> ../log; cat ../log"]
    {
        assert_eq!(shown(line).stdout.split(['\r', '\n']).count(), 2, "{line}");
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
