//! The fresh look that an operator gets before signing.

use assize_record::Hash;

use super::*;
use crate::Review;

fn review(project: &Project, hold: Hash) -> Review {
    project.runner.review(&project.runner.journal().known(hold).unwrap()).unwrap()
}

#[test]
fn an_approval_covers_what_the_review_showed_and_nothing_that_came_later() {
    let mut project = Project::new();
    let (ada, agent) = (project.home.enrol(), caller("s", &project.root));
    let hold = |project: &mut Project| {
        let decision = project.runner.judge(&agent, call("rm -r art").action.into()).unwrap();
        decision.hold_id.unwrap()
    };
    project.shell("mkdir art; echo 'only copy' > art/draft.txt");
    let id = hold(&mut project);
    let first = review(&project, id);
    project.runner.kernel_mut().approve(&ada, &first.stakes).unwrap();

    project.shell("echo 'also the only copy' > art/new.txt");
    let second = review(&project, id);
    assert_ne!(second.stakes.digest, first.stakes.digest);
    assert!(project.runner.loss(&second).unwrap().contains("-also the only copy"));
    assert_eq!(hold(&mut project), id);

    project.runner.kernel_mut().approve(&ada, &second.stakes).unwrap();
    assert!(listed(&project.run("rm -r art").changes).contains(&"Deleted art/new.txt".into()));
}
