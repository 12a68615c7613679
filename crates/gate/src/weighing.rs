//! How grave an action is, on five scales. The rules decide the verdict; this describes the case.

use assize_record::body::Declared;
use assize_record::organ::{Callee, Nature};
use assize_record::{Case, Form, Kind, Observed, Place, Target, Verb};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Each scale runs from its mildest value to its gravest, and has the gravest of any effect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[expect(missing_docs, reason = "each field takes its type's definition")]
pub struct Weighing {
    pub action_class: ActionClass,
    pub blast_radius: BlastRadius,
    pub reversibility_level: Reversibility,
    pub entropy_pathway: Pathway,
    pub cooling: Heat,
}

/// What kind of thing an action does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all(serialize = "UPPERCASE", deserialize = "lowercase"))]
pub enum ActionClass {
    /// It changes nothing.
    #[default]
    Observe,
    /// It only adds files to the workspace, or works in scratch.
    Draft,
    /// It changes what is there.
    Mutate,
    /// It cannot be undone.
    Irreversible,
}

/// How far an action's changes reach.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BlastRadius {
    /// Nowhere that lasts.
    #[default]
    #[serde(rename = "self")]
    Own,
    /// The workspace.
    Session,
    /// The rest of this machine, or one other service.
    Organ,
    /// What others depend on.
    Federation,
}

/// Whether an action can be taken back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reversibility {
    /// By an undo.
    #[default]
    Reversible,
    /// Only by further work: an install, a push, a signal.
    Hard,
    /// Not at all.
    Irreversible,
}

/// What an action does to the information that there is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pathway {
    /// Nothing.
    #[default]
    Steady,
    /// It adds to it.
    Adds,
    /// It edits or moves it, or removes a copy.
    Rewrites,
    /// That cannot be read ahead.
    Opaque,
    /// It destroys an only copy, or what no snapshot reaches.
    Destroys,
}

/// Whether an action has to wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Heat {
    /// It has not.
    #[default]
    None,
    /// The cooling that it cites is over.
    Cooled,
    /// It has just failed, and nothing has changed since.
    Failing,
    /// It is set aside.
    Cooling,
}

impl Weighing {
    /// Weighs a case. What its caller `declared` can raise a scale, and never lower one. None where
    /// the action is not exact, so that its effects are not known.
    pub fn of(case: &Case, declared: &Declared) -> Option<Self> {
        let state = &case.circumstances;
        let cooling = match declared.contains_key("cooldown_entry_id") {
            _ if state.cooling => Heat::Cooling,
            _ if state.failures > 0 => Heat::Failing,
            true => Heat::Cooled,
            false => Heat::None,
        };
        let parts = case.effects.iter().map(Self::of_effect);
        let parts = parts.chain(case.calls.iter().map(Self::of_call));
        let all = parts.fold(Self::declared(declared), Self::or);
        (case.form == Form::Exact).then_some(Self { cooling, ..all })
    }

    /// A caller's own account of its action. A word that is on no scale says nothing.
    pub fn declared(declared: &Declared) -> Self {
        fn read<T: DeserializeOwned + Default>(declared: &Declared, name: &str) -> T {
            let word = declared.get(name).and_then(|word| word.as_str()).map(str::to_lowercase);
            word.and_then(|word| serde_json::from_value(word.into()).ok()).unwrap_or_default()
        }
        Self::on(
            read(declared, "action_class"),
            read(declared, "blast_radius"),
            read(declared, "reversibility_level"),
            read(declared, "entropy_pathway"),
        )
    }

    /// Whether an account like this calls for a person.
    pub fn is_grave(self) -> bool {
        self.reversibility_level == Reversibility::Irreversible
            || self.blast_radius == BlastRadius::Federation
    }

