//! The constitution's rules on whose claims an act may examine, and what it may rely on.

use assize_record::{Ground, Reason, Verdict};

use super::ActCase;
use crate::Constitution;
use crate::ruling::{fill, reason, unevaluated};
use crate::view::View;

impl Constitution {
    /// A verdict and a reason for each citation that a rule forbids.
    pub(super) fn forbidden_citations(&self, case: &ActCase<'_>) -> Vec<(Verdict, Reason)> {
        let completion = case.completion;
        let relied = completion.relies_on.iter().map(|claim| (claim, None));
        let examined =
            completion.examinations.iter().map(|it| (&it.claim, Some(it.basis.bearing())));
        let mut forbidden = Vec::new();
        for (claim, bearing) in relied.chain(examined) {
            let Some(ground) = case.claims.iter().find(|ground| ground.id == *claim) else {
                continue;
            };
            let view = View::of_citation(case.agent, ground, bearing);
            for rule in self.rules().iter().filter(|rule| rule.concerns(&view)) {
                let request = view.request().map_err(|error| error.to_string());
                let why = match request.and_then(|request| rule.fires(&request)) {
                    Ok(false) => continue,
                    Ok(true) => {
                        let blanks = [("{by}", case.agent), ("{target}", &Ground::short(claim))];
                        reason(rule.floor, &rule.id, &fill(&rule.fact, &blanks), &rule.next)
                    }
                    Err(error) => unevaluated(rule, &error),
                };
                forbidden.push((rule.verdict, why));
            }
        }
        forbidden
    }
}
