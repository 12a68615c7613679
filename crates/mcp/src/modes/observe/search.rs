//! Searching the layers, and measuring how far each find bears on the query.

use std::collections::BTreeMap;

use assize_encoder::Vector;
use assize_evidence::{Address, Encode, Passage};
use assize_kernel::Life;
use assize_reason::memory::{Recollection, Seeking, recollect};
use assize_reason::sources::fetched;
use assize_record::Standing;
use assize_record::error::{Error, Result};
use assize_record::memory::Tier;
use assize_record::observation::{Layer, LayerReport, LayerState, Provenance};

use super::{Item, Observer, Sighting, rounded};

/// A text that has none of the query's words is given only if its cosine to it is this high.
const BEARS: f64 = 0.25;
/// Two texts with this cosine say much the same.
const ECHOES: f64 = 0.8;
/// How many times more meaning weighs than words, as in the library.
const MEANING: f64 = 3.0;
const NO_ENGINE: &str =
    "an operator can add a [[search]] engine to config.toml; mode fetch needs none";

/// An item that bears on the query.
pub(super) struct Find {
    pub item: Item,
    score: f64,
    vector: Option<Vector>,
}

impl Observer<'_> {
    pub(super) fn search(&self) -> Result<Sighting> {
        let (finds, sighting) = self.look(self.limit)?;
        let items = finds.into_iter().take(self.limit).map(|it| it.item).collect();
        Ok(Sighting { items, ..sighting })
    }

    /// Gives each layer's best, then each one's second, and so on. A text that echoes an earlier
    /// one is still given unless it is the same, since one changed number may contradict it.
    pub(super) fn discover(&self) -> Result<Sighting> {
        let (finds, mut sighting) = self.look(self.limit)?;
        let mut taken = BTreeMap::<_, usize>::new();
        let mut turns = Vec::from_iter(finds.iter().map(|find| {
            (*taken.entry(find.item.layer).and_modify(|turn| *turn += 1).or_default(), find)
        }));
        turns.sort_by_key(|(turn, _)| *turn);
        for (_, find) in turns {
            if sighting.items.len() == self.limit
                || sighting.items.iter().any(|it| it.text == find.item.text)
            {
                continue;
            }
            let source = |find: &Find| find.item.provenance.source.clone();
            let echoes =
                finds.iter().filter(|other| source(other) != source(find) && other.echoes(find));
            let echoed_by = std::collections::BTreeSet::from_iter(echoes.map(source));
            sighting.items.push(Item { echoed_by: Vec::from_iter(echoed_by), ..find.item.clone() });
        }
        Ok(sighting)
    }

    /// At most `each` finds of each layer, the best first, and how each layer answered.
    pub(super) fn look(&self, each: usize) -> Result<(Vec<Find>, Sighting)> {
        let (question, mut sighting, mut items) =
            (self.question()?, Sighting::default(), Vec::new());
        for layer in self.layers() {
            let mut report =
                LayerReport { layer, state: LayerState::Searched, note: String::new() };
            let found = match layer {
                Layer::Web => self.web(question, each, &mut report, &mut sighting.passages),
                Layer::Documents => self.documents(question, each, &mut report),
                Layer::Memory | Layer::Canon => self.memories(question, each, &mut report),
            };
            match found {
                Ok(found) => items.extend(found),
                Err(fault) => (report.state, report.note) = (LayerState::Failed, fault.to_string()),
            }
            report.note = self.clearance.masked(&report.note);
            sighting.layers.push(report);
        }
        Ok((best(self.measure(items, &mut sighting)?).collect(), sighting))
    }

    /// The best `limit` of some passages that are not in the library.
    pub(super) fn rank(&self, passages: Vec<Passage>, limit: usize) -> Result<Vec<Passage>> {
        let encoder = self.meaning().as_ref().ok().map(|encoder| *encoder as &dyn Encode);
        Ok(self.library.rank(self.question()?, passages, encoder, limit)?)
    }

    /// Bounds each item's relevance by two measures: the share of the query's words that it has,
    /// and its cosine to the query. One that fails both gets the score 0.
    pub(super) fn measure(&self, items: Vec<Item>, sighting: &mut Sighting) -> Result<Vec<Find>> {
        if items.is_empty() {
            return Ok(Vec::new());
        }
        let (question, encoder) = (self.question()?, self.meaning());
        if let Err(fault) = encoder {
            let note = format!("ranked by words alone, so relevance is not bounded: {fault}");
            sighting.notes.extend((!sighting.notes.contains(&note)).then_some(note));
        }
        let encode = |text: &str| encoder.as_ref().ok().map(|it| it.encode(text)).transpose();
        let texts = Vec::from_iter(items.iter().map(|item| item.text.as_str()));
        let (asked, shares) =
            (encode(question).map_err(Error::other)?, self.library.shares(question, &texts)?);
        let find = |(mut item, words): (Item, f64)| {
            let vector = encode(&item.text).map_err(Error::other)?;
            let meaning = cosine(asked.as_ref(), vector.as_ref());
            if let Some(meaning) = meaning {
                item.uncertainty.low = rounded(meaning.min(words));
                item.uncertainty.high = Some(rounded(meaning.max(words)));
            }
            let meaning = meaning.filter(|meaning| words > 0.0 || *meaning >= BEARS);
            Ok(Find { item, score: words + MEANING * meaning.unwrap_or(0.0), vector })
        };
        items.into_iter().zip(shares).map(find).collect()
    }

    /// The engines' results and their pages, with the pages that were fetched here before.
    fn web(
        &self,
        question: &str,
        limit: usize,
        report: &mut LayerReport,
        kept: &mut Vec<Passage>,
    ) -> Result<Vec<Item>> {
        let (web, mut fresh) = (self.fetcher()?, Vec::new());
        if web.can_search() {
            self.clearance.connect("the search engines")?;
            let sent = self.clearance.masked(question);
            let found = web.search(&sent);
            let mut notes = [found.faults.clone(), found.unfetched].concat();
            notes.extend((sent != question).then(|| "a secret was left out of the query".into()));
            report.note = notes.join("; ");
            if found.passages.is_empty() && !found.faults.is_empty() {
                report.state = LayerState::Failed;
            }
            fresh = found.passages;
        } else {
            (report.state, report.note) = (LayerState::NotConfigured, NO_ENGINE.into());
        }
        let mut all = fetched(self.kernel, self.caller, self.clearance.workspace())?;
        all.retain(|old| fresh.iter().all(|new| new.source != old.source));
        all.extend(fresh.iter().cloned());
        if all.is_empty() {
            return Ok(Vec::new());
        }
        let mut items = Vec::new();
        for passage in self.rank(all, limit)? {
            let address = Address::of(&passage.source);
            if address.is_ok_and(|it| self.clearance.connect(&it.host).is_err()) {
                continue;
            }
            let (new, passage) = (fresh.contains(&passage), self.clearance.cleaned(passage));
            kept.extend(new.then(|| passage.clone()));
            items.push(Item::quoted(Layer::Web, passage));
        }
        Ok(items)
    }

    fn documents(
        &self,
        question: &str,
        limit: usize,
        report: &mut LayerReport,
    ) -> Result<Vec<Item>> {
        if self.library.is_empty()? {
            (report.state, report.note) = (LayerState::Empty, "mode ingest adds documents".into());
            return Ok(Vec::new());
        }
        let found =
            self.library.search(question, Vec::new(), self.encoder.get()?, limit)?.into_iter();
        let allowed = found.filter(|passage| self.clearance.read(passage.source.as_ref()).is_ok());
        Ok(allowed.map(|it| Item::quoted(Layer::Documents, self.clearance.cleaned(it))).collect())
    }

    fn memories(&self, query: &str, limit: usize, report: &mut LayerReport) -> Result<Vec<Item>> {
        let canon = report.layer == Layer::Canon;
        // Canon is among the answers of a recall of all tiers, and has a layer of its own.
        let (tier, sought) = if canon { (Some(Tier::L6), limit) } else { (None, 2 * limit) };
        let seeking = Seeking { query, tier, limit: Some(sought) };
        let found =
            recollect(self.kernel, self.caller, seeking, self.encoder)?.memories.into_iter();
        let item = |memory: Recollection| {
            let Recollection { memory_id, tier, agent, .. } = &memory;
            let standing =
                memory.standing.as_ref().map_or("unexamined".into(), Standing::to_string);
            let stale = if memory.state == Life::Stale { ", stale" } else { "" };
            let provenance = Provenance {
                source: format!("memory:{memory_id}"),
                place: format!("{tier}, by {agent}, {standing}{stale}"),
                sha256: None,
                captured: memory.time,
            };
            Item { layer: Some(report.layer), text: memory.content, ..provenance.into() }
        };
        let own = found.filter(|memory| canon == (memory.tier == Tier::L6));
        Ok(own.take(limit).map(item).collect())
    }
}

impl Find {
    fn echoes(&self, other: &Self) -> bool {
        let cosine = cosine(self.vector.as_ref(), other.vector.as_ref());
        self.item.text == other.item.text || cosine.is_some_and(|cosine| cosine >= ECHOES)
    }
}

/// Those that bear on the query, the best first.
pub(super) fn best(mut finds: Vec<Find>) -> impl Iterator<Item = Find> {
    finds.sort_by(|a, b| b.score.total_cmp(&a.score));
    finds.into_iter().filter(|find| find.score > 0.0)
}

/// From 0 to 1, where both vectors are known.
fn cosine(a: Option<&Vector>, b: Option<&Vector>) -> Option<f64> {
    Some((f64::from(a?.similarity(b?)) / 1e6).clamp(0.0, 1.0))
}
