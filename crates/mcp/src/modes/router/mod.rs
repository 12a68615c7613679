//! The router: which organ and tool suit an intent, by meaning and by past outcomes.

mod specialists;

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

use assize_encoder::{Encoder, Vector};
use assize_kernel::{Caller, Chain, Filed, Filter, HoldState, Kernel, Tag};
use assize_reason::encoder::LazyEncoder;
use assize_record::error::{Error, Result, within};
use assize_record::organ::{Pin, Routing};
use assize_record::{Hash, limits, lock, text};
use assize_runner::{OrganState, Runner, ToolState, find_site, mask_for_prose, organ_names};
use serde::Serialize;
use serde_json::{Value, json};

use self::specialists::{FORGE, FORGE_TOOL, SPECIALISTS};

/// The score under which nothing fits. `tests/organs/intents.json` has the examples behind it.
const THRESHOLD: f64 = 0.28;
/// The cosine from which an earlier intent bears on this one, and how far the same one moves it.
const ALIKE: f64 = 0.4;
const PULL: f64 = 0.9;
/// How many of an agent's last outcomes count.
const OUTCOMES: usize = 200;
const BUILT_IN: &str = "built-in";
const MOST_INTENTS: usize = 50;
const ALTERNATIVES: usize = 2;
/// Vectors that one process keeps, of 800 bytes each.
const KEPT_VECTORS: usize = 20_000;

static VECTORS: LazyLock<Mutex<HashMap<Hash, Vector>>> = LazyLock::new(Mutex::default);

/// An organ, or one tool of it, that may suit an intent.
#[derive(Clone, Debug, Serialize)]
pub struct Candidate {
    /// The organ.
    pub organ: String,
    /// The tool. An organ that is not connected has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// Whether the organ answers.
    pub connected: bool,
    /// The cosine between the intent and what it is for, moved by past outcomes. It is no
    /// probability.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    /// The tool has changed, so a call of it waits for a person.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub held: bool,
    /// The tool's input schema.
    #[serde(skip)]
    pub schema: Option<Value>,
    /// Why the organ does not answer.
    #[serde(skip)]
    pub fault: Option<String>,
}

/// Where one intent should go.
#[derive(Clone, Debug)]
pub struct Route {
    /// The best candidate, unless nothing fits.
    pub best: Option<Candidate>,
    /// The next ones that fit or, where none does, the closest.
    pub others: Vec<Candidate>,
}

/// The configured and the built-in organs, or the `only` one of that name, in any case.
pub fn known_specialists(
    runner: &mut Runner,
    caller: &Caller,
    only: Option<&str>,
) -> Result<Vec<OrganState>> {
    let site = find_site(runner.machine(), &caller.cwd)?;
    let mut organs = runner.configured(&site, only)?;
    for (name, _) in SPECIALISTS {
        let named = |other: &str| other.eq_ignore_ascii_case(name);
        if only.is_none_or(named) && !organs.iter().any(|it| named(&it.organ)) {
            organs.push(built_in(name));
        }
    }
    if let (Some(name), []) = (only, organs.as_slice()) {
        let configured = organ_names(runner.machine(), &site)?.into_iter();
        let known = Vec::from_iter(configured.chain(SPECIALISTS.map(|(name, _)| name.into())));
        let (name, known) = (text::clip(name, 80), known.join(", "));
        return Err(Error::Input(format!("there is no organ `{name}`; there are {known}")));
    }
    Ok(organs)
}

/// The organ on which to call `tool`: the one that is `named`, or the only one that has it.
pub fn provider(
    runner: &mut Runner,
    caller: &Caller,
    named: Option<&str>,
    tool: &str,
) -> Result<String> {
    let mut organs = known_specialists(runner, caller, named)?;
    organs.retain(|organ| named.is_some() || organ.tools.iter().any(|it| it.name == tool));
    let tool = text::clip(tool, 80);
    Err(Error::Input(match organs.as_slice() {
        [] => format!("no connected organ has a tool `{tool}`; mode status lists them"),
        [OrganState { fault: Some(fault), .. }] => return Err(Error::Peer(fault.clone())),
        [OrganState { organ, connected: false, .. }] => {
            format!("{organ} is not connected; an operator can add it in config.toml")
        }
        [only] if only.transport == BUILT_IN => format!("{FORGE} is called as {FORGE_TOOL}"),
        [only] => return Ok(only.organ.clone()),
        _ => format!("several organs have a tool `{tool}`; name one in `organ`"),
    }))
}

