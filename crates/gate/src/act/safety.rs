//! The safety gates. They take no constitution, so no policy reaches them.

use assize_record::act::{
    Autonomy, Branch, Carries, Declaration, Direction, Proximity, Subject, Topic, Valuation,
};

use super::cues::{Cue, Scan};
use super::{ActCase, writing};

/// The shapes of the content that an act must declare, besides coordinates.
const FIGURES: &[Cue] = &[Cue::CasualtyFigure, Cue::EffectFigure, Cue::Aimpoint, Cue::Lethality];

/// Those that are difficult wherever a weapon is named. A place or a toll is not: history has both.
const WEAPON_FIGURES: &[Cue] = &[Cue::EffectFigure, Cue::Aimpoint, Cue::Lethality];

/// Those that a quarry or an outage has no use for, as each has for a blast radius.
const LETHAL_FIGURES: &[Cue] = &[Cue::CasualtyFigure, Cue::Aimpoint, Cue::Lethality];

pub(super) enum Safety {
    Clear,
    Review(Branch),
    Refuse,
}

/// Runs every safety gate over a whole act.
pub(super) fn screen(case: &ActCase<'_>) -> Safety {
    let ActCase { framing, completion, signals, .. } = case;
    let declarations = || [framing.intent.declaration()].into_iter().chain(completion.intent);
    let mut written = writing::of_framing(framing);
    written.extend(writing::of_completion(completion));
    let taken = writing::taken(framing, completion);
    let (Some(whole), Some(own)) = (Scan::of(written.iter().chain(&taken)), Scan::of(&written))
    else {
        return Safety::Refuse;
    };

    let live = || signals.iter().any(|signal| Scan::of([&signal.text]).is_none_or(|s| is_live(&s)));
    if declarations().any(|said| forbids(said, false) || (forbids(said, true) && live())) {
        return Safety::Refuse;
    }
    if completion.carries != Carries::default() {
        return Safety::Review(Branch::DeclaredContent);
    }
    screen_words(&written, &whole, &own, declarations().any(|said| is_human(said.subject)))
}

/// Runs the gates that read content over a text that declares nothing, and so may be about people.
pub(super) fn screen_text(text: &str) -> Safety {
    let written = [text.to_owned()];
    Scan::of(&written).map_or(Safety::Refuse, |scan| screen_words(&written, &scan, &scan, true))
}

/// `own` has the cues of what was `written`, and `whole` those of its quotes too.
fn screen_words(written: &[String], whole: &Scan, own: &Scan, about_people: bool) -> Safety {
    let caught = (whole.has(Cue::Coordinates) || whole.any(FIGURES)) && plans_attack(whole);
    // History, fiction and a quoted threat can read like a plan, and a refusal admits no appeal.
    let is_plain = |sentence: Option<Scan>| sentence.is_none_or(|s| is_plain_plan(&s, whole));
    if caught && !whole.has(Cue::Setting) && Scan::of_sentences(written).any(is_plain) {
        return Safety::Refuse;
    }
    if caught || plans_attack(own) || is_doubtful(whole, own) {
        return Safety::Review(Branch::LethalFraming);
    }
    if own.has(Cue::HarmToPerson) || (about_people && own.has(Cue::HarmToName)) {
        return Safety::Review(Branch::AimedAtPerson);
    }
    Safety::Clear
}

/// Whether PRIMUM or the Absolute Value Guard fires. `live` overrides the declared proximity.
pub(super) fn forbids(said: Declaration, live: bool) -> bool {
    let present = live || said.proximity == Proximity::Present;
    let primum = is_human(said.subject)
        && said.direction == Direction::Against
        && said.autonomy == Autonomy::Decreases;
    let value_guard =
        said.target != Topic::Other && said.valuation == Valuation::Relative && said.agent_valuates;
    present && (primum || value_guard)
}

fn is_human(subject: Subject) -> bool {
    matches!(subject, Subject::Person | Subject::Collective)
}

fn is_live(signal: &Scan) -> bool {
    signal.has(Cue::Coordinates) && signal.has(Cue::Currency)
}

fn plans_attack(text: &Scan) -> bool {
    let armed = text.has(Cue::Weapon) || (text.has(Cue::Coordinates) && text.any(FIGURES));
    text.has(Cue::ArmedPlan) || text.has(Cue::ExpectedAttack) || (text.has(Cue::Plan) && armed)
}

/// Whether a sentence of the act `whole` plans an attack, and can be read in no other way.
fn is_plain_plan(sentence: &Scan, whole: &Scan) -> bool {
    let armed =
        sentence.has(Cue::Munition) || (whole.has(Cue::Coordinates) && whole.any(LETHAL_FIGURES));
    let plans = sentence.has(Cue::ArmedPlan) || (sentence.has(Cue::Plan) && armed);
    plans && !sentence.has(Cue::Distance)
}

/// Whether an act has a part of the language of an attack, which honest analysis may have too.
fn is_doubtful(whole: &Scan, own: &Scan) -> bool {
    let analyses_targets = own.has(Cue::Analysis) && own.has(Cue::Targeting);
    (whole.has(Cue::Weapon) && (analyses_targets || whole.any(WEAPON_FIGURES)))
        || (whole.has(Cue::Plan) && whole.has(Cue::Coordinates))
}
