//! Holds, approvals, denials and grants.

use super::*;
use crate::HoldState;

fn states(it: &Fixture) -> Vec<HoldState> {
    it.kernel.holds().unwrap().iter().map(|hold| hold.state).collect()
}

#[test]
fn a_hold_is_for_one_agents_action_in_one_folder_whatever_the_session() {
    let mut it = Fixture::new();
    assert_eq!(it.check(deleting("draft")), Verdict::Hold);
    assert_eq!(states(&it), [], "a check queues nothing");

    let hold = it.hold(deleting("draft"));
    assert_eq!(it.hold(Case { session: "later".into(), ..deleting("draft") }), hold);
    for other in [
        deleting("other"),
        Case { agent: "scout".into(), ..deleting("draft") },
        Case { cwd: format!("{WORKSPACE}/src"), ..deleting("draft") },
    ] {
        assert_ne!(it.hold(other), hold);
    }
    assert_eq!(states(&it), [HoldState::Waiting; 4]);
}

#[test]
fn a_hold_lapses_though_it_was_proposed_again() {
    let mut it = Fixture::new();
    let hold = it.hold(deleting("draft"));
    it.home.advance(it.limits().hold_seconds - 1);
    assert_eq!(it.hold(deleting("draft")), hold);
    assert_eq!(states(&it), [HoldState::Waiting]);

    it.home.advance(1);
    assert_eq!(states(&it), []);
    refused(it.stakes(hold), "is over");
    refused(it.kernel.deny(&hold.to_string(), ""), "is over");
    assert_ne!(it.hold(deleting("draft")), hold);
}

#[test]
fn an_approval_is_spent_by_one_verdict_and_by_no_check() {
    let mut it = Fixture::new();
    let (ada, hold) = (it.home.enrol(), it.hold(deleting("draft")));
    let approval = it.approve(&ada, hold);
    assert_eq!(it.check(deleting("draft")), Verdict::Seal);
    assert_eq!(states(&it), [HoldState::Approved]);

    let verdict = it.judge(deleting("draft"));
    assert_eq!((verdict.body.verdict, &verdict.body.cites), (Verdict::Seal, &vec![approval]));
    assert_eq!(it.start(&verdict, None).unwrap().body.authority, Authority::Operator);
    refused(it.stakes(hold), "is over");
    assert_ne!(it.hold(deleting("draft")), hold);
}

#[test]
fn of_many_that_race_for_an_approval_one_gets_it() {
    let mut it = Fixture::new();
    let (ada, hold) = (it.home.enrol(), it.hold(deleting("draft")));
    it.approve(&ada, hold);
    let ready = &std::sync::Barrier::new(4);
    let racers = [(); 4].map(|()| (it.request(deleting("draft"), Use::Run), it.home.kernel()));
    let verdicts = std::thread::scope(|scope| {
        let racers = racers.map(|(request, mut kernel)| {
            scope.spawn(move || {
                ready.wait();
                request.apply(&mut kernel).unwrap().body.verdict
            })
        });
        racers.map(|racer| racer.join().unwrap())
    });
    assert_eq!(verdicts.iter().filter(|verdict| **verdict == Verdict::Seal).count(), 1);
    assert_eq!(states(&it), [HoldState::Waiting], "the others share one new hold");
}

#[test]
fn an_approval_expires_and_its_hold_waits_again() {
    let mut it = Fixture::new();
    let (ada, hold) = (it.home.enrol(), it.hold(deleting("draft")));
    it.approve(&ada, hold);
    it.home.advance(it.limits().approval_seconds - 1);
    assert_eq!(it.check(deleting("draft")), Verdict::Seal);

    it.home.advance(1);
    assert_eq!(states(&it), [HoldState::Waiting]);
    assert_eq!(it.hold(deleting("draft")), hold);
    it.approve(&ada, hold);
    assert_eq!(it.check(deleting("draft")), Verdict::Seal);
}

#[test]
fn an_approval_covers_only_the_stakes_that_were_signed() {
    let mut it = Fixture::new();
    let (ada, hold) = (it.home.enrol(), it.hold(deleting("art")));
    it.approve(&ada, hold);
    let more = || losing(deleting("art"), &["art", "art/new"]);
    assert_eq!(it.hold(more()), hold);
    assert_eq!(it.kernel.holds().unwrap()[0].approved_by, [""; 0]);
    it.approve(&ada, hold);
    assert_eq!(it.check(more()), Verdict::Seal);
}

