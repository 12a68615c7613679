//! Who may read each kind of entry.

use assize_record::body::{Charter, Notice};

use super::*;
use crate::{Chain, ScopedLedger};

const AGENTS: [&str; 2] = ["scout", "rival"];

/// The agents that can read an entry by its id. They are also those whose log lists it.
#[track_caller]
fn readers(it: &Fixture, id: Hash) -> Vec<&'static str> {
    it.kernel.scope().unwrap().entry(&id.to_string()).expect("an operator reads all");
    let reads = |agent: &&str| {
        let machine = Some(format!("machine-of-{agent}"));
        let scope = ScopedLedger::new(&it.kernel, Some((*agent).into()), machine);
        let listed = scope.log(100).unwrap().iter().any(|line| line.id == id);
        assert_eq!(scope.entry(&id.to_string()).is_ok(), listed);
        listed
    };
    AGENTS.into_iter().filter(reads).collect()
}

fn scouts(case: Case) -> Case {
    Case { agent: "scout".into(), ..case }
}

fn newest(it: &Fixture) -> Hash {
    it.kernel.log(crate::Filter::All, 1).unwrap()[0].id
}

#[test]
fn what_bears_on_every_agent_is_read_by_all() {
    let mut it = Fixture::new();
    let ada = it.home.enrol();
    let (enrolment, hold) = (newest(&it), it.hold(scouts(deleting("draft"))));
    let grant = it.grant(&ada, hold);
    it.kernel.revoke(&grant.to_string()).unwrap();
    for id in [
        enrolment,
        newest(&it),
        it.kernel.adopt(&ada, None).unwrap(),
        it.kernel.stop("").unwrap(),
        it.kernel.resume(&ada, None).unwrap(),
    ] {
        assert_eq!(readers(&it, id), AGENTS);
    }
}

#[test]
fn an_agents_entries_and_the_answers_to_them_are_its_own() {
    let mut it = Fixture::new();
    let ada = it.home.enrol();
    it.kernel.commission(&ada, "scout").unwrap();
    let (commission, verdict) = (newest(&it), it.judge(scouts(writing())));
    let hold = it.hold(scouts(deleting("draft")));
    let mut ids = vec![commission, verdict.id, hold, it.start(&verdict, None).unwrap().id];
    ids.extend([it.approve(&ada, hold), it.grant(&ada, hold)]);
    it.kernel.deny(&hold.to_string(), "No.").unwrap();
    ids.push(newest(&it));
    it.kernel.dismiss("scout").unwrap();
    ids.push(newest(&it));
    for id in ids {
        assert_eq!(readers(&it, id), ["scout"], "{:?}", it.kernel.entry(&id.to_string()));
    }
}

#[test]
fn a_notice_is_for_the_agent_of_its_action_and_for_all_on_its_machine() {
    let mut it = Fixture::new();
    let action = it.judge(scouts(writing())).id;
    for (action, workspace, expected) in [
        (None, WORKSPACE, &[][..]),
        (Some(action), WORKSPACE, &["scout"]),
        (None, "machine-of-rival:/project", &["rival"]),
        (Some(action), "machine-of-rival:/project", &AGENTS),
    ] {
        let notice = Notice { action, workspace: workspace.into(), text: "!".into(), alarm: false };
        let id = it.kernel.write(|tx| tx.append(Chain::Kernel, &[], notice, &[])).unwrap().id;
        assert_eq!(readers(&it, id), expected, "{action:?} {workspace}");
    }
}

#[test]
fn a_kind_with_no_row_is_for_operators_or_for_the_agent_on_whose_chain_it_is() {
    let mut it = Fixture::new();
    for (chain, expected) in [(Chain::Kernel, &[][..]), (Chain::Agent("rival"), &["rival"])] {
        let body = Charter { base: String::new(), project: None };
        let id = it.kernel.write(|tx| tx.append(chain, &[], body, &[])).unwrap().id;
        assert_eq!(readers(&it, id), expected);
    }
}

#[test]
fn a_withheld_hold_is_its_agents_while_the_home_has_its_body() {
    let mut it = Fixture::new();
    it.kernel.write(|tx| tx.opt_out("scout", "s")).unwrap();
    let hold = it.hold(scouts(deleting("draft")));
    assert_eq!(readers(&it, hold), ["scout"]);
    std::fs::remove_dir_all(it.kernel.machine().store.join("withheld")).unwrap();
    assert_eq!(readers(&it, hold), [""; 0]);
}

#[test]
fn to_a_token_anothers_entry_or_hold_is_as_if_there_were_none() {
    let mut it = Fixture::new();
    let ada = it.home.enrol();
    let tokens = AGENTS.map(|name| it.kernel.commission(&ada, name).unwrap());
    let [scout, rival] = tokens.map(|token| it.kernel_for(&token));
    let hold = it.hold(scouts(deleting("draft"))).to_string();
    scout.show(&hold).unwrap();
    refused(rival.show(&hold), "no entry has the id");
    let own = |kernel: &Kernel| kernel.scope().unwrap().own(kernel.holds().unwrap()).len();
    assert_eq!([own(&scout), own(&rival), own(&it.kernel)], [1, 0, 1]);
}