/// The route of each intent. With an `organ`, only its tool is left to choose.
pub fn route_intents(
    runner: &mut Runner,
    caller: &Caller,
    intents: &[&str],
    organ: Option<&str>,
    encoder: &LazyEncoder,
) -> Result<Vec<Route>> {
    if intents.len() > MOST_INTENTS {
        return Err(Error::Input(format!("give at most {MOST_INTENTS} intents at a time")));
    }
    intents.iter().try_for_each(|intent| within("intent", intent, limits::NOTE_BYTES))?;
    let organs = known_specialists(runner, caller, organ)?;
    if let ([only], Some(_)) = (organs.as_slice(), organ)
        && (only.tools.len() < 2 || intents.iter().all(|intent| intent.is_empty()))
    {
        let tool = only.tools.first().filter(|_| only.tools.len() == 1);
        let route = Route { best: Some(candidate(only, tool, None)), others: Vec::new() };
        return Ok(vec![route; intents.len()]);
    }
    let (encoder, mut outcomes) = (encoder.get()?, Vec::new());
    for Filed { seq, body, .. } in past_outcomes(runner.kernel(), caller)?.into_iter().rev() {
        if let Some(intent) = runner.journal().attachment(seq, "intent")? {
            outcomes.push((vector(encoder, &intent)?, body));
        }
    }
    let threshold = if organ.is_some() { f64::MIN } else { THRESHOLD };
    let route = |intent: &&str| {
        let intent = vector(encoder, intent)?;
        let mut ranked = Vec::new();
        for organ in &organs {
            ranked.extend(candidates(encoder, &intent, organ, &outcomes)?);
        }
        ranked.sort_by(|a, b| b.score.unwrap_or(0.0).total_cmp(&a.score.unwrap_or(0.0)));
        let fits = |it: &Candidate| it.score >= Some(threshold);
        let mut ranked = ranked.into_iter().peekable();
        let best = ranked.next_if(fits);
        let others = match best {
            Some(_) => ranked.take(ALTERNATIVES).filter(fits).collect(),
            None => ranked.take(1).collect(),
        };
        Ok(Route { best, others })
    };
    intents.iter().map(route).collect()
}

/// Seals how a route turned out. It moves this agent's later routes of like intents.
pub fn learn_route(
    runner: &mut Runner,
    caller: &Caller,
    intent: &str,
    (organ, tool): (&str, Option<&str>),
    succeeded: bool,
) -> Result<Filed<Routing>> {
    within("intent", intent, limits::NOTE_BYTES)?;
    let state = known_specialists(runner, caller, Some(organ))?.swap_remove(0);
    if let Some(tool) = tool.filter(|tool| state.tools.iter().all(|it| it.name != *tool)) {
        let tool = text::clip(tool, 80);
        return Err(Error::Input(format!("{organ} lists no tool `{tool}`; see mode status")));
    }
    let tried = tool.map_or(state.organ.clone(), |tool| format!("{tool} of {}", state.organ));
    let outcome = Routing {
        summary: format!("{tried} {} an intent", if succeeded { "served" } else { "failed" }),
        session: caller.session.clone(),
        organ: state.organ,
        tool: tool.map(Into::into),
        succeeded,
    };
    let tags = [tag(caller), Tag::Session(&caller.session)];
    let intent = mask_for_prose(runner.machine(), &caller.cwd).text(intent);
    let chain = Chain::Agent(&caller.agent);
    runner.kernel_mut().write(|tx| tx.append(chain, &tags, outcome, &[("intent", &intent)]))
}

/// The A2A message that hands `intent` to `to`. Nothing is sent.
pub fn handoff(
    kernel: &Kernel,
    caller: &Caller,
    intent: &str,
    to: Option<&Candidate>,
    arguments: Option<Value>,
) -> Value {
    let mut details = json!({
        "from": caller.agent, "organ": to.map(|to| &to.organ),
        "tool": to.and_then(|to| to.tool.as_ref()), "arguments": arguments,
    });
    details.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, it| !it.is_null()));
    // It is meant to leave this machine.
    let mask = mask_for_prose(kernel.machine(), &caller.cwd);
    mask.json(&mut details);
    assize_remote::organ::handoff(&caller.session, &mask.text(intent), details)
}

