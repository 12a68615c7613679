//! What has changed between the moment when an action was held or approved, and now.

use std::collections::{BTreeSet, HashSet};

use crate::{Case, Destination, Loss, Lost, Observed, Place, Reason, Target, Verb};

/// The effects that say where they land.
pub fn addressed(case: &Case) -> impl Iterator<Item = &Observed> {
    case.effects.iter().filter(|seen| !seen.facts.destination.is_empty())
}

/// How the destinations of `now` differ from those of `then`, as in `branch was a and is now b`.
pub fn moved(then: &Case, now: &Case) -> Option<String> {
    let all = |case| {
        let mut all = Destination::default();
        let settings = addressed(case).flat_map(|seen| &seen.facts.destination.settings);
        settings.for_each(|(name, value)| all.add(name, value));
        all
    };
    let changes = all(then).changes(&all(now));
    (!changes.is_empty()).then(|| changes.join("; "))
}

/// What the addressed effects of `now` would lose, and `is_known` does not know.
fn further(now: &Case, is_known: impl Fn(&Lost) -> bool) -> Option<String> {
    let lost = addressed(now).flat_map(|seen| &seen.facts.loss.items);
    let further = Vec::from_iter(lost.filter(|lost| !is_known(lost)).map(ToString::to_string));
    (!further.is_empty()).then(|| format!("it would now also lose {}", further.join(", ")))
}

/// The commits that `now` would drop, and that `shown` does not list.
pub fn further_losses(shown: &[Reason], now: &Case) -> Option<String> {
    let shown = BTreeSet::from_iter(shown.iter().flat_map(|reason| &reason.lost));
    // Of a list that was cut short, nobody can say what it left out.
    let is_cut = shown.iter().any(|line| line.starts_with("and ") && line.ends_with(" more"));
    further(now, |lost| is_cut || shown.contains(&lost.to_string()))
}

/// Why running `now` would not be what `then` showed.
pub fn other_than_shown(then: &Case, now: &Case) -> Option<String> {
    let matters = |Observed { effect, facts }: &&Observed| match effect.verb {
        Verb::Destroy | Verb::Publish | Verb::Administer | Verb::Push => true,
        verb => verb.changes_files() && !matches!(facts.place, Place::Scratch | Place::Stream),
    };
    let named = HashSet::<_>::from_iter(then.effects.iter().map(identity));
    let other = now.effects.iter().filter(matters).find(|seen| !named.contains(&identity(seen)));
    let losses = || addressed(then).map(|seen| &seen.facts.loss);
    let is_unlisted = |loss: &Loss| {
        loss.count > loss.items.len() as u64 && !losses().any(|known| known.digest == loss.digest)
    };
    let unlisted = addressed(now).any(|seen| is_unlisted(&seen.facts.loss));
    moved(then, now)
        .or_else(|| other.map(|seen| format!("it would now {}", seen.effect)))
        .or_else(|| unlisted.then(|| "it would now lose other commits".into()))
        .or_else(|| further(now, |lost| losses().any(|loss| loss.items.contains(lost))))
}

/// What an effect does, and where.
pub fn identity(seen: &Observed) -> (Verb, &Target, &[(String, String)]) {
    (seen.effect.verb, &seen.effect.target, &seen.facts.destination.settings)
}
