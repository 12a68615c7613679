//! What a replay gives again, and what it catches.

use std::fs;
use std::rc::Rc;

use assize_kernel::{Caller, Opening};
use assize_ledger::{Draft, Ledger, Query};
use assize_reason::encoder::LazyEncoder;
use assize_record::error::Result;
use assize_record::identity::SessionAuthority;
use assize_record::{Action, Hash, Step, Verdict};
use assize_runner::{Decision, Review, Runner};
use serde_json::{Value, json};

use super::*;
use crate::replay::{Audit, AuditInput};

/// A workspace whose file `draft` is an only copy.
struct Project {
    runner: Runner,
    caller: Caller,
    home: Home,
}

impl Project {
    fn new() -> Self {
        let home = Home::new();
        let runner = Runner::on(home.machine()).unwrap();
        let caller = runner.kernel().caller(home.folder("project")).unwrap();
        fs::write(caller.cwd.join("draft"), "the only copy").unwrap();
        Self { runner, caller, home }
    }

    fn judge(&mut self, command: &str) -> Result<Decision> {
        self.runner.judge(&self.caller, Action::of(Step::Run(command.into())).into())
    }

    /// Has the deletion of `draft` held, and looks at that hold.
    fn held(&mut self) -> Review {
        let hold = self.judge("rm draft").unwrap().hold_id.unwrap();
        self.runner.review(&self.runner.journal().known(hold).unwrap()).unwrap()
    }

    fn replay(&self) -> Result<Audit> {
        let encoder = LazyEncoder::of(self.runner.machine(), Rc::new(|_| {}));
        AuditInput::Store(self.runner.kernel()).replay(None, &encoder)
    }

    fn last_body(&self, kind: &str) -> Value {
        let query = Query { kind: Some(kind.into()), limit: Some(1), ..Query::default() };
        self.runner.journal().reader.find(&query).unwrap().remove(0).entry.body
    }

    /// Seals what only the holder of the ledger's key can.
    fn slip_in(&self, kind: &str, tags: Vec<String>, body: Value) -> Hash {
        let (time, kind, chain) = (self.runner.kernel().now(), kind.into(), "kernel".into());
        let draft = Draft { time, kind, chain, tags, body, attachments: Vec::new() };
        let mut ledger = Ledger::open(&self.runner.machine().store).unwrap();
        ledger.write(|tx| tx.append(draft)).unwrap().id
    }
}

#[test]
fn a_refusal_for_a_sessions_authority_replays() {
    let mut project = Project::new();
    let authority = Some(SessionAuthority::ObserveOnly);
    let opening = Opening { purpose: "a test".into(), authority, ..Opening::default() };
    let ticket = project.runner.open_session(&project.caller.cwd, opening).unwrap();
    project.caller.session = ticket.session_id;
    refused(project.judge("touch a"), "F11");
    assert_eq!(project.last_body("verdict")["verdict"], "VOID");
    let audit = project.replay().unwrap();
    assert_eq!((audit.replayed, audit.mismatches.len()), (1, 0));
}

#[test]
fn a_verdict_replays_after_the_grant_that_it_counted_has_run_out() {
    let mut project = Project::new();
    let (ada, review) = (project.home.enrol(), project.held());
    project.home.kernel().grant(&ada, &review.stakes, jiff::SignedDuration::from_hours(1)).unwrap();
    assert_eq!(project.judge("rm draft").unwrap().verdict, Verdict::Seal);
    project.home.advance(3600);
    assert_eq!(project.judge("rm draft").unwrap().verdict, Verdict::Hold);
    let audit = project.replay().unwrap();
    assert_eq!((audit.replayed, audit.signatures, audit.mismatches.len()), (3, 2, 0));
}

#[test]
fn a_verdict_that_its_case_does_not_give_is_a_mismatch() {
    let mut project = Project::new();
    project.held();
    let mut verdict = project.last_body("verdict");
    (verdict["verdict"], verdict["reasons"]) = (json!("SEAL"), json!([]));
    let id = project.slip_in("verdict", Vec::new(), verdict);
    let found = project.replay().unwrap().mismatches;
    let found = Vec::from_iter(found.iter().map(|it| (it.id, it.sealed, it.replayed)));
    assert_eq!(found, [(id, Verdict::Seal, Verdict::Hold)]);
}

#[test]
fn an_approval_that_is_sealed_twice_does_not_count_twice() {
    let mut project = Project::new();
    let (ada, review) = (project.home.enrol(), project.held());
    project.home.kernel().approve(&ada, &review.stakes).unwrap();
    project.judge("rm draft").unwrap();
    project.replay().unwrap();

    let (approval, mut verdict) = (project.last_body("approval"), project.last_body("verdict"));
    let copy = json!(project.slip_in("approval", Vec::new(), approval));
    (verdict["case"]["approvals"][0]["entry"], verdict["cites"][0]) = (copy.clone(), copy);
    project.slip_in("verdict", Vec::new(), verdict);
    refused(project.replay(), "had ended");
}

#[test]
fn a_tag_does_not_spare_an_entry_its_checks() {
    let project = Project::new();
    project.home.kernel().adopt(&project.home.enrol(), None).unwrap();
    let mut forged = project.last_body("policy");
    forged["statement"]["says"]["text"] = json!("");
    project.slip_in("policy", vec!["withheld".into()], forged);
    refused(AuditInput::Store(project.runner.kernel()).verify(), "not the signature");
}

#[test]
fn an_operator_who_was_removed_signs_nothing_later_in_the_log() {
    let project = Project::new();
    let (ada, mut kernel) = (project.home.enrol(), project.home.kernel());
    let bo = kernel.enrol("bo", home::PASSPHRASE, Some(&ada)).unwrap();
    kernel.adopt(&bo, None).unwrap();
    project.home.advance(1);
    kernel.remove_operator(&ada, "bo", "").unwrap();
    assert_eq!(project.replay().unwrap().signatures, 4);

    // The time in a statement is its signer's word, so its place in the log decides.
    project.slip_in("policy", Vec::new(), project.last_body("policy"));
    refused(AuditInput::Store(&kernel).verify(), "bo was removed");
}
