//! The permit: proof that the gate has just sealed this action. The forge runs nothing else.

use assize_record::{
    Action, Allowance, Case, Effect, Observed, Place, Role, Target, Verb, Verdict,
};

use crate::{Constitution, Ruling};

/// Leave to run one action, once. Only [`Constitution::admit`] makes one, and it cannot be copied.
#[derive(Debug)]
pub struct Permit {
    action: Action,
    allowance: Allowance,
}

/// The ruling on an action that may not run.
pub type Refusal = Box<Ruling>;

impl Permit {
    /// What the action may reach.
    pub fn allowance(&self) -> &Allowance {
        &self.allowance
    }

    /// Uses the permit up.
    pub fn spend(self) -> (Action, Allowance) {
        (self.action, self.allowance)
    }
}

impl Constitution {
    /// Judges `case`, which was gathered for `action`, and gives a permit if the verdict is SEAL.
    pub fn admit(&self, case: &Case, action: Action) -> Result<Permit, Refusal> {
        let ruling = self.judge(case);
        if ruling.verdict != Verdict::Seal {
            return Err(Box::new(ruling));
        }
        let seconds = action.needs.timeout.unwrap_or(self.limits.run_seconds);
        let allowance = allowance(case, seconds.min(self.limits.max_run_seconds));
        Ok(Permit { action, allowance })
    }
}

/// What a sealed `case` may reach.
pub fn allowance(case: &Case, timeout: u32) -> Allowance {
    let mut allowance = Allowance { timeout, ..Allowance::default() };
    for Observed { effect, facts } in &case.effects {
        let path = effect.target.path().map(str::to_owned);
        match effect.verb {
            verb if verb.changes_files() => {
                let open = matches!(facts.place, Place::Workspace | Place::Stream);
                allowance.write.extend(path.filter(|_| !open));
            }
            Verb::Read if facts.role == Role::Credential => allowance.read.extend(path),
            Verb::Authenticate if runs_alone(effect, case) => allowance.read.extend(path),
            Verb::Install | Verb::Connect | Verb::Send | Verb::Push => allowance.network = true,
            Verb::RunDownload | Verb::Destroy | Verb::Publish => allowance.network = true,
            Verb::Signal | Verb::Administer => allowance.signal = true,
            Verb::Unconfine | Verb::Elevate => allowance.unconfined = true,
            _ => {}
        }
    }
    for paths in [&mut allowance.write, &mut allowance.read] {
        paths.sort();
        paths.dedup();
    }
    allowance
}

/// The sandbox is one for the whole action, so a credential is opened to a known tool only where
/// no other unreadable code runs beside it.
fn runs_alone(user: &Effect, case: &Case) -> bool {
    let effects = case.effects.iter().map(|seen| &seen.effect);
    effects.filter(|effect| matches!(effect.verb, Verb::Execute | Verb::RunDownload)).all(
        |effect| {
            effect.by.program() == user.by.program() && !matches!(effect.target, Target::Unknown(_))
        },
    )
}
