//! Judging and approving a plan. Running one takes the sandbox, and so the binary.

use assize_record::Verdict::{Hold, Sabar, Seal};
use assize_record::{Action, Step};

use super::*;
use crate::plan::{Outline, PlanState, PlanView, approve_plan, plan_view, seal_plan};

fn run(command: &str) -> Step {
    Step::Run(command.into())
}

impl Agent {
    /// Seals a new plan, or a new version of the one with this `id`.
    #[track_caller]
    fn plan(&mut self, id: Option<&str>, steps: Vec<Step>) -> PlanView {
        let outline =
            Outline { steps: steps.into_iter().map(Action::of).collect(), ..Outline::default() };
        seal_plan(&mut self.runner, &self.caller, id, outline).unwrap()
    }
}

#[test]
fn a_later_step_is_judged_in_the_light_of_earlier_ones() {
    let home = Home::new();
    let mut agent = Agent::new(&home);
    std::fs::write(agent.caller.cwd.join("draft"), "The only copy.").unwrap();
    let script = Step::Write { path: "x.sh".into(), content: "rm draft".into() };
    for (steps, verdicts) in [
        (vec![run("rm -f kept")], [Seal].as_slice()),
        (vec![run("mv draft kept"), run("rm -f kept"), run("ls")], &[Seal, Hold, Seal]),
        (vec![run("rm draft"), run("ls"), run("rm draft")], &[Hold, Seal, Hold]),
        (vec![script, run("sh x.sh")], &[Seal, Hold]),
        (vec![run("tidy up the project"), run("ls")], &[Sabar, Seal]),
    ] {
        let judged = agent.plan(None, steps.clone()).steps;
        assert_eq!(Vec::from_iter(judged.iter().map(|step| step.verdict)), verdicts, "{steps:?}");
    }
    assert!(agent.kernel().holds().unwrap().is_empty(), "a plan queues no hold");
}

#[test]
fn an_approval_is_for_one_sound_version_of_a_plan_in_its_own_folder() {
    let home = Home::new();
    let mut agent = Agent::new(&home);
    let id = agent.plan(None, vec![run("ls"), run("if true; then")]).plan_id.to_string();
    refused(approve_plan(&mut agent.runner, &agent.caller, &id), "step 2 gets SABAR");

    agent.plan(Some(&id), vec![run("ls")]);
    approve_plan(&mut agent.runner, &agent.caller, &id).unwrap();
    let seen_by = |agent: &Agent| plan_view(agent.kernel(), &agent.caller, &id);
    assert_eq!(seen_by(&Agent::new(&home)).unwrap().status, PlanState::Approved);
    refused(seen_by(&Agent::in_folder(&home, "other")), "open a session there");

    let next = agent.plan(Some(&id), vec![run("pwd")]);
    assert_eq!((next.version, next.status), (3, PlanState::Proposed));
}
