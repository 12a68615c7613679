//! What a person finds in the morning.

use serde_json::json;

use super::*;
use crate::hook::agent::tool;

impl Night {
    fn is_asked(&self, prompt: &str) {
        let event = json!({ "hook_event_name": "UserPromptSubmit", "prompt": prompt });
        self.agent.send(At::Before, event).passed();
    }
}

#[test]
fn the_digest_has_what_is_lost_waits_failed_and_changed() {
    let night = Night::new();
    night.write(".env", "PAYMENTS_KEY=pk7Hn3Vt5Xs0Jq9Bw2Cz6Fd1\n");
    night.write(
        "Makefile",
        "test:\n\t@printf '\\033[31m2 failed\\033[0m, 7 passed\\n'; test -e fixed\n",
    );
    night.is_asked("Mend the cart with pk7Hn3Vt5Xs0Jq9Bw2Cz6Fd1\nand tidy up");
    night.refuses("rm draft.txt");
    night.code("rm draft.txt");
    night.bash("echo a > cart.py; test -e later");
    night.bash("touch later");
    night.bash("echo a > cart.py; test -e later");
    night.write("../home/notes/c.md", "c");
    night.refuses("rm ~/notes/c.md");
    night.bash("make test 2>&1 | head -1").passed();
    let edit = tool("Write", json!({"file_path": night.root.join("x"), "content": "x"}));
    night.agent.send(At::Before, edit.clone()).passed();
    let failure = json!({ "hook_event_name": "PostToolUseFailure", "error": "ENOSPC: disk full" });
    night.agent.send(At::After, assize_record::json::merged(edit, failure)).passed();

    let shown = night.assize(&["-C", "../home", "status"]).passed().stdout;
    let order = [
        "All workspaces",
        "project was deleted by",
        "rm ~/notes/c.md",
        "| ENOSPC: disk full",
        "tests failed",
        "| 2 failed, 7 passed",
        "1 failure that passed later",
        "its last test run failed  \"Mend the cart with [masked]\"",
        "Net changes:",
    ];
    assert!(
        order.map(|it| shown.find(it).unwrap_or_else(|| panic!("{it}: {shown}"))).is_sorted(),
        "{shown}"
    );
    assert_eq!(night.json(&["log", "--failed"])["entries"].as_array().unwrap().len(), 3);

    night.is_asked("Now the zebra");
    night.bash("touch fixed; echo 'test:;@echo 9 passed' > Makefile; make test").passed();
    assert_eq!(night.json(&["status"])["sessions"][0]["tests_failed"], false);
    assert!(night.assize(&["why", "cart.py"]).stdout.ends_with("  | and tidy up\n"));
    let prompt = text(&night.json(&["why", "fixed"])["prompt"]["id"]);
    night.enrol();
    night.type_in(&["erase", &prompt], &[crate::project::PASSPHRASE, "y"]).passed();
    assert!(!night.assize(&["export"]).stdout.contains("zebra"));
    night.assize(&["verify"]).passed();
}

#[test]
fn a_count_of_changes_that_a_receipt_cuts_short_says_so() {
    let project = crate::project::Project::new();
    project.run("mkdir many && cd many && seq 1100 | xargs touch");
    project.run("touch one");
    project.assize(&["status"]).passed().says("; at least 1000 changed").says("; 1 changed");
}
