//! Spending a verdict, and the facts that the ledger adds: stops, alarms, cooling and failures.

use assize_record::Ending;
use assize_record::body::{Notice, Receipt};

use super::*;
use crate::{CoolAction, FinishAction};

/// Runs `writing()` to this end, with no change to any file.
fn run(it: &mut Fixture, status: i32, notices: Vec<Notice>) {
    let verdict = it.judge(writing());
    let start = it.start(&verdict, None).unwrap();
    let receipt: Receipt = serde_json::from_value(serde_json::json!({
        "action": verdict.id, "summary": "", "session": "", "authority": Authority::Gate,
        "ending": Ending::Exited(status), "from": 0, "changes": [], "changed": 0, "enforced": {},
    }))
    .unwrap();
    let (verdict, (outputs, changed_protected, cut)) = (Some(verdict.body), Default::default());
    let finish = FinishAction {
        losses: Vec::new(),
        attempts: Vec::new(),
        start,
        verdict,
        receipt,
        notices,
        outputs,
        changed_protected,
        cut,
    };
    finish.apply(&mut it.kernel).unwrap();
}

#[test]
fn a_verdict_is_spent_once_and_a_check_never() {
    let mut it = Fixture::new();
    let verdict = it.judge(writing());
    assert_eq!(it.start(&verdict, None).unwrap().body.authority, Authority::Gate);
    refused(it.start(&verdict, None), "already been used");

    let check = it.request(writing(), Use::Check).apply(&mut it.kernel).unwrap();
    refused(it.start(&check, None), "only a check");
}

#[test]
fn a_verdict_expires() {
    let mut it = Fixture::new();
    let [early, late] = [(); 2].map(|()| it.judge(writing()));
    it.home.advance(it.limits().verdict_seconds - 1);
    it.start(&early, None).unwrap();
    it.home.advance(1);
    refused(it.start(&late, None), "has expired");
}

#[test]
fn a_start_is_judged_on_fresh_facts_and_a_refusal_spends_nothing() {
    let mut it = Fixture::new();
    let verdict = it.judge(case(Verb::Delete, "draft"));
    refused(it.start(&verdict, Some(deleting("draft"))), "now give HOLD");
    it.start(&verdict, Some(case(Verb::Delete, "draft"))).unwrap();
}

#[test]
fn a_nonce_works_once() {
    let mut it = Fixture::new();
    let mut judge = |nonce: &str| {
        let request = JudgeAction { nonce: Some(nonce.into()), ..it.request(reading(), Use::Run) };
        request.apply(&mut it.kernel)
    };
    judge("one").unwrap();
    refused(judge("one"), "nonce has been used");
    judge("two").unwrap();
}

#[test]
fn an_action_that_is_set_aside_waits_until_it_has_cooled() {
    let mut it = Fixture::new();
    let request = it.request(writing(), Use::Check).request;
    CoolAction { request, nonce: None }.apply(&mut it.kernel).unwrap();
    it.home.advance(it.limits().cooling_seconds - 1);
    assert_eq!(rules(&it.judge(writing())), ["cooling"]);
    assert_eq!(it.check(reading()), Verdict::Seal);
    it.home.advance(1);
    assert_eq!(it.check(writing()), Verdict::Seal);
}

#[test]
fn five_failures_in_a_row_stop_an_action_until_it_has_cooled() {
    let mut it = Fixture::new();
    for status in [1, 1, 0, 1, 1, 1, 1, 1] {
        run(&mut it, status, Vec::new());
    }
    it.home.advance(it.limits().cooling_seconds - 1);
    assert_eq!(rules(&it.judge(writing())), ["keeps-failing"]);
    it.home.advance(1);
    assert_eq!(it.check(writing()), Verdict::Seal);
}

#[test]
fn a_stop_refuses_reads_starts_and_approvals_until_an_operator_resumes() {
    let mut it = Fixture::new();
    let (ada, hold, verdict) = (it.home.enrol(), it.hold(deleting("draft")), it.judge(writing()));
    it.home.kernel().stop("Lunch.").unwrap();
    assert_eq!(rules(&it.judge(reading())), ["stopped"]);
    refused(it.start(&verdict, None), "now give VOID");
    refused(it.stakes(hold), "no approval can let this through");
    refused(it.kernel.journal().check_not_stopped(), "F13");

    it.kernel.resume(&ada, None).unwrap();
    it.start(&verdict, None).unwrap();
    it.kernel.stop("").unwrap();
    it.home.advance(365 * 24 * 3600);
    assert_eq!(it.check(reading()), Verdict::Void, "neither an older resume nor time lifts it");
}

#[test]
fn a_resume_lifts_no_stop_that_its_operator_has_not_seen() {
    let mut it = Fixture::new();
    let ada = it.home.enrol();
    it.kernel.stop("First.").unwrap();
    let seen = it.kernel.journal().size().unwrap();
    it.kernel.stop("Second.").unwrap();
    for wrong in [seen, seen + 2] {
        refused(it.kernel.resume(&ada, Some(wrong)), "changed since you read it");
    }
    assert_eq!(it.check(reading()), Verdict::Void);
    it.kernel.resume(&ada, Some(seen + 1)).unwrap();
    assert_eq!(it.check(reading()), Verdict::Seal);
}

#[test]
fn an_alarm_holds_the_changes_in_its_workspace_until_an_operator_resumes() {
    let mut it = Fixture::new();
    let (workspace, text) = (WORKSPACE.into(), "large.bin vanished".into());
    run(&mut it, 0, vec![Notice { action: None, workspace, text, alarm: true }]);
    assert_eq!(rules(&it.judge(case(Verb::Write, "other"))), ["alarm"]);
    assert_eq!(it.check(reading()), Verdict::Seal);
    assert_eq!(it.check(Case { workspace: "/elsewhere".into(), ..writing() }), Verdict::Seal);

    it.kernel.resume(&it.home.enrol(), None).unwrap();
    assert_eq!(it.check(writing()), Verdict::Seal);
}
