//! The entries of a turn: the blind framing, the retrieval, and the act or its refusal.

use serde::{Deserialize, Serialize};

use super::{Branch, Completion, Framing, Metrics, Origin, Search, Signal, Standard};
use crate::{Floor, Ground, Hash, Timestamp, Verdict, canonical, is_default};

/// The first pass is over. It shows nothing of the act, and proves later that the standards came first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Framed {
    /// The agent.
    pub agent: String,
    /// The salted hash of the framing.
    pub commitment: Hash,
    /// When the turn lapses.
    pub expires: Timestamp,
}

/// The kernel has retrieved evidence for a turn. That of a second round covers the first too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Retrieved {
    /// The turn: the id of its framing.
    pub turn: Hash,
    /// The salted hash of the signals, without their texts.
    pub commitment: Hash,
}

/// An act was stopped. This says so, and not what it was. One that waits for review is its
/// attachment `act`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refusal {
    /// The agent.
    pub agent: String,
    /// The turn, unless the framing itself was refused.
    pub turn: Option<Hash>,
    /// The verdict.
    pub verdict: Verdict,
    /// What the agent is to learn from it.
    pub lessons: Vec<Lesson>,
    /// The hash of the constitution.
    pub constitution: Hash,
}

/// A reason for a refusal, without the fact behind it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lesson {
    /// The floor.
    pub floor: Floor,
    /// The check that failed.
    pub rule: String,
    /// How to do better.
    pub next: String,
}

/// A person has read an act that was held, and answers for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attestation {
    /// The refusal that held it.
    pub hold: Hash,
    /// The branch on which it was held.
    pub branch: Branch,
    /// The `der_hash` of what they read.
    pub der_hash: Hash,
}

/// An attestation, as its act carries it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attested {
    /// The entry with the signature.
    pub entry: Hash,
    /// Who signed.
    pub operator: String,
    /// On which branch.
    pub branch: Branch,
    /// When they authenticated.
    pub time: Timestamp,
}

/// A committed act. The text of each signal is its attachment `signal:ID`, and the priors that it
/// was served are its attachment `priors`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Act {
    /// The reasoning.
    #[serde(flatten)]
    pub reasoning: Reasoning,
    /// The turn: the id of its framing.
    pub turn: Hash,
    /// The salt of the turn's two commitments.
    pub salt: Hash,
    /// The agent.
    pub agent: String,
    /// The session.
    pub session: String,
    /// The agent's act before this one.
    pub previous: Option<Hash>,
    /// The model that wrote it, called by the kernel. None where the caller wrote it, which does
    /// not prove that the framing was blind.
    pub model: Option<String>,
    /// The acts that it was served as priors.
    pub priors: Vec<Hash>,
    /// Each claim that it examines, as that claim stood in its own act.
    #[serde(default, skip_serializing_if = "is_default")]
    pub examined: Vec<Examined>,
    /// How each claim that it cites stood when the gate judged it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub grounds: Vec<Ground>,
    /// The searches and probes that failed, so that an outage is not read as a lack of evidence.
    #[serde(default, skip_serializing_if = "is_default")]
    pub faults: Vec<String>,
    /// What the gate computed.
    pub metrics: Metrics,
    /// The encoder behind the coherence.
    pub encoder: String,
    /// The entailment model. An act without one was judged by the first rules, which do not bind the
    /// answer to the findings.
    #[serde(default, skip_serializing_if = "is_default")]
    pub entailment: Option<String>,
    /// The project in which it was reasoned. An act without one belongs to all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub project: Option<String>,
    /// The folder in which its probes ran, if it has any.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cwd: Option<String>,
    /// The node that has its sources, where several share the ledger.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node: Option<Hash>,
    /// The claims that it was served, and that still stood when the gate judged it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub served: Vec<String>,
    /// What it searched for in its second round.
    #[serde(default, skip_serializing_if = "is_default")]
    pub searches: Vec<Search>,
    /// Its agent's earlier framings of the same question, which were served evidence and never
    /// committed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub abandoned: Vec<Abandoned>,
    /// The hash of the constitution.
    pub constitution: Hash,
    /// What it cost.
    pub cost: Cost,
    /// The person who let it through, if the gate alone did not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attested: Option<Attested>,
    /// The hashes over all of the above.
    pub seal: Seal,
}

/// A turn that saw its evidence, and was left.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Abandoned {
    /// The id of its framing.
    pub turn: Hash,
    /// The salt of that commitment.
    pub salt: Hash,
    /// What it had set.
    pub framing: Framing,
}

/// A claim has gone stale, or is no longer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recheck {
    /// What was found.
    pub summary: String,
    /// The claim.
    pub claim: String,
    /// Whether its sources have ceased to bear it out.
    pub stale: bool,
    /// The action that changed its source, or ran its probe again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub action: Option<Hash>,
}

/// What was reasoned, and from what.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reasoning {
    /// The first pass.
    pub framing: Framing,
    /// The evidence that the kernel retrieved.
    pub signals: Vec<Cited>,
    /// The last pass.
    pub completion: Completion,
}

