//! Thinking before doing: drafts, and views of acts and of the graph. Nothing here commits anything
//! that has not gone through the ordinary gate.

mod draft;

use std::collections::BTreeMap;

use assize_gate::{Checked, check_finding};
use assize_kernel::{Caller, Filed, Kernel, Tag};
use assize_record::act::Label::{self, Der, Int, Obs, Spec};
use assize_record::act::{
    Act, Bearing, Cited, Completion, Framing, Signal, SubQuestion, TEXT_BYTES,
};
use assize_record::error::{Error, Result, within};
use assize_record::{Ground, Hash, Standing, text};
use serde::Serialize;

use self::draft::{DRAFT_PREFIX, draft_subject};
use crate::encoder::LazyEncoder;
use crate::graph::around;
use crate::graph::{Argument, ArgumentClaim, Edge, Graph, bearing_on, impact_of, supposing_fallen};

pub use draft::{Aim, Lead, Reasoned, judge_open_draft};
pub(crate) use draft::{commit_draft, draft_id};

/// How many steps one answer lists.
const LISTED_STEPS: usize = 40;

/// A question about a draft, an act or the graph. Each method is one way of thinking about it.
pub struct Inquiry<'a> {
    /// Whose graph it is.
    pub kernel: &'a Kernel,
    /// Who asks.
    pub caller: &'a Caller,
    /// A draft's, act's or claim's id, or words. None means the latest.
    pub query: Option<&'a str>,
    /// For finding acts by words.
    pub encoder: &'a LazyEncoder,
}

/// What one way of thinking found.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Thinking {
    /// The draft, act or claim that it is about.
    pub subject: Option<String>,
    /// The first of its steps.
    pub steps: Vec<Thought>,
    /// How many more there were.
    pub more_steps: Option<usize>,
    /// Whether the arithmetic and the quotes are sound, where they were and could be checked.
    pub ok: Option<bool>,
}

/// One step of thought.
#[derive(Clone, Debug, Serialize)]
pub struct Thought {
    /// What kind of statement it is.
    pub label: Label,
    /// The statement.
    pub text: String,
    /// The sub-question, claim, act or action that it concerns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub about: Option<String>,
    /// Where a quote stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// It reports a fault.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub fault: bool,
}

/// Whether `id` is spelled as a draft's.
pub fn is_draft(id: &str) -> bool {
    id.trim_start().starts_with(DRAFT_PREFIX)
}

impl Thinking {
    fn of(subject: Option<&str>, mut steps: Vec<Thought>) -> Self {
        let more_steps = steps.len().checked_sub(LISTED_STEPS).filter(|more| *more > 0);
        steps.truncate(LISTED_STEPS);
        Self { subject: subject.map(str::to_owned), steps, more_steps, ok: None }
    }
}

impl Thought {
    fn new(label: Label, text: impl Into<String>) -> Self {
        Self { label, text: text.into(), about: None, source: None, fault: false }
    }

    fn fault(text: impl Into<String>) -> Self {
        Self { fault: true, ..Self::new(Label::Der, text) }
    }

    fn about(self, id: &str) -> Self {
        Self { about: Some(Ground::short(id)), ..self }
    }
}

/// A finding or a judgment, in words.
fn result(holds: Option<bool>) -> &'static str {
    match holds {
        Some(true) => "holds",
        Some(false) => "does not hold",
        None => "is not settled",
    }
}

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

