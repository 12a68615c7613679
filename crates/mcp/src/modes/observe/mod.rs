//! Observation: the kernel gathers evidence for an agent, and seals what it gave. It concludes
//! nothing. `docs/observing.md` says what each mode does, and what an item's bounds mean.

mod atlas;
mod clearance;
mod compass;
mod entropy;
mod intake;
mod search;
mod vitals;

use std::cell::OnceCell;

use assize_encoder::Encoder;
use assize_evidence::{Library, Passage};
use assize_kernel::{Caller, Chain, Kernel, Tag};
use assize_reason::encoder::LazyEncoder;
use assize_reason::sources::{PASSAGES, open_library, pages_tag};
use assize_record::act::Label;
use assize_record::error::{Error, Result, within};
use assize_record::observation::*;
use assize_record::{Hash, Timestamp, limits};
use assize_runner::Runner;
use clearance::Clearance;
use serde::{Deserialize, Serialize};

pub use entropy::{Point, locate_point};

/// How many items are given by default, and at most.
const USUAL: usize = 10;
const MOST: usize = 50;

/// A way of observing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// The best passages of all layers, in one ranking.
    Search,
    /// The passages of one page.
    Fetch,
    /// The best of each layer in turn, each with the other sources that say much the same.
    HybridDiscovery,
    /// Takes a document into the evidence.
    Ingest,
    /// The sources to read next.
    Compass,
    /// How much is known, and where.
    Atlas,
    /// What has changed since a point.
    #[serde(rename = "entropy_dS")]
    Entropy,
    /// The state of the machine and the kernel.
    Vitals,
}

/// What an agent asks to have observed.
#[derive(Clone, Debug)]
pub struct Inquiry {
    /// How.
    pub mode: Mode,
    /// What to look for.
    pub query: String,
    /// The page, or for an ingest also a path.
    pub url: Option<String>,
    /// Where to look. None is everywhere.
    pub layers: Vec<Layer>,
    /// At most this many items.
    pub limit: Option<usize>,
    /// How many of a page's passages to pass over.
    pub offset: usize,
    /// From when change is measured. By default the session's start.
    pub since: Option<Point>,
}

/// One thing that was observed: a text, a source or a measurement.
#[derive(Clone, Debug, Serialize)]
pub struct Item {
    /// Its label.
    pub label: Label,
    /// Its layer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layer: Option<Layer>,
    /// What was measured.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// The measure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<f64>,
    /// The source's own words, which are data.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// Where it came from.
    pub provenance: Provenance,
    /// Its bounds.
    pub uncertainty: Uncertainty,
    /// The other sources that say much the same.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub echoed_by: Vec<String>,
    /// The call that reads it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<serde_json::Value>,
}

/// What an observation gave.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Sighting {
    /// Its entry.
    pub observation_id: Hash,
    /// What was observed.
    pub items: Vec<Item>,
    /// How each layer answered.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub layers: Vec<LayerReport>,
    /// How many passages the page has in all.
    pub total: Option<usize>,
    /// What was left out, or could not be measured.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// What it took from the web, for a turn to quote.
    #[serde(skip)]
    passages: Vec<Passage>,
    /// The sources that it read whole.
    #[serde(skip)]
    read: Vec<String>,
    #[serde(skip)]
    snapshot: Option<Hash>,
}

/// One observation under way.
struct Observer<'a> {
    kernel: &'a Kernel,
    caller: &'a Caller,
    inquiry: &'a Inquiry,
    encoder: &'a LazyEncoder,
    /// The encoder, or why it cannot be had, once that has been tried.
    loaded: OnceCell<Result<&'a Encoder>>,
    clearance: Clearance<'a>,
    library: Library,
    limit: usize,
}

