//! Answering many holds with little typing, and loosening the rules.

use serde_json::json;

use crate::project::{PASSPHRASE, Project, text};

/// A project with an operator, and with three files that are only here.
fn project() -> Project {
    let project = Project::new();
    ["a", "b", "out/c"].iter().for_each(|name| project.write(name, format!("only {name}\n")));
    project.enrol();
    project
}

fn allow(project: &Project, words: &[&str]) -> String {
    project.type_in(&[&["allow"], words].concat(), &[PASSPHRASE]).passed();
    text(&project.json(&["allow"])["grants"][0]["id"])
}

#[test]
fn a_program_a_rule_or_a_target_is_allowed_until_it_is_revoked() {
    let project = project();
    project.write("../home/.ssh/id_rsa", "a key");
    for (words, lifted, still_held) in [
        (&["--program", "terraform destroy"][..], "terraform destroy", "terraform apply"),
        (&["--program", "cat"], "ls", "cat ~/.ssh/id_rsa"),
        (&["--rule", "only-copy", "--for", "1h"], "rm a", "git clean -fd"),
        (&["--target", "out"], "rm out/c", "rm out/c a"),
        (&["--target", "staging"], "ssh me@staging rm -r /srv", "ssh staging2 rm -r /srv/staging"),
        (&["--target", "web"], "docker rm web", "docker rm web db"),
        (&["--program", "rm"], "rm a", "rm ~/.bashrc"),
    ] {
        let grant = allow(&project, words);
        assert_eq!(
            [lifted, still_held].map(|it| project.verdict(it)),
            ["SEAL", "HOLD"],
            "{words:?}"
        );
        project.assize(&["revoke", &grant]).passed();
        assert!(lifted == "ls" || project.verdict(lifted) == "HOLD");
    }
    let elsewhere = || project.json(&["-C", "../home", "check", "npm publish"])["verdict"].clone();
    allow(&project, &["--rule", "publish"]);
    assert_eq!(elsewhere(), "HOLD");
    allow(&project, &["--program", "npm", "--everywhere"]);
    assert_eq!(elsewhere(), "SEAL");
    project.assize(&["allow"]).says("for `npm`, in every workspace, until it is revoked");
    project.assize(&["allow", "--rule", "wipe-disk"]).refused("only-copy");
    project.assize(&["allow", "--program", "rm"]).refused("only a person");
    assert_eq!(project.verdict("assize allow --program rm"), "VOID");
    project.assize(&["replay"]).passed();
}

#[test]
fn a_grant_says_all_that_it_covers() {
    let project = project();
    project.write("README.md", "edited");
    let hold = project.hold("git checkout README.md");
    let covers = format!("exactly uncommitted edits in {}/README.md", project.root.display());
    project.type_in(&["approve", &hold, "--for", "1h"], &[PASSPHRASE]).says(&covers);
}

#[test]
fn several_holds_take_one_passphrase() {
    let project = project();
    let holds = ["rm a", "rm b"].map(|it| project.hold(it));
    project
        .type_in(&["approve", &holds[0], &holds[1]], &[PASSPHRASE])
        .passed()
        .says("b (untracked)");
    assert_eq!(["rm a", "rm b"].map(|it| project.verdict(it)), ["SEAL"; 2]);

    let commands = ["dropdb a", "dropdb b", "dropdb c", "dropdb d", "dropdb e"];
    commands.iter().for_each(|it| drop(project.hold(it)));
    project
        .type_in(&["holds", "--review"], &["a", PASSPHRASE, "d", "No.", "m", "", "a"])
        .passed()
        .says("Waiting now: 1 hold");
    assert_eq!(commands.map(|it| project.verdict(it)), ["SEAL", "VOID", "HOLD", "HOLD", "SEAL"]);
}

#[test]
fn a_hold_that_is_dismissed_or_moot_is_over() {
    let project = project();
    let [a, b, c] = ["rm a", "rm b", "rm -r out"].map(|it| project.hold(it));
    project.assize(&["dismiss", &a, "0123456"]).refused("no loss and no hold");
    assert_eq!(project.json(&["dismiss", &a, &b])["holds"].as_array().unwrap().len(), 2);
    project.assize(&["approve", &a]).refused("it was dismissed");
    project.shell("git add out; git commit -qm out");
    assert_eq!(project.json(&["status"])["holds"], json!([]));
    project.assize(&["approve", &c]).refused("nothing was at stake any more");
    assert_ne!(project.hold("rm a"), a);
}

#[test]
fn an_approval_of_more_than_was_held_shows_as_one() {
    let project = project();
    let hold = project.hold("rm -r out");
    project.write("out/later", "later");
    project.approve(&hold);
    assert_eq!(project.json(&["holds"])["answered"][0]["state"], "approved");
}

#[test]
fn a_note_reaches_the_agent_however_it_spells_the_command() {
    let project = project();
    let hold = project.hold("rm -r out README.md");
    project.assize(&["deny", &hold, "--note", "I need c."]).passed();
    for command in ["cd out; unlink c", "git clean -fd", "find . -name c -delete"] {
        project.assize(&["run", command]).refused("VOID").says("I need c.");
    }
    assert_eq!(project.verdict("rm a README.md"), "HOLD");
    project.assize(&["deny", &project.hold("dropdb shop")]).passed();
    assert_eq!(["dropdb -f shop", "dropdb cart"].map(|it| project.verdict(it)), ["VOID", "HOLD"]);
    if cfg!(target_os = "linux") {
        project.write("drop.pl", format!("exec 'assize dismiss {hold}'"));
        project.assize(&["run", "perl drop.pl"]).refused("operator's command");
    }
    project.assize(&["dismiss", &hold]).passed();
    assert_eq!(project.verdict("rm out/c"), "HOLD");
    project.assize(&["stop", "--note", "Back at nine."]).passed();
    project.assize(&["run", "ls"]).refused("Back at nine.");
    project.assize(&["replay"]).passed();
}

#[test]
fn a_draft_is_tried_beside_the_rules_in_force() {
    let project = project();
    let rule = "[[rule]]\nid = 'no-touch'\nfloor = 'F6'\nverdict = 'HOLD'\nverbs = ['write']\nwhen = 'context.by == \"touch\"'\nfact = 'No.'\nnext = 'Wait.'\nfires = [{ by = 'touch' }]\nspares = [{}]\n";
    project.run("touch x");
    project.write(".assize/policy.toml", rule);
    project.hold("touch y");
    project.shell("rm -r .assize");
    let draft = project.assize(&["policy", "show"]).stdout + rule;
    project.write("../draft.toml", &draft);
    project.assize(&["replay", "--policy", "../draft.toml"]).passed().says("change 1 of 2");
    project.type_in(&["policy", "set", "../draft.toml"], &[PASSPHRASE]).passed();
    project.assize(&["replay", "--policy", "../draft.toml"]).passed().says("change 0 of 2");
    let draft = draft.replace("verdict_seconds = 600", "verdict_seconds = 0");
    project.write("../draft.toml", draft.replacen("verdict = \"VOID\"", "verdict = \"SABAR\"", 1));
    project
        .assize(&["policy", "test", "../draft.toml"])
        .says("no longer stop agents")
        .says("verdict_seconds is 0");
}