impl Inquiry<'_> {
    /// Redoes the arithmetic of the act or draft that `query` names, and looks for its quotes.
    pub fn verify(&self) -> Result<Thinking> {
        let subject = self.subject()?;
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
    pub fn axioms(&self) -> Result<Thinking> {
        let subject = self.subject()?;
        let (logic, mut steps) = (&subject.framing.logic, Vec::new());
        for sub in subject.asked() {
            let (id, standard) = (subject.claim(sub), &sub.standard);
            steps.push(Thought::new(Spec, format!("`{standard}` is the right test.")).about(&id));
            let assumed = match subject.source(sub) {
                Some(cited) => {
                    format!(
                        "{}, as captured at {}, is true and still current.",
                        cited.whence(),
                        cited.captured
                    )
                }
                None => format!("The answer can do without evidence on: {}", sub.prompt),
            };
            steps.push(Thought::new(Int, assumed).about(&id));
        }
        let (rollup, total) = (logic.rollup, logic.sub_questions.len());
        let enough =
            format!("{rollup} of these {total}, and nothing else, decide: {}", logic.question);
        steps.push(Thought::new(Spec, enough));
        for ground in self.relied_on(&subject)?.iter().filter(|ground| !ground.held) {
            let text = "This claim, which it builds on, is right. No later act has held it.";
            steps.push(Thought::new(Int, text).about(&ground.id));
        }
        let missed = |fault| Thought::new(Int, format!("Nothing was missed for this. {fault}"));
        steps.extend(subject.faults.iter().map(missed));
        for earlier in subject.act.iter().flat_map(|act| &act.body.abandoned) {
            let standards =
                earlier.framing.logic.sub_questions.iter().map(|it| format!("`{}`", it.standard));
            let standards = Vec::from_iter(standards).join(", ");
            steps.push(Thought::new(
                Int,
                format!(
                    "An earlier framing was rightly left once its evidence was seen: {standards}."
                ),
            ));
        }
        if subject.model.is_none() {
            steps.push(Thought::new(
                Int,
                "Its author set the standards before seeing the evidence.",
            ));
        }
        Ok(Thinking::of(Some(&subject.id), steps))
    }

    /// The claims of an act or a draft, the weakest first, each with what contests it.
    pub fn reflect(&self) -> Result<Thinking> {
        let subject = self.subject()?;
        let graph =
            subject.act.as_ref().map(|act| around(self.kernel, &[act.id], 1)).transpose()?;
        let graph = graph.unwrap_or_default();
        let mut claims = Vec::from_iter(subject.asked().map(|sub| subject.weakness(sub, &graph)));
        for ground in self.relied_on(&subject)?.iter().filter(|ground| !ground.is_sound()) {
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
    fn subject(&self) -> Result<Subject> {
        if self.query.is_none_or(is_draft)
            && let Some(draft) = draft_subject(self.kernel, self.caller, self.query)?
        {
            return Ok(draft);
        }
        committed(self.kernel, self.claim_meant()?.0)
    }

    /// The act that `query` means, and the whole id of that act or of its claim.
    fn claim_meant(&self) -> Result<(Hash, String)> {
        let own = Tag::Agent(&self.caller.agent);
        let id = match self.query {
            Some(query) => self.acts_meant(query)?.into_iter().next(),
            None => self.kernel.journal().last::<Act>(own)?.map(|it| it.id.to_string()),
        };
        id.and_then(|id| Some((Ground::parse(&id)?.0, id))).ok_or_else(|| {
            let fault = "no committed act has that id or bears on those words";
            Error::Input(format!("{fault}; reason about it first, or see the atlas"))
        })
    }

    fn relied_on(&self, subject: &Subject) -> Result<Vec<Ground>> {
        let ground = |id: &String| self.kernel.journal().ground(id).transpose();
        subject.completion.relies_on.iter().filter_map(ground).collect()
    }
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

impl Subject {
    /// Each step from the standards to the answer.
    fn derivation(&self) -> Thinking {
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
            source: quotes.map(|signal| Cited::of(signal).whence()),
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

    fn holds(&self, sub: &SubQuestion) -> Option<bool> {
        self.completion.finding(&sub.id)?.holds
    }

    /// What the judgment would be, were one finding to come out the other way.
    fn turned(&self, sub: &SubQuestion) -> Thought {
        let other = Some(self.holds(sub) != Some(true));
        let results = self.asked().map(|it| if it.id == sub.id { other } else { self.holds(it) });
        let judged = result(self.framing.logic.rollup.apply(results));
        let text = format!(
            "Suppose that `{}` {}. Then the judgment {judged}.",
            sub.standard,
            result(other)
        );
        Thought::new(Der, text).about(&self.claim(sub))
    }

    fn rollup(&self) -> Thought {
        let holds = |sub| self.holds(sub);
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

/// From how many acts a search by words starts.
const NEAREST: usize = 5;
/// A query of more words than this is a question, which an act answers from this relevance on.
const KEYWORDS: usize = 4;
const SAME_QUESTION: u32 = 750;
/// How many acts a map shows.
const MAPPED: usize = 12;
/// Through how many acts doubts and standing claims are sought.
const SURVEYED: usize = 256;

impl Inquiry<'_> {
    /// The acts near `query`, or the newest, and how they bear on each other.
    pub fn atlas(&self) -> Result<Thinking> {
        let (graph, mut steps) = (self.near(MAPPED)?, Vec::new());
        for act in graph.nodes.iter().rev() {
            let Argument { question, answer, agent, .. } = act;
            let builds =
                Vec::from_iter(act.relies_on.iter().map(|id| Ground::short(id))).join(", ");
            let builds = if builds.is_empty() { builds } else { format!("; builds on {builds}") };
            let text = format!("{question} {answer} (by {agent}; {}{builds})", state(act));
            steps.push(Thought::new(Int, text).about(&act.id.to_string()));
        }
        steps.extend(graph.edges.iter().rev().map(Thought::of_edge));
        Ok(Thinking::of(None, steps))
    }

    /// The doubts that are open near `query`, or among the newest acts.
    pub fn wonder(&self) -> Result<Thinking> {
        if let Some(draft) = self.named_draft()? {
            let open = draft.asked().filter(|sub| draft.holds(sub).is_none());
            let open = open.map(|sub| {
                Thought::new(Spec, format!("No evidence settled: {}", sub.prompt)).about(&sub.id)
            });
            return Ok(Thinking::of(Some(&draft.id), open.collect()));
        }
        let (graph, mut steps) = (self.near(SURVEYED)?, Vec::new());
        for edge in graph.edges.iter().rev().filter(|it| it.in_force && it.resolved_by.is_empty()) {
            let by = Ground::short(&edge.from);
            let open = |doubt| format!("Is `{doubt}` so? {by} left that to be shown.");
            let doubt = edge.residual_doubt.as_ref().map(open);
            steps.extend(doubt.map(|doubt| Thought::new(Spec, doubt).about(&edge.to)));
        }
        for act in graph.nodes.iter().rev().filter(|act| !act.standing.has_fallen()) {
            for claim in act.claims.iter().filter(|it| it.holds.is_none() && stands(it)) {
                let (standard, question) = (&claim.standard, &act.question);
                let text = format!("Is `{standard}` so? No evidence settled it for: {question}");
                steps.push(Thought::new(Spec, text).about(&claim.id));
            }
            if act.undermined {
                let text = format!("A claim has fallen under the answer to: {}", act.question);
                steps.push(Thought::new(Der, text).about(&act.id.to_string()));
            }
        }
        Ok(Thinking::of(None, steps))
    }

    /// The findings that still stand near `query`, or among the newest acts, each said once.
    pub fn what_stands(&self) -> Result<Thinking> {
        let graph = self.near(SURVEYED)?;
        let mut findings = BTreeMap::<_, (usize, &ArgumentClaim, usize)>::new();
        let all =
            graph.nodes.iter().rev().flat_map(|act| act.claims.iter().map(move |it| (act, it)));
        let (mut total, mut sound) = (0, 0);
        for (act, claim) in all {
            total += 1;
            if let Some(value) =
                claim.observed.as_ref().filter(|_| stands(claim) && !act.undermined)
            {
                sound += 1;
                let key = (assize_graph::condition(&claim.standard.operand), value.to_string());
                findings.entry(key).or_insert((total, claim, 0)).2 += 1;
            }
        }
        let mut findings = Vec::from_iter(findings);
        findings.sort_by_key(|(_, (age, ..))| *age);
        let (acts, distinct) = (graph.nodes.len(), findings.len());
        let tally = format!(
            "Of {total} claims in {acts} acts, {sound} stand on evidence and on nothing fallen. \
         They make {distinct} distinct findings."
        );
        let finding =
            |((_, value), (_, claim, times)): ((_, String), (_, &ArgumentClaim, usize))| {
                let times =
                    if times > 1 { format!(" (found {times} times)") } else { String::new() };
                let text = format!("{}: {value}{times}", claim.standard.operand);
                Thought { source: claim.source.clone(), ..Thought::new(Der, text).about(&claim.id) }
            };
        let steps = [Thought::new(Der, tally)].into_iter().chain(findings.into_iter().map(finding));
        Ok(Thinking::of(None, steps.collect()))
    }

    /// What would fall, come back or lapse if the act or claim that `query` names were defeated.
    pub fn simulate_fall(&self) -> Result<Thinking> {
        if let Some(draft) = self.named_draft()? {
            return Ok(Thinking::of(
                Some(&draft.id),
                draft.asked().map(|sub| draft.turned(sub)).collect(),
            ));
        }
        let (kernel, (_, id)) = (self.kernel, self.claim_meant()?);
        let mut steps = vec![Thought::new(Spec, "Suppose that this is defeated.").about(&id)];
        let mut derive = |text: String, about: Hash| {
            steps.push(Thought::new(Der, text).about(&about.to_string()));
        };
        for (is, would) in supposing_fallen(kernel, &id)? {
            let (now, then) = (state(&is), state(&would));
            let revived =
                is.claims.iter().zip(&would.claims).filter(|(a, b)| !stands(a) && stands(b));
            let revived = Vec::from_iter(revived.map(|(claim, _)| Ground::short(&claim.id)));
            if now != then {
                derive(format!("This act, now {now}, would be {then}: {}", is.question), is.id);
            } else if !revived.is_empty() {
                derive(format!("{} would be reinstated.", revived.join(", ")), is.id);
            }
        }
        let impact = impact_of(kernel, &id)?;
        for action in impact.actions.iter().filter(|action| !action.undone) {
            let summary = text::clip(&action.summary, 120);
            derive(format!("This action would have run on a fallen claim: {summary}"), action.id);
        }
        for verdict in impact.unused_verdicts {
            derive("This verdict would lapse unused.".into(), verdict);
        }
        for memory in impact.memories {
            derive("This memory would no longer be served.".into(), memory.id);
        }
        Ok(Thinking::of(Some(&id), steps))
    }

    /// Whether `query` is words that no act answers yet. A few keywords mean any act that bears on them.
    pub fn is_new_question(&self) -> Result<bool> {
        let Some(query) = self.query.filter(|it| !is_draft(it)) else { return Ok(false) };
        if self.acts_named(query)?.is_some() {
            return Ok(false);
        }
        let is_sentence = query.contains('?') || query.split_whitespace().count() > KEYWORDS;
        let is_on_it = |relevance: &u32| !is_sentence || *relevance >= SAME_QUESTION;
        Ok(!self.nearest(query)?.iter().map(|(_, relevance)| relevance).any(is_on_it))
    }

    fn named_draft(&self) -> Result<Option<Subject>> {
        let named = self.query.filter(|it| is_draft(it));
        Ok(named.map(|id| draft_subject(self.kernel, self.caller, Some(id))).transpose()?.flatten())
    }

    /// The whole ids of the acts and claims that `query` names or, if it names none, of the standing
    /// acts that bear on its words.
    fn acts_meant(&self, query: &str) -> Result<Vec<String>> {
        let nearest = || Ok(self.nearest(query)?.iter().map(|(act, _)| act.to_string()).collect());
        self.acts_named(query)?.map_or_else(nearest, Ok)
    }

    /// None if `query` is words.
    fn acts_named(&self, query: &str) -> Result<Option<Vec<String>>> {
        within("query", query, TEXT_BYTES)?;
        let named = self.kernel.journal().cited_in_text(query)?;
        let is_id = query.trim().chars().all(|c| c.is_ascii_hexdigit());
        Ok((is_id || !named.is_empty()).then_some(named))
    }

    /// The project's standing acts that bear on some words, each with its relevance.
    fn nearest(&self, words: &str) -> Result<Vec<(Hash, u32)>> {
        let Self { kernel, caller, encoder, .. } = self;
        if kernel.journal().last::<Act>(None)?.is_none() {
            return Ok(Vec::new());
        }
        let project = assize_runner::project_of(kernel.machine(), &caller.cwd)?;
        let nearest = bearing_on(kernel, (words, project.as_deref()), encoder.get()?, NEAREST)?;
        Ok(nearest.into_iter().map(|(act, _, ranking)| (act.id, ranking.relevance)).collect())
    }

    fn near(&self, limit: usize) -> Result<Graph> {
        let Some(query) = self.query else { return around(self.kernel, &[], limit) };
        let acts = Vec::from_iter(
            self.acts_meant(query)?.iter().filter_map(|id| Some(Ground::parse(id)?.0)),
        );
        if acts.is_empty() { Ok(Graph::default()) } else { around(self.kernel, &acts, limit) }
    }
}

impl Thought {
    /// An examination, which is its author's reading.
    fn of_edge(edge: &Edge) -> Self {
        let verb = match edge.bearing {
            Bearing::Upheld => "holds",
            Bearing::Defeated => "defeats",
            Bearing::Superseded => "supersedes",
        };
        let (from, to) = (Ground::short(&edge.from), Ground::short(&edge.to));
        let force = if edge.in_force { "" } else { ", but has itself fallen" };
        let why = edge.established.as_ref().unwrap_or(&edge.argument);
        Self::new(Int, format!("{from} {verb} {to}{force}: {why}")).about(&edge.from)
    }
}

fn stands(claim: &ArgumentClaim) -> bool {
    !claim.standing.has_fallen()
}

fn state(act: &Argument) -> String {
    let undermined = if act.undermined { " and undermined" } else { "" };
    format!("{}{undermined}", act.standing)
}
