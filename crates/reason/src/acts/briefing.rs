//! What a processor is given: its situation, the evidence, and the earlier acts that bear on its intent.

use std::collections::HashSet;

use assize_encoder::Encoder;
use assize_graph::{Node, Ranking};
use assize_kernel::{Caller, Filed, Kernel, Tag, topic};
use assize_record::act::{Act, Framing, Lesson, Reasoning, Refusal, Signal, Standard, Value};
use assize_record::error::Result;
use assize_record::{Hash, Standing, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::graph::{bearing_on, belongs_in, node_of};

/// How many earlier acts are served as priors.
const PRIORS: usize = 5;
const THREAD: usize = 3;
/// How many of the agent's last refusals it is reminded of.
const REFUSALS: usize = 5;

/// What a processor knows before it frames. None of it is evidence.
#[derive(Clone, Debug, Serialize)]
pub struct Situation {
    /// The time now.
    pub utc: Timestamp,
    /// What the processor is.
    pub substrate: String,
    /// What the agent's last refusals teach.
    pub lessons: Vec<String>,
}

/// What a processor is given for the last pass.
#[derive(Clone, Debug, Serialize)]
pub struct Briefing {
    /// The turn's id.
    pub turn: Hash,
    /// The time, the substrate and lessons.
    #[serde(flatten)]
    pub situation: Situation,
    /// The agent's last acts, oldest first, unless they are among the priors.
    pub thread: Vec<Earlier>,
    /// The standing acts that bear on the intent, the best first.
    pub priors: Vec<Earlier>,
    /// Its own framing.
    pub framing: Framing,
    /// The evidence.
    pub signals: Vec<Signal>,
}

/// An earlier act, in the form in which the next one will give its own verdict.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Earlier {
    /// Its id.
    pub id: Hash,
    /// Its question.
    pub question: String,
    /// Its verdict, in prose. Empty once a claim that it makes or relies on has fallen, which the
    /// prose would repeat.
    pub conjunction_prose: String,
    /// Its findings that stand, which can be cited.
    pub claims: Vec<Claim>,
    /// It relies on a claim that has fallen.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub undermined: bool,
    /// What its defeats of other claims leave to be shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Standard>,
    /// Why it is among the priors.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ranking: Option<Ranking>,
}

/// One finding of an earlier act.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    claim: String,
    standard: Standard,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    observed: Option<Value>,
    holds: Option<bool>,
    standing: Standing,
    examined: bool,
}

impl Briefing {
    /// What a model reads: the same without hashes and scores, which cost tokens and tell it nothing.
    pub(crate) fn for_model(&self, faults: &[String]) -> Json {
        let brief = |mut fields: Json| {
            if let Json::Object(fields) = &mut fields {
                fields.retain(|name, value| {
                    !value.is_null() && value != "" && value != false && name != "ranking"
                });
            }
            fields
        };
        let signal = |Signal { id, sub_question, source, text, origin, captured, .. }: &Signal| {
            brief(json!({
                "id": id, "sub_question": sub_question, "source": source, "heading": origin.heading,
                "time": origin.modified.unwrap_or(*captured).strftime("%FT%RZ").to_string(),
                "project": origin.project, "author": origin.author, "own_word": origin.own_word,
                "text": text,
            }))
        };
        let [thread, priors] = [&self.thread, &self.priors]
            .map(|acts| Json::from_iter(acts.iter().map(|it| brief(json!(it)))));
        let signals = Json::from_iter(self.signals.iter().map(signal));
        json!({ "situation": self.situation, "thread": thread, "priors": priors, "signals": signals, "faults": faults })
    }
}

impl Earlier {
    /// The whole ids of its claims that evidence settled.
    pub(super) fn settled(&self) -> impl Iterator<Item = String> {
        let names = self
            .claims
            .iter()
            .filter(|it| it.holds.is_some())
            .filter_map(|it| it.claim.split_once('#'));
        names.map(|(_, name)| format!("{}#{name}", self.id))
    }

    fn of(act: Filed<Act>, node: &Node, ranking: Option<Ranking>) -> Self {
        let Reasoning { framing, completion, .. } = act.body.reasoning;
        let claims = node.claims.iter().zip(framing.logic.sub_questions);
        let claims = claims.filter(|(claim, _)| claim.stands()).map(|(claim, asked)| Claim {
            claim: format!("{}#{}", node.id.short(), claim.name),
            standard: asked.standard,
            observed: completion.finding(&claim.name).and_then(|it| it.observed.clone()),
            holds: claim.holds,
            standing: claim.standing(),
            examined: claim.tally.examined,
        });
        let claims: Vec<Claim> = claims.collect();
        let whole = claims.len() == node.claims.len() && !node.undermined();
        let prose = completion.judgment.conjunction_prose;
        let stands = |name: &str| node.claim(name).is_some_and(|(_, claim)| claim.stands());
        let in_force = completion.examinations.into_iter().filter(|it| stands(&it.finding));
        Self {
            id: node.id,
            question: framing.logic.question,
            conjunction_prose: if whole { prose } else { String::new() },
            claims,
            undermined: node.undermined(),
            doubts: in_force.filter_map(|examination| examination.residual_doubt).collect(),
            ranking,
        }
    }
}

pub(crate) fn situation_of(kernel: &Kernel, agent: &str, model: Option<&str>) -> Result<Situation> {
    let refusals = kernel.journal().newest::<Refusal>(Tag::Agent(agent), REFUSALS)?;
    let mut seen = HashSet::new();
    let lessons =
        refusals.iter().flat_map(|refusal| &refusal.body.lessons).filter(|l| seen.insert(&l.rule));
    let told = |it: &Lesson| format!("An earlier act was stopped on `{}`. {}", it.rule, it.next);
    let (utc, substrate) =
        (kernel.now().round(jiff::Unit::Second)?, model.unwrap_or("the caller").into());
    Ok(Situation { utc, substrate, lessons: lessons.map(told).collect() })
}

/// The priors for a framing, and the rest of the agent's thread.
pub(super) fn earlier_acts(
    kernel: &Kernel,
    Caller { agent, session, .. }: &Caller,
    (framing, project): (&Framing, Option<&str>),
    encoder: &Encoder,
) -> Result<(Vec<Earlier>, Vec<Earlier>)> {
    let mut priors = Vec::new();
    for (act, node, ranking) in bearing_on(kernel, (&topic(framing), project), encoder, PRIORS)? {
        if kernel.journal().may_quote(session, act.id)? {
            priors.push(Earlier::of(act, &node, Some(ranking)));
        }
    }

    let mut thread = Vec::new();
    for act in kernel.journal().newest::<Act>(Tag::Agent(agent), THREAD)?.into_iter().rev() {
        let node = node_of(kernel, act.id)?;
        let served = priors.iter().any(|prior| prior.id == act.id);
        if node.stands()
            && !served
            && belongs_in(&act.body, project)
            && kernel.journal().may_quote(session, act.id)?
        {
            thread.push(Earlier::of(act, &node, None));
        }
    }
    Ok((priors, thread))
}
