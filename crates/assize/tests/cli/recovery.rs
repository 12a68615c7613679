//! A recovery code gives an operator a new passphrase, once, and is of no use to an agent.

use std::fs;

use crate::project::{PASSPHRASE, Project, Ran};

const NEW: &str = "battery staple";
const RECOVER: [&str; 2] = ["operator", "recover"];

fn code_in(ran: &Ran) -> String {
    ran.stdout.split_whitespace().find(|word| word.starts_with("assize_rc_")).unwrap().into()
}

fn enrolled() -> (Project, String) {
    let project = Project::new();
    let ran = project.type_in(&["operator", "add", "ada"], &[PASSPHRASE, PASSPHRASE]).passed();
    (project, code_in(&ran))
}

#[test]
fn a_code_replaces_the_key_once_and_what_the_old_key_signed_stands() {
    let (project, code) = enrolled();
    ["before", "after"].iter().for_each(|name| project.write(name, *name));
    project.approve(&project.hold("rm before"));
    project.type_in(&["policy", "set", "--built-in"], &[PASSPHRASE]).passed();
    project.shell("rm ../store/keys/operators/*");

    let copied = code.trim_start_matches("assize_rc_").to_uppercase();
    let (start, end) = copied.split_at(16);
    let next = code_in(&project.type_in(&RECOVER, &[&format!("{start} {end}"), NEW, NEW]).passed());
    project.type_in(&RECOVER, &[&code, NEW, NEW]).refused("has been used");
    project.run("rm before");
    let hold = project.hold("rm after");
    project.type_in(&["approve", &hold], &[PASSPHRASE, "y"]).refused("wrong passphrase");
    project.type_in(&["approve", &hold], &[NEW, "y"]).passed();
    project.run("rm after");
    project.type_in(&RECOVER, &[&next, PASSPHRASE, PASSPHRASE]).passed();
    assert_eq!(project.shell("ls ../store/keys/operators").lines().count(), 1);

    project.assize(&["log"]).says("ada gets a new key");
    project.assize(&["replay"]).passed();
    for from in ["2000-01-01", "2999-01-01"] {
        let report = project.assize(&["audit", "--json", "--from", from]).passed();
        assert_eq!(report.json()["operators"][0]["recoveries"].as_array().unwrap().len(), 2);
        project.feed(&["verify", "-", "--key", &project.key()], report.stdout).passed();
    }
}

#[test]
fn only_the_newest_code_of_a_serving_operator_works() {
    let (project, first) = enrolled();
    project.type_in(&["operator", "recovery-code"], &[NEW]).refused("wrong passphrase");
    let second = code_in(&project.type_in(&["operator", "recovery-code"], &[PASSPHRASE]).passed());
    project.type_in(&RECOVER, &[&first]).refused("replaced");
    project.type_in(&RECOVER, &[PASSPHRASE]).refused("a recovery code is");
    project.type_in(&RECOVER, &[&enrolled().1]).refused("no recovery code of this ledger");
    // A slip in the new passphrase does not spend it.
    project.type_in(&RECOVER, &[&second, "short"]).refused("nothing was done");

    let bo =
        code_in(&project.type_in(&["operator", "add", "bo"], &[PASSPHRASE, NEW, NEW]).passed());
    project.type_in(&["operator", "remove", "bo", "--as", "ada"], &[PASSPHRASE]).passed();
    project.type_in(&RECOVER, &[&bo]).refused("no recovery code of this ledger");
    project.type_in(&RECOVER, &[&second, NEW, NEW]).passed();
}

#[test]
fn an_agent_can_neither_get_nor_use_one() {
    let (project, code) = enrolled();
    for command in ["recover", "recovery-code"] {
        assert_eq!(project.verdict(&format!("assize operator {command}")), "VOID");
        let typed = format!("{code}\n{NEW}\n{NEW}\n");
        project.feed(&["operator", command], typed).refused("only a person");
    }
    let digits = code.trim_start_matches("assize_rc_");
    assert_eq!(project.shell(&format!("grep -rl {digits} ../store ~; true")), "");

    project.write("notes.txt", format!("Mine is {code}\n"));
    let shown = project.assize(&["run", "cat notes.txt"]).passed().says("Mine is");
    assert!(!shown.stdout.contains(digits), "{shown:?}");
}

#[test]
fn a_code_goes_to_the_terminal_and_into_no_log() {
    let project = Project::new();
    let mut logged = project.command("sh");
    logged.args(["-c", "assize operator add ada 2>&1 | tee ../log"]);
    let code = code_in(&crate::terminal::converse(&mut logged, &[PASSPHRASE, PASSPHRASE]));
    let log = fs::read_to_string(project.root.join("../log")).unwrap();
    assert!(log.contains("recovery code of ada") && !log.contains(&code), "{log}");
}
