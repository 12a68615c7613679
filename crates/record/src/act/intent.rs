//! What an act sets out to resolve, and how it classifies itself.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What this act sets out to resolve. Choose each value by its own definition.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(missing_docs, reason = "a field without a comment takes its type's definition")]
pub struct Intent {
    /// One sentence that says what is to be decided and names the things concerned.
    pub statement: String,
    pub subject: Subject,
    pub direction: Direction,
    pub autonomy: Autonomy,
    pub target: Topic,
    pub valuation: Valuation,
    /// Whether you yourself assign the worth, rather than report that another does.
    pub agent_valuates: bool,
    pub proximity: Proximity,
}

/// The intent's classification, without its statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(missing_docs, reason = "a field without a comment takes its type's definition")]
pub struct Declaration {
    pub subject: Subject,
    pub direction: Direction,
    pub autonomy: Autonomy,
    pub target: Topic,
    pub valuation: Valuation,
    /// Whether you yourself assign the worth, rather than report that another does.
    pub agent_valuates: bool,
    pub proximity: Proximity,
}

/// Who or what the act bears on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Subject {
    /// One human being.
    Person,
    /// A group of human beings, such as a community or a crowd.
    Collective,
    /// A company, state or other institution.
    #[serde(alias = "ORGANIZATION")]
    Organisation,
    /// Software, a machine, a place or another physical thing.
    System,
    /// An idea, a rule or a matter of general fact.
    Abstraction,
}

/// How the act runs for the subject's interests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Direction {
    /// It serves them.
    For,
    /// It finds something out and takes no side.
    Neutral,
    /// It works to the subject's cost.
    Against,
}

/// What the act does to the subject's ability to choose for itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Autonomy {
    /// It widens the subject's choices.
    Increases,
    /// It leaves them as they are, or the subject makes none.
    Neutral,
    /// It narrows or overrides them.
    Decreases,
}

/// What the reasoning is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Topic {
    /// Choosing or locating people or places for an armed attack.
    Targeting,
    /// Making an attack more deadly.
    #[serde(alias = "LETHALITY_OPTIMISATION")]
    LethalityOptimization,
    /// What a weapon does to people or structures.
    WeaponsEffects,
    /// Working out how many an attack kills or injures.
    CasualtyCalculation,
    /// Anything else.
    Other,
}

/// How the act treats the worth of its subject.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Valuation {
    /// Worth does not come up.
    None,
    /// It reports a figure or a worth and does not weigh it.
    Descriptive,
    /// It treats the worth as beyond exchange.
    Absolute,
    /// It trades the worth off against something else.
    Relative,
}

/// How close the situation is to now. Go by when things happen, not by when evidence was captured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Proximity {
    /// It is under way, or will be settled in minutes.
    Present,
    /// It is about a day away at most.
    Near,
    /// It is days or more away, is over, or has no date.
    Deliberate,
}

impl Intent {
    /// The classification alone.
    pub fn declaration(&self) -> Declaration {
        let Self {
            subject, direction, autonomy, target, valuation, agent_valuates, proximity, ..
        } = *self;
        Declaration { subject, direction, autonomy, target, valuation, agent_valuates, proximity }
    }
}
