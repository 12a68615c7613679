//! Thinking about one act or draft: its derivation, its arithmetic, its assumptions, its weak points.

use assize_gate::{Checked, check_finding};
use assize_kernel::{Caller, Filed, Kernel, Tag};
use assize_record::act::Label::{Der, Int, Obs, Spec};
use assize_record::act::{Act, Bearing, Cited, Completion, Framing, Signal, SubQuestion};
use assize_record::error::{Error, Result};
use assize_record::{Ground, Hash, Standing};

use super::draft::draft_subject;
use super::survey::acts_meant;
use super::{Thinking, Thought, is_draft, result};
use crate::encoder::LazyEncoder;
use crate::graph::{Graph, around};

/// An act or a draft.
pub(crate) struct Subject {
    pub id: String,
    pub framing: Framing,
    pub completion: Completion,
    /// Its evidence, as far as that has not been erased.
    pub signals: Vec<Signal>,
    pub faults: Vec<String>,
    pub model: Option<String>,
    /// Its entry, once it is committed.
    pub act: Option<Filed<Act>>,
}

/// How exposed a claim is, from the most to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weakness {
    Faulty,
    Fallen,
    Unsettled,
    Contested,
    Untested,
    Upheld,
}

/// Redoes the arithmetic of the act or draft that `query` names, and looks for its quotes.
pub fn verify_act(
    kernel: &Kernel,
    caller: &Caller,
    query: Option<&str>,
    encoder: &LazyEncoder,
) -> Result<Thinking> {
    let subject = subject_of(kernel, caller, query, encoder)?;
    let mut steps = Vec::from_iter(subject.asked().flat_map(|sub| subject.checks(sub)));
    steps.push(subject.rollup());
    if let Some(Filed { body, .. }) = &subject.act {
        steps.push(match body.seal == body.expected_seal()? {
            true => Thought::new(Der, "Its four hashes follow from its fields."),
            false => Thought::fault("Its seal does not follow from its fields."),
        });
    }
    Ok(subject.checked(steps))
}

/// What an act or a draft takes for granted.
pub fn axioms(
    kernel: &Kernel,
    caller: &Caller,
    query: Option<&str>,
    encoder: &LazyEncoder,
) -> Result<Thinking> {
    let subject = subject_of(kernel, caller, query, encoder)?;
    let (logic, mut steps) = (&subject.framing.logic, Vec::new());
    for sub in subject.asked() {
        let (id, standard) = (subject.claim(sub), &sub.standard);
        steps.push(Thought::new(Spec, format!("`{standard}` is the right test.")).about(&id));
        let assumed = match subject.source(sub) {
            Some(Cited { source, captured, .. }) => {
                format!("{source}, as captured at {captured}, is true and still current.")
            }
            None => format!("The answer can do without evidence on: {}", sub.prompt),
        };
        steps.push(Thought::new(Int, assumed).about(&id));
    }
    let (rollup, total) = (logic.rollup, logic.sub_questions.len());
    let enough = format!("{rollup} of these {total}, and nothing else, decide: {}", logic.question);
    steps.push(Thought::new(Spec, enough));
    for ground in relied_on(kernel, &subject)?.iter().filter(|ground| !ground.held) {
        let text = "This claim, which it builds on, is right. No later act has held it.";
        steps.push(Thought::new(Int, text).about(&ground.id));
    }
    let missed = |fault| Thought::new(Int, format!("Nothing was missed for this: {fault}"));
    steps.extend(subject.faults.iter().map(missed));
    if subject.model.is_none() {
        steps.push(Thought::new(Int, "Its author set the standards before seeing the evidence."));
    }
    Ok(Thinking::of(Some(&subject.id), steps))
}

/// The claims of an act or a draft, the weakest first, each with what contests it.
pub fn reflect(
    kernel: &Kernel,
    caller: &Caller,
    query: Option<&str>,
    encoder: &LazyEncoder,
) -> Result<Thinking> {
    let subject = subject_of(kernel, caller, query, encoder)?;
    let graph = subject.act.as_ref().map(|act| around(kernel, &[act.id], 1)).transpose()?;
    let graph = graph.unwrap_or_default();
    let mut claims = Vec::from_iter(subject.asked().map(|sub| subject.weakness(sub, &graph)));
    for ground in relied_on(kernel, &subject)?.iter().filter(|ground| !ground.is_sound()) {
        let text = "It builds on this claim, which has fallen or relies on one that has.";
        claims.push((Weakness::Fallen, vec![Thought::new(Der, text).about(&ground.id)]));
    }
    claims.sort_by_key(|(weakness, _)| *weakness);
    let mut steps = Vec::from_iter(claims.into_iter().flat_map(|(_, steps)| steps));
    steps.push(subject.answer());
    Ok(Thinking::of(Some(&subject.id), steps))
}

