//! Which constitution applies, and changing it.

use std::fs;

use assize_gate::BUILT_IN;

use super::*;

const NO_WRITES: &str = "[[rule]]\nid = 'no-writes'\nfloor = 'F6'\nverdict = 'HOLD'\n\
    verbs = ['write']\nfact = '{by} would change {target}.'\nnext = 'Ask.'\n\
    fires = [{}]\nspares = [{verb = 'read'}]\n";

fn without_the_rule_on_publishing() -> String {
    let rules = BUILT_IN.split("[[rule]]").filter(|rule| !rule.contains(r#"id = "publish""#));
    Vec::from_iter(rules).join("[[rule]]")
}

#[test]
fn an_adoption_reaches_every_handle_and_earlier_verdicts_keep_their_constitution() {
    let mut it = Fixture::new();
    let (ada, mut operators) = (it.home.enrol(), it.home.kernel());
    let publishing = || case(Verb::Publish, "package");
    let held = it.judge(publishing()).body;

    let draft = operators.draft_of(&without_the_rule_on_publishing()).unwrap();
    assert!(operators.amendment(Some(&draft)).unwrap().contains(r#"-id = "publish""#));
    assert_eq!(it.check(publishing()), Verdict::Hold, "a draft changes nothing");
    operators.adopt(&ada, Some(&draft)).unwrap();
    assert_eq!(it.check(publishing()), Verdict::Seal);
    let then = it.kernel.journal().constitution(held.constitution).unwrap();
    assert_eq!(then.judge(&held.case).verdict, Verdict::Hold);

    operators.adopt(&ada, None).unwrap();
    assert_eq!(it.check(publishing()), Verdict::Hold);
}

#[test]
fn a_tighter_constitution_reaches_unspent_verdicts() {
    let mut it = Fixture::new();
    let verdict = it.judge(writing());
    let draft = it.kernel.draft_of(&format!("{BUILT_IN}\n{NO_WRITES}")).unwrap();
    it.kernel.adopt(&it.home.enrol(), Some(&draft)).unwrap();
    refused(it.start(&verdict, None), "now give HOLD");
}

#[test]
fn a_draft_must_pass_its_examples_and_only_a_whole_one_is_adopted() {
    let mut it = Fixture::new();
    refused(it.kernel.draft_of(&NO_WRITES.replace("'read'", "'write'")), "fails example 1");
    let part = it.kernel.draft_of(&format!("\u{feff}{}", NO_WRITES.replace('\n', "\r\n"))).unwrap();
    refused(it.kernel.adopt(&it.home.enrol(), Some(&part)), "a project's policy");
}

#[test]
fn a_projects_policy_tightens_there_alone_and_a_broken_one_is_an_error() {
    let it = Fixture::new();
    let (workspace, other) = (it.home.folder("project"), it.home.folder("other"));
    let file = it.home.folder("project/.assize").join("policy.toml");
    let verdict = |at: &Path| Ok(it.kernel.constitution_in(Some(at))?.judge(&writing()).verdict);
    fs::write(&file, NO_WRITES).unwrap();
    assert_eq!(verdict(&workspace).unwrap(), Verdict::Hold);
    assert_eq!(verdict(&other).unwrap(), Verdict::Seal);

    fs::write(&file, "[[rule]\n").unwrap();
    refused(verdict(&workspace), ".assize/policy.toml");
    fs::remove_file(&file).unwrap();
    fs::create_dir(&file).unwrap();
    refused(verdict(&workspace), "not a regular file");
}