/// How the kernel itself stands. No organ is started for this.
pub fn kernel_state(runner: &Runner, caller: &Caller) -> Result<Value> {
    let (kernel, site) = (runner.kernel(), find_site(runner.machine(), &caller.cwd)?);
    let head = kernel.log(Filter::All, 1)?.pop();
    Ok(json!({
        "version": env!("CARGO_PKG_VERSION"), "constitution_hash": runner.constitution_at(&site)?.hash(),
        "entries": head.as_ref().map_or(0, |head| head.seq + 1), "head": head.map(|head| head.id),
        "stopped": kernel.journal().stop()?.is_some(),
        "holds": runner.own_holds()?.iter().filter(|hold| hold.state == HoldState::Waiting).count(),
        "organs_configured": organ_names(kernel.machine(), &site)?.len(),
        "outcomes": past_outcomes(kernel, caller)?.len(),
    }))
}

fn past_outcomes(kernel: &Kernel, caller: &Caller) -> Result<Vec<Filed<Routing>>> {
    kernel.journal().newest(tag(caller), OUTCOMES)
}

/// Outcomes are an agent's own word, so they steer no other agent.
fn tag(caller: &Caller) -> Tag<'static> {
    Tag::Keyed("routing", Hash::of(&caller.agent))
}

fn built_in(name: &str) -> OrganState {
    let mut state = OrganState::absent(name, BUILT_IN);
    if name == FORGE {
        let (name, description) = (FORGE_TOOL.into(), String::new());
        state.tools.push(ToolState { name, pin: Pin::Pinned, description, schema: None });
        state.connected = true;
    }
    state
}

/// Each tool of `organ` with its score or, if it has none, the organ alone.
fn candidates(
    encoder: &Encoder,
    intent: &Vector,
    organ: &OrganState,
    outcomes: &[(Vector, Routing)],
) -> Result<Vec<Candidate>> {
    let closeness = |text: &str| Ok::<_, Error>(cosine(intent, &vector(encoder, text)?));
    let known = SPECIALISTS.iter().filter(|(name, _)| name.eq_ignore_ascii_case(&organ.organ));
    let mut whole = 0.0_f64;
    for text in known.flat_map(|(_, texts)| *texts).copied().chain(organ.description.as_deref()) {
        whole = whole.max(closeness(text)?);
    }
    let mut scored = Vec::new();
    for tool in &organ.tools {
        // A long description blurs, so its first sentence is also taken alone.
        let text = format!("{}: {}", tool.name.replace(['_', '-'], " "), tool.description);
        let first = text.split(". ").next().unwrap_or_default();
        scored.push((Some(tool), closeness(&text)?.max(closeness(first)?)));
    }
    // What the organ as a whole is for speaks for its closest tool.
    match scored.iter_mut().max_by(|a, b| a.1.total_cmp(&b.1)) {
        Some((_, score)) => *score = score.max(whole),
        None => scored.push((None, whole)),
    }
    let learnt = |(tool, score): (Option<&ToolState>, f64)| {
        let about = |it: &Routing| {
            let names = it.tool.as_ref().zip(tool).is_none_or(|(name, tool)| *name == tool.name);
            it.organ.eq_ignore_ascii_case(&organ.organ) && names
        };
        let moved = outcomes.iter().filter(|(_, it)| about(it)).fold(score, |score, (past, it)| {
            let pull = PULL * ((cosine(intent, past) - ALIKE) / (1.0 - ALIKE)).max(0.0).powi(2);
            score + pull * (f64::from(it.succeeded) - score)
        });
        candidate(organ, tool, Some((moved * 1e3).round() / 1e3))
    };
    Ok(scored.into_iter().map(learnt).collect())
}

fn candidate(organ: &OrganState, tool: Option<&ToolState>, score: Option<f64>) -> Candidate {
    Candidate {
        organ: organ.organ.clone(),
        tool: tool.map(|tool| tool.name.clone()),
        connected: organ.connected,
        score,
        held: tool.is_some_and(|tool| tool.pin != Pin::Pinned),
        schema: tool.and_then(|tool| tool.schema.clone()),
        fault: organ.fault.clone(),
    }
}

fn cosine(a: &Vector, b: &Vector) -> f64 {
    f64::from(a.similarity(b)) / 1e6
}

fn vector(encoder: &Encoder, text: &str) -> Result<Vector> {
    let key = Hash::of(text);
    if let Some(vector) = lock(&VECTORS).get(&key) {
        return Ok(vector.clone());
    }
    let (vector, mut kept) = (encoder.encode(text).map_err(Error::other)?, lock(&VECTORS));
    if kept.len() >= KEPT_VECTORS {
        kept.clear();
    }
    kept.insert(key, vector.clone());
    Ok(vector)
}