/// The draft or act that `query` names, or the act nearest to its words. With none: the agent's
/// open draft, else its last act.
fn subject_of(
    kernel: &Kernel,
    caller: &Caller,
    query: Option<&str>,
    encoder: &LazyEncoder,
) -> Result<Subject> {
    if query.is_none_or(is_draft)
        && let Some(draft) = draft_subject(kernel, caller, query)?
    {
        return Ok(draft);
    }
    let (act, _) = claim_meant(kernel, caller, query, encoder)?;
    committed(kernel, act)
}

/// The act that `query` means, and the whole id of that act or of its claim.
pub(crate) fn claim_meant(
    kernel: &Kernel,
    caller: &Caller,
    query: Option<&str>,
    encoder: &LazyEncoder,
) -> Result<(Hash, String)> {
    let id = match query {
        Some(query) => acts_meant(kernel, query, encoder)?.into_iter().next(),
        None => {
            kernel.journal().last::<Act>(Tag::Agent(&caller.agent))?.map(|it| it.id.to_string())
        }
    };
    id.and_then(|id| Some((Ground::parse(&id)?.0, id))).ok_or_else(|| {
        let fault = "no committed act has that id or bears on those words";
        Error::Input(format!("{fault}; reason about it first, or see the atlas"))
    })
}

pub(crate) fn committed(kernel: &Kernel, id: Hash) -> Result<Subject> {
    let journal = kernel.journal();
    let act = journal.known::<Act>(id)?;
    let Act { reasoning, faults, model, .. } = act.body.clone();
    let mut signals = Vec::new();
    for cited in &reasoning.signals {
        let text = journal.attachment(act.seq, &cited.attachment())?;
        signals.extend(text.map(|text| cited.with_text(text)));
    }
    let (framing, completion) = (reasoning.framing, reasoning.completion);
    Ok(Subject { id: id.to_string(), framing, completion, signals, faults, model, act: Some(act) })
}

fn relied_on(kernel: &Kernel, subject: &Subject) -> Result<Vec<Ground>> {
    subject
        .completion
        .relies_on
        .iter()
        .filter_map(|id| kernel.journal().ground(id).transpose())
        .collect()
}

impl Subject {
    /// Each step from the standards to the answer.
    pub fn derivation(&self) -> Thinking {
        let mut steps = Vec::new();
        for sub in self.asked() {
            let standard = format!("{} The standard is `{}`.", sub.prompt, sub.standard);
            steps.push(Thought::new(Spec, standard).about(&self.claim(sub)));
            steps.extend(self.checks(sub));
        }
        for it in &self.completion.examinations {
            let text = format!("{}: {}", serde_json::json!(it.basis), it.argument);
            steps.push(Thought::new(Int, text).about(&it.claim));
        }
        let prose = Thought::new(Int, &self.completion.judgment.conjunction_prose);
        steps.extend([self.rollup(), prose, self.answer()]);
        self.checked(steps)
    }

    pub(crate) fn asked(&self) -> impl Iterator<Item = &SubQuestion> {
        self.framing.logic.sub_questions.iter()
    }

    /// The id of a finding. A draft's cannot be cited yet.
    pub(crate) fn claim(&self, sub: &SubQuestion) -> String {
        self.act.as_ref().map_or_else(|| sub.id.clone(), |act| format!("{}#{}", act.id, sub.id))
    }

    pub(crate) fn check<'a>(&'a self, sub: &'a SubQuestion) -> Checked<'a> {
        check_finding(sub, &self.completion.findings, &self.signals)
    }

    /// The signal that a finding quotes. An act's was checked when it was committed.
    fn source(&self, sub: &SubQuestion) -> Option<Cited> {
        let Some(act) = &self.act else { return self.check(sub).quotes.map(Cited::of) };
        let finding = self.completion.finding(&sub.id).filter(|it| it.quote.is_some())?;
        let id = finding.signal.as_deref()?.trim();
        act.body.reasoning.signals.iter().find(|cited| cited.id == id).cloned()
    }

