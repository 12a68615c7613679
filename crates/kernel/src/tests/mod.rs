//! The kernel's rules, on facts that the tests make up. No workspace exists.

mod holds;
mod home;
mod identity;
mod opt_out;
mod policy;
mod readers;
mod sessions;
mod verdicts;

use std::path::Path;

use assize_gate::Limits;
use assize_record::body::{Authority, Judgment, Start};
use assize_record::error::Result;
use assize_record::{
    Case, Effect, Facts, Hash, Kind, Lost, Observed, Place, Target, Verb, Verdict,
};

use self::home::{Home, PASSPHRASE, refused};
use crate::{
    Filed, JudgeAction, JudgeRequest, Kernel, Machine, Mask, OpenHold, Opening, Policy, Request,
    Signer, Stakes, StartAction, Ticket, Use,
};

const WORKSPACE: &str = "/project";

/// A proposal with one effect, on a file that nothing would be lost of.
fn case(verb: Verb, name: &str) -> Case {
    let target = Target::Path(format!("{WORKSPACE}/{name}"));
    let effect = Effect { verb, target, by: "tool".into(), address: None };
    let facts = Facts { place: Place::Workspace, kind: Kind::File, ..Facts::default() };
    Case {
        action: Hash::of(effect.to_string()),
        agent: "local".into(),
        session: "s".into(),
        cwd: WORKSPACE.into(),
        workspace: WORKSPACE.into(),
        effects: vec![Observed { effect, facts }],
        ..Case::default()
    }
}

fn reading() -> Case {
    case(Verb::Read, "notes")
}

fn writing() -> Case {
    case(Verb::Write, "notes")
}

/// The deletion of an only copy, which is held.
fn deleting(name: &str) -> Case {
    losing(case(Verb::Delete, name), &[name])
}

fn losing(mut case: Case, names: &[&str]) -> Case {
    let lost = |name: &&str| Lost { name: (*name).into(), what: "untracked".into() };
    case.effects[0].facts.loss = names.iter().map(lost).collect();
    case
}

fn rules(verdict: &Filed<Judgment>) -> Vec<&str> {
    verdict.body.reasons.iter().map(|reason| reason.rule.as_str()).collect()
}

struct Fixture {
    kernel: Kernel,
    home: Home,
    /// The text of the project's own policy.
    project: Option<String>,
}

impl Fixture {
    fn new() -> Self {
        let home = Home::new();
        Self { kernel: home.kernel(), home, project: None }
    }

    fn constitution(&self) -> assize_gate::Constitution {
        self.kernel.constitution_with(self.project.clone()).unwrap()
    }

    fn limits(&self) -> Limits {
        self.constitution().limits
    }

    fn request(&self, case: Case, purpose: Use) -> JudgeAction {
        let summary = case.effects[0].effect.to_string();
        let text = serde_json::json!({"steps": [{"run": summary}]}).to_string();
        let policy = Policy::of(&self.constitution());
        let request = JudgeRequest { case, policy, summary, text, purpose: "a test".into() };
        let (declared, because, nonce) = Default::default();
        JudgeAction { request, purpose, declared, because, nonce }
    }

    fn try_judge(&mut self, case: Case) -> Result<Filed<Judgment>> {
        self.request(case, Use::Run).apply(&mut self.kernel)
    }

    #[track_caller]
    fn judge(&mut self, case: Case) -> Filed<Judgment> {
        self.try_judge(case).unwrap()
    }

    #[track_caller]
    fn check(&mut self, case: Case) -> Verdict {
        self.request(case, Use::Check).apply(&mut self.kernel).unwrap().body.verdict
    }

    /// Proposes what must be held. Returns the hold's id.
    #[track_caller]
    fn hold(&mut self, case: Case) -> Hash {
        let verdict = self.judge(case);
        assert_eq!(verdict.body.verdict, Verdict::Hold);
        verdict.body.hold.unwrap_or(verdict.id)
    }

    /// What an operator would sign for, on the facts that were last proposed.
    fn stakes(&self, hold: Hash) -> Result<Stakes> {
        let (journal, constitution) = (self.kernel.journal(), self.constitution());
        let OpenHold::Action(hold) = journal.live_hold(&hold.to_string(), &constitution.limits)?
        else {
            panic!("{hold} holds no action")
        };
        journal.stakes(&hold, journal.latest(&hold)?.body, &constitution)
    }

    /// Returns the approval's id.
    #[track_caller]
    fn approve(&mut self, signer: &Signer, hold: Hash) -> Hash {
        let stakes = self.stakes(hold).unwrap();
        self.kernel.approve(signer, &stakes).unwrap().id
    }

    /// Grants a hold's one rule and target for an hour. Returns the grant's id.
    #[track_caller]
    fn grant(&mut self, signer: &Signer, hold: Hash) -> Hash {
        let (stakes, hour) = (self.stakes(hold).unwrap(), jiff::SignedDuration::from_hours(1));
        self.kernel.grant(signer, &stakes, hour).unwrap()[0].id
    }

    /// Spends a verdict, on `fresh` facts or else on those that were judged.
    fn start(&mut self, verdict: &Filed<Judgment>, fresh: Option<Case>) -> Result<Filed<Start>> {
        let Judgment { summary, case, .. } = verdict.body.clone();
        let start = Start {
            verdict: Some(verdict.id),
            summary,
            agent: case.agent,
            session: case.session,
            cwd: case.cwd,
            workspace: Some(case.workspace),
            reported_by: None,
            git_common: None,
            authority: Authority::Gate,
            node: None,
            hosted: false,
            before: None,
            outside: Vec::new(),
            uncovered: Vec::new(),
            open: Vec::new(),
            undoes: Vec::new(),
            restores: None,
        };
        let (policy, verdict) = (Policy::of(&self.constitution()), Some(verdict.clone()));
        Ok(StartAction { start, fresh, policy, verdict }.apply(&mut self.kernel)?.0)
    }

    fn open_session(&mut self, opening: Opening) -> Result<Ticket> {
        let (constitution, opening) =
            (self.constitution(), Opening { purpose: "a test".into(), ..opening });
        self.kernel.open_session(Path::new(WORKSPACE), &constitution, &Mask::of([]), opening)
    }

    /// A handle that acts for the bearer of `token`, as a server's does.
    fn kernel_for(&self, token: &str) -> Kernel {
        let mut kernel = self.home.kernel();
        kernel.present(Some(token));
        kernel
    }
}
