//! What the kernel serves to a processor. It sees this, and nothing else.

use std::collections::HashSet;

use assize_encoder::Encoder;
use assize_ledger::Query;
use assize_record::act::{Act, Framing, Refusal, Signal, Standard};
use assize_record::{Hash, Timestamp};
use serde::{Deserialize, Serialize};

use crate::journal::{Tag, tagged};
use crate::{Filed, Kernel, Result};

/// How many earlier acts are served as priors, out of how many of the newest.
const PRIORS: usize = 5;
const CANDIDATES: usize = 1_000;
/// How many of those, by the words that they share with the intent, are compared by meaning.
const SHORTLIST: usize = 24;
/// The least similarity, in millionths, at which an act bears on an intent.
const RELEVANT: i32 = 300_000;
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
    /// The earlier acts that bear on the intent, the closest first.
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
    /// Its verdict, in prose.
    pub conjunction_prose: String,
    /// Its findings, which can be cited.
    pub claims: Vec<Claim>,
}

/// One finding of an earlier act.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    claim: String,
    standard: Standard,
    holds: Option<bool>,
}

impl Earlier {
    fn of(Filed { id, body, .. }: &Filed<Act>) -> Self {
        let (logic, completion) = (&body.reasoning.framing.logic, &body.reasoning.completion);
        let claims = logic.sub_questions.iter().map(|asked| Claim {
            claim: format!("{}#{}", id.short(), asked.id),
            standard: asked.standard.clone(),
            holds: completion.finding(&asked.id).and_then(|finding| finding.holds),
        });
        let conjunction_prose = completion.judgment.conjunction_prose.clone();
        Self {
            id: *id,
            question: logic.question.clone(),
            conjunction_prose,
            claims: claims.collect(),
        }
    }
}

impl Kernel {
    pub(super) fn situation(&self, agent: &str, model: Option<&str>) -> Result<Situation> {
        let query = Query { limit: Some(REFUSALS), ..tagged(Some(Tag::Agent(agent))) };
        let refusals = self.journal().find::<Refusal>(query)?;
        let mut seen = HashSet::new();
        let lessons = refusals
            .iter()
            .flat_map(|refusal| &refusal.body.lessons)
            .filter(|l| seen.insert(&l.rule));
        Ok(Situation {
            utc: Timestamp::now().round(jiff::Unit::Second)?,
            substrate: model.unwrap_or("the caller").into(),
            lessons: lessons
                .map(|lesson| {
                    format!("An earlier act was stopped on `{}`. {}", lesson.rule, lesson.next)
                })
                .collect(),
        })
    }

    /// The priors for a framing, and the rest of the agent's thread.
    pub(super) fn earlier(
        &self,
        agent: &str,
        framing: &Framing,
        encoder: &Encoder,
    ) -> Result<(Vec<Earlier>, Vec<Earlier>)> {
        let about =
            |framing: &Framing| format!("{} {}", framing.intent.statement, framing.logic.question);
        let words = |text: &str| -> HashSet<String> {
            text.split(|c: char| !c.is_alphanumeric())
                .filter(|w| w.len() > 3)
                .map(str::to_lowercase)
                .collect()
        };
        let (journal, wanted) = (self.journal(), about(framing));
        let (wanted_words, wanted) = (words(&wanted), encoder.encode(&wanted)?);

        let mut acts =
            journal.find::<Act>(Query { limit: Some(CANDIDATES), ..Query::default() })?;
        acts.sort_by_cached_key(|act| {
            std::cmp::Reverse(
                words(&about(&act.body.reasoning.framing)).intersection(&wanted_words).count(),
            )
        });
        let mut ranked = Vec::new();
        for act in acts.iter().take(SHORTLIST) {
            ranked.push((
                encoder.encode(&about(&act.body.reasoning.framing))?.similarity(&wanted),
                act,
            ));
        }
        ranked.retain(|(similarity, _)| *similarity >= RELEVANT);
        ranked.sort_by_key(|(similarity, act)| std::cmp::Reverse((*similarity, act.seq)));
        let priors: Vec<Earlier> =
            ranked.iter().take(PRIORS).map(|(_, act)| Earlier::of(act)).collect();

        let own = journal
            .find::<Act>(Query { limit: Some(THREAD), ..tagged(Some(Tag::Agent(agent))) })?;
        let thread = own.iter().rev().filter(|act| priors.iter().all(|prior| prior.id != act.id));
        let thread = thread.map(Earlier::of).collect();
        Ok((priors, thread))
    }
}
