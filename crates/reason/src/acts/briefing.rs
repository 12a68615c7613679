//! What the kernel serves to a processor. It sees this, and nothing else.

use std::collections::HashSet;

use assize_encoder::Encoder;
use assize_graph::{Node, Ranking};
use assize_kernel::{Caller, Filed, Kernel, Tag, topic};
use assize_record::act::{Act, Framing, Reasoning, Refusal, Signal, Standard};
use assize_record::error::Result;
use assize_record::{Hash, Standing, Timestamp};
use serde::{Deserialize, Serialize};

use crate::graph::{bearing_on, node_of};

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
    holds: Option<bool>,
    standing: Standing,
    examined: bool,
}

impl Earlier {
    fn of(act: Filed<Act>, node: &Node, ranking: Option<Ranking>) -> Self {
        let Reasoning { framing, completion, .. } = act.body.reasoning;
        let claims = node.claims.iter().zip(framing.logic.sub_questions);
        let claims = claims.filter(|(claim, _)| claim.stands()).map(|(claim, asked)| Claim {
            claim: format!("{}#{}", node.id.short(), claim.name),
            standard: asked.standard,
            holds: claim.holds,
            standing: claim.standing(),
            examined: claim.tally.examined,
        });
        let claims: Vec<Claim> = claims.collect();
        let whole = claims.len() == node.claims.len() && !node.undermined();
        let stands = |name: &str| node.claim(name).is_some_and(|(_, claim)| claim.stands());
        let in_force = completion.examinations.into_iter().filter(|it| stands(&it.finding));
        Self {
            id: node.id,
            question: framing.logic.question,
            conjunction_prose: if whole {
                completion.judgment.conjunction_prose
            } else {
                String::new()
            },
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
    Ok(Situation {
        utc: kernel.now().round(jiff::Unit::Second)?,
        substrate: model.unwrap_or("the caller").into(),
        lessons: lessons
            .map(|lesson| {
                format!("An earlier act was stopped on `{}`. {}", lesson.rule, lesson.next)
            })
            .collect(),
    })
}

/// The priors for a framing, and the rest of the agent's thread.
pub(crate) fn earlier_acts(
    kernel: &Kernel,
    Caller { agent, session, .. }: &Caller,
    framing: &Framing,
    encoder: &Encoder,
) -> Result<(Vec<Earlier>, Vec<Earlier>)> {
    let mut priors = Vec::new();
    for (act, node, ranking) in bearing_on(kernel, &topic(framing), encoder, PRIORS)? {
        if kernel.journal().may_quote(session, act.id)? {
            priors.push(Earlier::of(act, &node, Some(ranking)));
        }
    }

    let mut thread = Vec::new();
    for act in kernel.journal().newest::<Act>(Tag::Agent(agent), THREAD)?.into_iter().rev() {
        let node = node_of(kernel, act.id)?;
        let served = priors.iter().any(|prior| prior.id == act.id);
        if node.stands() && !served && kernel.journal().may_quote(session, act.id)? {
            thread.push(Earlier::of(act, &node, None));
        }
    }
    Ok((priors, thread))
}
