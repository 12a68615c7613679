//! The authority that a session asked for. No constitution and no signature widens it.

use assize_record::identity::SessionAuthority;
use assize_record::{Case, Floor, Observed, Place, Reason, Verb};

/// The rule that a verdict names when an action is beyond its session's authority.
pub const AUTHORITY_RULE: &str = "session-authority";

/// Why a case is beyond its session's authority, if it is.
pub(crate) fn beyond_authority(case: &Case) -> Option<Reason> {
    let authority = case.circumstances.authority?;
    let seen = case.effects.iter().find(|seen| needed(seen) > authority)?;
    let (effect, needed) = (&seen.effect, needed(seen));
    Some(Reason {
        floor: Floor::F11,
        rule: AUTHORITY_RULE.into(),
        fact: format!("This session has the authority {authority}, and `{effect}` takes {needed}."),
        lost: Vec::new(),
        next: "Open another session for it.".into(),
    })
}

/// The least authority that an effect takes.
fn needed(Observed { effect, facts }: &Observed) -> SessionAuthority {
    match (effect.verb, facts.place) {
        (Verb::Inspect | Verb::Read, _) | (_, Place::Stream) => SessionAuthority::ObserveOnly,
        (Verb::Execute, _) => SessionAuthority::LimitedMutate,
        (verb, Place::Workspace | Place::Scratch) if verb.changes_files() => {
            SessionAuthority::LimitedMutate
        }
        _ => SessionAuthority::Full,
    }
}