/// A signal without its text, which stays erasable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields of a `Signal`")]
pub struct Cited {
    pub id: String,
    pub sub_question: String,
    pub source: String,
    pub place: String,
    pub document: Hash,
    pub captured: Timestamp,
    #[serde(flatten)]
    pub origin: Origin,
}

/// An examined claim, as its own act had it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Examined {
    /// The claim.
    pub claim: String,
    /// The standard that it was held to.
    pub criterion: Standard,
    /// How much of its act's judgment rested on it, in millionths.
    pub weight: i32,
    /// The grounding of its act, in millionths, or 0 if the claim was unsettled.
    pub strength: i32,
}

/// What a turn took.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cost {
    /// Tokens that the model read, as its server counted them.
    pub input_tokens: Option<u64>,
    /// Tokens that it wrote.
    pub output_tokens: Option<u64>,
    /// From the turn's start to the completion.
    pub milliseconds: u64,
    /// An estimate from the tokens, never a measurement.
    pub estimated_microwatt_hours: Option<u64>,
}

/// The four hashes of an act, the gate's two proofs, and its name in the graph.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seal {
    /// Of the reasoning.
    pub der_hash: Hash,
    /// Of the metrics, with the encoder and constitution behind them.
    pub audit_hash: Hash,
    /// Of those two, with the act's agent and place in their chain.
    pub entry_hash: Hash,
    /// Of the work behind it: its depth, its cost and what it builds on.
    pub cognitive_hash: Hash,
    /// That the safety gates ran over this reasoning and passed it, alone or by an attestation.
    pub conjunction_proof: Hash,
    /// That the kernel retrieved these signals: the commitment that it sealed before the completion.
    pub retrieval_proof: Hash,
    /// Exists only for an act that passed.
    pub judgment_node_id: String,
}

/// A hash that shows nothing of `value` until `salt` is known.
pub fn commitment(salt: Hash, value: &impl Serialize) -> Result<Hash, canonical::Error> {
    canonical::hash(&(salt, value))
}

impl Act {
    /// The project in which alone it is served as a prior. None if it has none, or all that it quotes
    /// was ingested for all.
    pub fn served_in(&self) -> Option<&str> {
        let mut quoted = self.reasoning.all_quoted().peekable();
        let is_for_all = quoted.peek().is_some() && quoted.all(|it| it.origin.project.is_none());
        self.project.as_deref().filter(|_| !is_for_all)
    }

    /// The seal that its other fields give.
    pub fn expected_seal(&self) -> Result<Seal, canonical::Error> {
        let Reasoning { signals, completion, .. } = &self.reasoning;
        let der_hash = canonical::hash(&self.reasoning)?;
        let audit_hash = canonical::hash(&(self.metrics, &self.encoder, self.constitution))?;
        let entry_hash =
            canonical::hash(&(der_hash, audit_hash, &self.agent, self.previous, self.turn))?;
        let conjunction_proof = canonical::hash(&("passed", der_hash, &self.attested))?;
        let builds_on = (&completion.relies_on, &self.examined, &self.priors);
        Ok(Seal {
            der_hash,
            audit_hash,
            entry_hash,
            cognitive_hash: canonical::hash(&(
                self.metrics.work,
                &self.model,
                self.cost,
                builds_on,
            ))?,
            conjunction_proof,
            retrieval_proof: commitment(self.salt, signals)?,
            judgment_node_id: format!("jn-{}", canonical::hash(&(entry_hash, conjunction_proof))?),
        })
    }
}

impl Reasoning {
    /// The signals that the finding for the sub-question `name` quotes, each with those words.
    pub fn quoted(&self, name: &str) -> impl Iterator<Item = (&Cited, &str)> {
        let quotes = self.completion.finding(name).into_iter().flat_map(|it| it.quotes());
        quotes.filter_map(|(id, quote)| Some((self.signals.iter().find(|it| it.id == id)?, quote)))
    }

    /// Every signal that it quotes.
    pub fn all_quoted(&self) -> impl Iterator<Item = &Cited> {
        let asked = self.framing.logic.sub_questions.iter();
        asked.flat_map(|sub| self.quoted(&sub.id)).map(|(cited, _)| cited)
    }
}

impl Cited {
    /// What is sealed of `signal`.
    pub fn of(signal: &Signal) -> Self {
        let Signal { id, sub_question, source, place, document, captured, origin, .. } =
            signal.clone();
        Self { id, sub_question, source, place, document, captured, origin }
    }

    /// Whether it is of a file, which can change.
    pub fn is_file(&self) -> bool {
        self.source.starts_with('/')
    }

    /// Its source and place, and its author if that is an agent.
    pub fn whence(&self) -> String {
        let how = if self.origin.own_word { "the own word of" } else { "written by an action of" };
        let author = self.origin.author.as_ref().map(|it| format!(", {how} {it}"));
        format!("{}, {}{}", self.source, self.place, author.unwrap_or_default())
    }

    /// The name of the attachment that holds its text.
    pub fn attachment(&self) -> String {
        format!("signal:{}", self.id)
    }

    /// The whole signal again.
    pub fn with_text(&self, text: String) -> Signal {
        let Self { id, sub_question, source, place, document, captured, origin } = self.clone();
        Signal { id, sub_question, text, source, place, document, captured, origin }
    }
}
