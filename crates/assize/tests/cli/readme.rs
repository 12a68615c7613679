//! The README's transcript is real.

use crate::project::Project;

/// Ids differ from run to run.
fn without_ids(text: &str) -> String {
    let is_id = |word: &str| word.len() == 12 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let line = |line: &str| {
        line.split(' ').map(|w| if is_id(w) { "ID" } else { w }).collect::<Vec<_>>().join(" ")
    };
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

#[test]
fn the_transcript_is_what_a_user_gets() {
    let readme =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../README.md")).unwrap();
    let transcript = readme.split("```console\n$ ").nth(1).unwrap().split("```").next().unwrap();
    let project = Project::new();
    for exchange in transcript.split("\n$ ") {
        let (command, shown) = exchange.split_once('\n').unwrap_or((exchange, ""));
        assert_eq!(
            without_ids(&project.shell(&format!("{command} 2>&1; true"))),
            without_ids(shown),
            "{command}"
        );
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