    /// To be irreversible on one of the two scales that say so is to be so on both.
    fn on(class: ActionClass, radius: BlastRadius, back: Reversibility, pathway: Pathway) -> Self {
        let (action_class, reversibility_level) = match (class, back) {
            (ActionClass::Irreversible, _) | (_, Reversibility::Irreversible) => {
                (ActionClass::Irreversible, Reversibility::Irreversible)
            }
            milder => milder,
        };
        Self {
            action_class,
            blast_radius: radius,
            reversibility_level,
            entropy_pathway: pathway,
            cooling: Heat::None,
        }
    }

    fn or(self, other: Self) -> Self {
        Self::on(
            self.action_class.max(other.action_class),
            self.blast_radius.max(other.blast_radius),
            self.reversibility_level.max(other.reversibility_level),
            self.entropy_pathway.max(other.entropy_pathway),
        )
    }

    /// An organ runs outside the sandbox, and keeps state that no snapshot holds.
    fn of_call(callee: &Callee) -> Self {
        let (class, back) = match callee.nature {
            Nature::Reads => Default::default(),
            Nature::Plain | Nature::Opaque => (ActionClass::Mutate, Reversibility::Hard),
        };
        Self::on(class, BlastRadius::Organ, back, Pathway::Steady)
    }

    fn of_effect(seen: &Observed) -> Self {
        use {BlastRadius::*, Pathway::*, Reversibility::*};
        let (radius, back, pathway) = match seen.effect.verb {
            _ if seen.facts.place == Place::Stream => return Self::default(),
            Verb::Inspect | Verb::Read | Verb::Authenticate => return Self::default(),
            Verb::Connect => return Self { blast_radius: Organ, ..Self::default() },
            Verb::Write | Verb::Chmod | Verb::Move | Verb::Delete | Verb::Wipe => {
                return Self::of_change(seen);
            }
            Verb::Execute if seen.facts.place != Place::Unknown => (Session, Reversible, Opaque),
            Verb::Execute | Verb::Install | Verb::RunDownload => (Organ, Hard, Opaque),
            Verb::Unconfine | Verb::Elevate => (Organ, Hard, Opaque),
            Verb::Send | Verb::Push => (Organ, Hard, Adds),
            Verb::Signal => (Organ, Hard, Rewrites),
            Verb::Administer | Verb::Operate => (Federation, Hard, Rewrites),
            Verb::Publish => (Federation, Irreversible, Adds),
            Verb::Destroy => (Federation, Irreversible, Destroys),
        };
        Self::on(ActionClass::Mutate, radius, back, pathway)
    }

    fn of_change(Observed { effect, facts }: &Observed) -> Self {
        use {BlastRadius::*, Pathway::*, Reversibility::*};
        let (radius, kept) = match facts.place {
            Place::Scratch | Place::Stream => (Own, true),
            Place::Workspace => (Session, true),
            Place::Cache | Place::Outside | Place::System => (Organ, true),
            Place::Elsewhere | Place::Unknown => (Organ, false),
            Place::Home | Place::Root | Place::Device | Place::Store => (Federation, false),
        };
        let removes = matches!(effect.verb, Verb::Delete | Verb::Wipe);
        let back = match kept {
            _ if facts.uncovered => Irreversible,
            false if removes || facts.place == Place::Device => Irreversible,
            _ if facts.clears_build_folder => Hard,
            true if !facts.rebuildable && facts.place != Place::Cache => Reversible,
            _ => Hard,
        };
        let pathway = match (effect.verb, facts.kind) {
            _ if facts.loss.count > 0 || back == Irreversible => Destroys,
            _ if !kept => Opaque,
            (Verb::Write, Kind::Absent) if matches!(effect.target, Target::Path(_)) => Adds,
            _ => Rewrites,
        };
        let drafts = (radius == Own && pathway != Destroys) || (radius, pathway) == (Session, Adds);
        let class = if drafts { ActionClass::Draft } else { ActionClass::Mutate };
        Self::on(class, radius, back, pathway)
    }
}
