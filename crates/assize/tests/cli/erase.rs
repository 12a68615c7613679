//! Nothing that an agent or its command wrote is beyond erasure.

use serde_json::{Value, json};

use crate::memory::holding;
use crate::project::{PASSPHRASE, Project, text};

/// No mask takes it for a secret.
const WORD: &str = "zebrafinch";

impl Project {
    fn erase_text(&self, text: &str) -> String {
        self.type_in(&["erase", "--text"], &[text, PASSPHRASE, "y"]).passed().stdout
    }

    /// Checks that `word` is in no file of the store, and that all still works.
    #[track_caller]
    fn has_forgotten(&self, word: &str) {
        for command in
            ["log -n 999", "export", "audit", "status", "holds", "verify", "replay", "graph"]
        {
            let shown = self.assize(&Vec::from_iter(command.split(' '))).passed().stdout;
            assert!(!shown.contains(word), "{command}: {shown}");
        }
        for entry in self.json(&["log", "-n", "999"])["entries"].as_array().unwrap() {
            self.assize(&["show", &text(&entry["id"])]).passed();
        }
        assert_eq!(holding(&self.store, word.as_bytes()), Vec::<std::path::PathBuf>::new());
        let key = self.assize(&["key"]).stdout;
        for form in ["export", "audit"] {
            self.feed(&["verify", "-", "--key", key.trim()], self.assize(&[form]).stdout).passed();
        }
    }
}

#[test]
fn a_text_goes_from_every_entry_and_every_snapshot() {
    let project = Project::new();
    project.enrol();
    let earlier = project.run("echo kept > kept.txt");
    project.run(&format!("mkdir {WORD} && cd {WORD} && echo {WORD} | tee {WORD}.txt ~/{WORD}"));
    project.write(&format!("only-{WORD}.txt"), "The only copy.\n");
    let (command, hold) =
        (format!("rm only-{WORD}.txt"), project.hold(&format!("rm only-{WORD}.txt")));
    project.approve(&hold);
    project.run(&command);
    let hold = project.hold(&format!("psql -h {WORD} -c 'drop table {WORD}'"));
    project.type_in(&["approve", &hold, "--for", "1h"], &[PASSPHRASE, "y"]).passed();
    project.hold(&format!("git push --force {WORD} main:{WORD}"));
    project.assize(&["check", &format!("echo '{WORD}")]);
    project.assize(&["run", &format!("{WORD} --help")]);
    let mut client = project.client();
    for (tool, arguments) in [
        ("arif_init", json!({"intent": WORD, "actor_id": WORD, "epoch_id": WORD})),
        ("arif_judge", json!({"candidate": "ls", "domain": WORD, "evidence": {WORD: [WORD]}})),
        ("arif_report", json!({"subject": WORD, "body": WORD, "thread_id": WORD})),
        ("arif_seal", json!({"payload": WORD, "ack_irreversible": true})),
    ] {
        client.call(tool, arguments).unwrap();
    }
    drop(client);
    let export = project.assize(&["export"]).stdout;
    let signed = export.lines().filter(|line| line.starts_with(r#"{"attachments":"#));
    assert_eq!(Vec::from_iter(signed.filter(|line| line.contains(WORD))), [""; 0]);

    project.shell(&format!("rm -r {WORD} ~/{WORD}"));
    assert!(project.erase_text(WORD).contains("must go whole"));
    project.has_forgotten(WORD);
    assert_eq!(project.json(&["holds"])["holds"], json!([]));
    assert_eq!(project.json(&["replay"])["mismatches"], json!([]));
    project.assize(&["undo", "--since", "1h", "--dry-run"]).says("snapshots are gone");
    project.assize(&["undo", &text(&earlier["id"]), "--yes"]).passed();
    assert!(!project.has("kept.txt"));
    project.run("echo later > later.txt");
    project.assize(&["undo", "--yes"]).passed();
}

#[test]
fn a_copy_that_holds_it_is_freed_and_the_rest_can_be_undone() {
    let project = Project::new();
    project.enrol();
    project.write("long.txt", "Some words.\n".repeat(40_000) + WORD);
    project.shell("git add long.txt");
    project.run("echo gone > long.txt; echo more >> README.md; rm src/main.py");
    assert!(project.erase_text(WORD).contains("long.txt"));
    project.has_forgotten(WORD);
    project.assize(&["undo", "--yes"]);
    assert_eq!(project.read("README.md"), "A project.\n");
    assert!(project.has("src/main.py") && project.read("long.txt") == "gone\n");
    project.type_in(&["erase", "--text", "a"], &[PASSPHRASE]).refused("at least");
}

#[test]
fn erasing_an_action_takes_its_command_from_all_its_entries() {
    let project = Project::new();
    project.enrol();
    let id = text(&project.run(&format!("echo {WORD} | wc -c > count.txt"))["id"]);
    let key = project.assize(&["key"]).stdout;
    let proved = || {
        project
            .feed(
                &["verify", "-", "--key", key.trim(), "--json"],
                project.assize(&["prove", &id]).stdout,
            )
            .passed()
    };
    assert_eq!(proved().json()["id"], Value::from(id.clone()));
    project.run("true");
    let shown = project.type_in(&["erase", &id], &[PASSPHRASE, "y"]).passed().stdout;
    assert!(!shown.contains("A copy stays"), "{shown}");
    project.has_forgotten(WORD);
    proved();
    assert_eq!(project.json(&["replay"])["not_replayable"], 1);
    project.assize(&["undo", "--yes"]).passed();
    assert!(!project.has("count.txt"));
}

#[test]
#[ignore = "needs the model"]
fn an_act_loses_its_words_and_a_memory_is_forgotten() {
    let project = crate::reason::informed();
    project.enrol();
    let turn = project.frame(&crate::reason::framing());
    let mut completion = crate::reason::completion(&turn);
    completion["outcome"]["answer"] =
        format!("{} {WORD}", text(&completion["outcome"]["answer"])).into();
    project.submit(&turn, &completion).passed();
    let remembered = json!({"mode": "remember", "content": format!("The {WORD} sings at dawn.")});
    project.client().call("arif_memory", remembered).unwrap();
    let claim = json!({"claim_text": format!("The {WORD} sings.")});
    project.client().call("arif_judge", claim).unwrap();
    project.client().call("arif_route", json!({"intent": WORD})).unwrap();
    project.erase_text(WORD);
    project.has_forgotten(WORD);
    assert_eq!(project.json(&["recall", "what sings at dawn"])["memories"], json!([]));
    let turn = project.frame(&crate::reason::framing());
    project.submit(&turn, &crate::reason::completion(&turn)).passed();
    project.assize(&["replay"]).passed();
}