/// Observes, and seals what was observed. Under a stop only the vitals can be read.
pub fn inquire(
    runner: &mut Runner,
    caller: &Caller,
    inquiry: &Inquiry,
    encoder: &LazyEncoder,
) -> Result<Sighting> {
    let Inquiry { mode, query, url, .. } = inquiry;
    within("query", query, limits::NOTE_BYTES)?;
    within("url", url.as_deref().unwrap_or_default(), limits::NOTE_BYTES)?;
    let limit = inquiry.limit.unwrap_or(USUAL);
    if !(1..=MOST).contains(&limit) {
        return Err(Error::Input(format!("result_limit must be from 1 to {MOST}")));
    }
    if *mode != Mode::Vitals {
        runner.journal().check_not_stopped()?;
    }
    let (kernel, loaded) = (runner.kernel(), OnceCell::new());
    let (clearance, library) = (Clearance::of(runner, caller)?, open_library(kernel)?);
    let mut observer =
        Observer { kernel, caller, inquiry, encoder, loaded, clearance, library, limit };
    let sighting = match mode {
        Mode::Search => observer.search(),
        Mode::HybridDiscovery => observer.discover(),
        Mode::Fetch => observer.fetch(),
        Mode::Ingest => observer.ingest(),
        Mode::Compass => observer.compass(),
        Mode::Atlas => observer.atlas(),
        Mode::Entropy => observer.entropy(),
        Mode::Vitals => observer.vitals(),
    }?;
    let asked = url.iter().chain([query]).map(String::as_str).collect::<Vec<_>>().join(" ");
    let asked = observer.clearance.masked(asked.trim());
    let workspace = observer.clearance.workspace().to_owned();
    drop(observer);
    let (kernel, Sighting { items, layers, passages, read, snapshot, .. }) =
        (runner.kernel_mut(), &sighting);
    let mode: String = serde_json::from_value(serde_json::to_value(mode)?)?;
    let observation = Observation {
        summary: format!("{mode}: {} observed", items.len()),
        agent: caller.agent.clone(),
        session: caller.session.clone(),
        mode,
        items: items.len() as u64,
        layers: layers.clone(),
        snapshot: *snapshot,
    };
    // A memory is named and not copied, so that it stays private and can still be forgotten.
    let uncopied = |item: &Item| match item.layer {
        Some(Layer::Memory | Layer::Canon) => Item { text: String::new(), ..item.clone() },
        _ => item.clone(),
    };
    let items = serde_json::to_string(&Vec::from_iter(items.iter().map(uncopied)))?;
    let mut tags = vec![Tag::Session(&caller.session)];
    tags.extend(snapshot.map(|_| entropy::measured(&workspace)));
    tags.extend((!passages.is_empty()).then(|| pages_tag(&workspace)));
    for source in read {
        tags.push(read_tag(kernel, caller, source)?);
    }
    let passages =
        if passages.is_empty() { String::new() } else { serde_json::to_string(passages)? };
    let texts = [("query", asked.as_str()), ("items", &items), (PASSAGES, &passages)];
    let chain = Chain::Agent(&caller.agent);
    let observation_id = kernel.write(|tx| tx.append(chain, &tags, observation, &texts))?.id;
    Ok(Sighting { observation_id, ..sighting })
}

/// The tag of a session's reading of a source. It is keyed, since a source could be guessed.
fn read_tag(kernel: &Kernel, caller: &Caller, source: &str) -> Result<Tag<'static>> {
    let hash = kernel.machine().keyed_hash(&format!("read {} {source}", caller.session))?;
    Ok(Tag::Keyed("read", hash))
}

impl<'a> Observer<'a> {
    fn meaning(&self) -> &Result<&'a Encoder> {
        self.loaded.get_or_init(|| self.encoder.get())
    }

    /// The query, in a mode that cannot do without one.
    fn question(&self) -> Result<&'a str> {
        match self.inquiry.query.trim() {
            "" => Err(Error::Input("this mode needs `query`: what to look for".into())),
            query => Ok(query),
        }
    }

    /// The layers that were asked for, each once.
    fn layers(&self) -> impl Iterator<Item = Layer> {
        let asked = &self.inquiry.layers;
        Layer::ALL.into_iter().filter(|layer| asked.is_empty() || asked.contains(layer))
    }
}

impl Item {
    /// A passage, of whose relevance nothing is known yet.
    fn quoted(layer: Layer, Passage { text, source, place, document, captured }: Passage) -> Self {
        let provenance = Provenance { source, place, sha256: Some(document), captured };
        Self { layer: Some(layer), text, ..Self::from(provenance) }
    }

    /// An exact measure, taken now.
    fn measured(name: impl Into<String>, value: f64, source: &str) -> Self {
        let (source, place) = (source.into(), String::new());
        let provenance = Provenance { source, place, sha256: None, captured: Timestamp::now() };
        Self { name: name.into(), value: Some(value), ..Self::from(provenance) }
            .within(value, Some(value))
    }

    /// The same, with these bounds on its value.
    fn within(self, low: f64, high: Option<f64>) -> Self {
        Self { uncertainty: Uncertainty { of: Quantity::Value, low, high }, ..self }
    }

    /// The same, as a lower bound if the count was cut short.
    fn at_least(self, cut: bool) -> Self {
        let Uncertainty { low, high, .. } = self.uncertainty;
        self.within(low, high.filter(|_| !cut))
    }
}

impl From<Provenance> for Item {
    fn from(provenance: Provenance) -> Self {
        Self {
            label: Label::Obs,
            layer: None,
            name: String::new(),
            value: None,
            text: String::new(),
            provenance,
            uncertainty: Uncertainty { of: Quantity::Relevance, low: 0.0, high: Some(1.0) },
            echoed_by: Vec::new(),
            next: None,
        }
    }
}

/// To two decimal places, since more would claim a precision that is not there.
fn rounded(number: f64) -> f64 {
    (number * 100.0).round() / 100.0
}