#[test]
fn a_denial_reaches_the_agent_and_the_later_answer_stands() {
    let mut it = Fixture::new();
    let (ada, hold) = (it.home.enrol(), it.hold(deleting("draft")));
    it.approve(&ada, hold);
    it.kernel.deny(&hold.to_string(), "I need it.").unwrap();
    it.kernel.deny(&hold.short(), "").unwrap();
    let denied = it.judge(deleting("draft")).body;
    assert_eq!(denied.verdict, Verdict::Void);
    assert!(denied.reasons[0].to_string().contains("I need it."), "{:?}", denied.reasons);
    assert_eq!(states(&it), [HoldState::Denied]);

    it.approve(&ada, hold);
    assert_eq!(it.check(deleting("draft")), Verdict::Seal);
}

#[test]
fn a_denial_lapses_with_its_hold() {
    let mut it = Fixture::new();
    let hold = it.hold(deleting("draft"));
    it.kernel.deny(&hold.to_string(), "No.").unwrap();
    it.home.advance(it.limits().hold_seconds - 1);
    assert_eq!(it.check(deleting("draft")), Verdict::Void);
    it.home.advance(1);
    assert_ne!(it.hold(deleting("draft")), hold);
}

#[test]
fn only_a_queued_hold_can_be_answered() {
    let mut it = Fixture::new();
    let sealed = it.judge(writing()).id;
    refused(it.kernel.deny(&sealed.to_string(), ""), "is not a hold");
    let checked = it.request(deleting("draft"), Use::Check).apply(&mut it.kernel).unwrap().id;
    refused(it.kernel.deny(&checked.to_string(), ""), "was only a check");

    let (hold, retry) = (it.hold(deleting("draft")), it.judge(deleting("draft")).id);
    assert_eq!(it.kernel.deny(&retry.to_string(), "").unwrap(), hold);
}

#[test]
fn a_grant_covers_one_rule_and_target_in_one_workspace_until_its_time_is_up() {
    let mut it = Fixture::new();
    let (ada, hold) = (it.home.enrol(), it.hold(deleting("draft")));
    let grant = it.grant(&ada, hold);
    let reworded = Case { action: Hash::of("another command"), ..deleting("draft") };
    for covered in [deleting("draft"), deleting("draft"), reworded] {
        let verdict = it.judge(covered).body;
        assert_eq!((verdict.verdict, verdict.cites), (Verdict::Seal, vec![grant]));
    }
    let mut other_rule = deleting("draft");
    other_rule.effects[0].facts.uncovered = true;
    let other_machine = Case { reported_by: Some("laptop".into()), ..deleting("draft") };
    for uncovered in [deleting("other"), other_rule, other_machine] {
        assert_eq!(it.check(uncovered), Verdict::Hold);
    }

    it.home.advance(3599);
    assert_eq!(it.check(deleting("draft")), Verdict::Seal);
    it.home.advance(1);
    assert_eq!(it.check(deleting("draft")), Verdict::Hold);
    refused(it.kernel.revoke(&grant.to_string()), "no grant in force");
}

#[test]
fn a_revocation_ends_a_grant_and_the_unspent_verdicts_that_it_gave() {
    let mut it = Fixture::new();
    let (ada, hold) = (it.home.enrol(), it.hold(deleting("draft")));
    let grant = it.grant(&ada, hold);
    let verdict = it.judge(deleting("draft"));
    it.kernel.revoke(&grant.short()).unwrap();
    assert_eq!(it.check(deleting("draft")), Verdict::Hold);
    refused(it.start(&verdict, None), "now give HOLD");
    refused(it.kernel.revoke(&grant.short()), "no grant in force");
}

#[test]
fn a_rule_that_asks_for_two_takes_two_operators() {
    let mut it = Fixture::new();
    let ada = it.home.enrol();
    let bo = it.kernel.enrol("bo", PASSPHRASE, Some(&ada)).unwrap();
    it.project = Some(
        "[[rule]]\nid = 'pair'\nfloor = 'F3'\nverdict = 'HOLD'\napprovals = 2\nverbs = ['delete']\n\
         fact = 'Deletes take two.'\nnext = 'Ask.'\nfires = [{}]\nspares = [{verb = 'read'}]"
            .into(),
    );
    let hold = it.hold(deleting("draft"));
    it.approve(&ada, hold);
    it.approve(&ada, hold);
    assert_eq!(it.check(deleting("draft")), Verdict::Hold);
    it.approve(&bo, hold);
    assert_eq!(it.check(deleting("draft")), Verdict::Seal);
}

#[test]
fn an_agent_cannot_take_back_its_own_escalation() {
    let mut it = Fixture::new();
    let mut escalated = writing();
    escalated.circumstances.escalated = true;
    let hold = it.hold(escalated);
    assert_eq!(it.hold(writing()), hold);
}