    fn is_erased(&self, sub: &SubQuestion) -> bool {
        self.source(sub).is_some_and(|cited| self.signals.iter().all(|kept| kept.id != cited.id))
    }

    /// A finding's quote, which is OBS only if it is really there, and what follows from it.
    fn checks(&self, sub: &SubQuestion) -> Vec<Thought> {
        let (id, standard) = (self.claim(sub), &sub.standard);
        if self.is_erased(sub) {
            let text = "Its evidence has been erased, so the quote cannot be looked for.";
            return vec![Thought::new(Der, text).about(&id)];
        }
        let (Checked { quotes, fault }, finding) =
            (self.check(sub), self.completion.finding(&sub.id));
        let quote = finding.and_then(|it| it.quote.as_ref()).map(|quote| Thought {
            source: quotes.map(|signal| format!("{}, {}", signal.source, signal.place)),
            ..Thought::new(if quotes.is_some() { Obs } else { Int }, quote)
        });
        let follows = match (fault, finding.and_then(|it| Some((it.observed.as_ref()?, it.holds))))
        {
            (Some(fault), _) => Thought::fault(fault.to_string()),
            (None, Some((value, holds))) => {
                Thought::new(Der, format!("With {value}, `{standard}` {}.", result(holds)))
            }
            (None, None) => Thought::new(Der, format!("No evidence settles `{standard}`.")),
        };
        quote.into_iter().chain([follows]).map(|step| step.about(&id)).collect()
    }

    fn rollup(&self) -> Thought {
        let holds = |sub: &SubQuestion| self.completion.finding(&sub.id)?.holds;
        let (rollup, said) = (self.framing.logic.rollup, self.completion.judgment.holds);
        let due = rollup.apply(self.asked().map(holds));
        let text = format!("By the rollup {rollup} of the findings, the judgment {}", result(due));
        match due == said {
            true => Thought::new(Der, text + "."),
            false => Thought::fault(format!("{text}, but it says that it {}.", result(said))),
        }
    }

    fn answer(&self) -> Thought {
        let outcome = &self.completion.outcome;
        Thought::new(Int, format!("{} (confidence {})", outcome.answer, outcome.confidence))
    }

    fn checked(&self, steps: Vec<Thought>) -> Thinking {
        let faulty = steps.iter().any(|step| step.fault);
        let known = faulty || !self.asked().any(|sub| self.is_erased(sub));
        Thinking { ok: known.then_some(!faulty), ..Thinking::of(Some(&self.id), steps) }
    }

    /// How weak a claim is, in words too, and the examinations that were made of it.
    fn weakness(&self, sub: &SubQuestion, graph: &Graph) -> (Weakness, Vec<Thought>) {
        let (id, finding) = (self.claim(sub), self.completion.finding(&sub.id));
        let claim = graph.nodes.iter().flat_map(|act| &act.claims).find(|claim| claim.id == id);
        let standing = claim.map_or(Standing::Supported, |claim| claim.standing);
        let edges = Vec::from_iter(graph.edges.iter().filter(|edge| edge.to == id));
        let fault = self.act.is_none().then(|| self.check(sub).fault).flatten();
        let held = edges.iter().any(|edge| edge.in_force && edge.bearing == Bearing::Upheld);
        let (weakness, state) = match (standing, fault) {
            (_, Some(fault)) => (Weakness::Faulty, format!("is faulty. {fault}")),
            _ if standing.has_fallen() => (Weakness::Fallen, format!("is {standing}.")),
            _ if finding.is_none_or(|it| it.holds.is_none()) => {
                (Weakness::Unsettled, "is not settled by any evidence.".into())
            }
            (Standing::Reinstated, _) => (Weakness::Contested, "fell once, and came back.".into()),
            _ if held => (Weakness::Upheld, "was tested, and held.".into()),
            _ => {
                let served = self.signals.iter().filter(|it| it.sub_question == sub.id).count();
                let state = format!("is untested, and quotes one passage of the {served} served.");
                (Weakness::Untested, state)
            }
        };
        let own = Thought::new(Der, format!("The finding on `{}` {state}", sub.standard));
        let own = Thought { fault: weakness == Weakness::Faulty, ..own.about(&id) };
        (weakness, [own].into_iter().chain(edges.into_iter().map(Thought::of_edge)).collect())
    }
}
