//! The modes that give passages: searching the layers, naming the sources to read next, and taking
//! in a page or a document so that a turn can quote it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use assize_encoder::Vector;
use assize_evidence::{
    Address, Encode, Guard, Ingested, Passage, Web, files_under, keywords, passages,
};
use assize_kernel::Life;
use assize_reason::memory::{RecallQuery, Recollection, recollect};
use assize_reason::sources::{fetched, recheck_ingested, web_settings};
use assize_record::error::{Error, Result};
use assize_record::memory::Tier;
use assize_record::observation::{Layer, LayerReport, LayerState, Provenance};
use assize_record::{Hash, Standing, Timestamp, text};
use assize_runner::check_near;
use serde_json::{Value, json};

use super::{Item, Observed, Observer, read_tag, rounded};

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
    pub(super) fn search(&self) -> Result<Observed> {
        let (finds, observed) = self.look(self.limit)?;
        let items = finds.into_iter().take(self.limit).map(|it| it.item).collect();
        Ok(Observed { items, ..observed })
    }

    /// Gives each layer's best, then each one's second, and so on. A text that echoes an earlier
    /// one is still given unless it is the same, since one changed number may contradict it.
    pub(super) fn discover(&self) -> Result<Observed> {
        let (finds, mut observed) = self.look(self.limit)?;
        let mut taken = BTreeMap::<_, usize>::new();
        let mut turns = Vec::from_iter(finds.iter().map(|find| {
            (*taken.entry(find.item.layer).and_modify(|turn| *turn += 1).or_default(), find)
        }));
        turns.sort_by_key(|(turn, _)| *turn);
        for (_, find) in turns {
            let given = &observed.items;
            if given.len() == self.limit || given.iter().any(|it| it.text == find.item.text) {
                continue;
            }
            let source = |find: &Find| find.item.provenance.source.clone();
            let echoes =
                finds.iter().filter(|other| source(other) != source(find) && other.echoes(find));
            let echoed_by = std::collections::BTreeSet::from_iter(echoes.map(source));
            observed.items.push(Item { echoed_by: Vec::from_iter(echoed_by), ..find.item.clone() });
        }
        Ok(observed)
    }

    /// At most `each` finds of each layer, the best first, and how each layer answered.
    pub(super) fn look(&self, each: usize) -> Result<(Vec<Find>, Observed)> {
        let question = self.question()?;
        let (mut observed, mut items) = (Observed::default(), Vec::new());
        for &layer in &self.layers {
            let mut report =
                LayerReport { layer, state: LayerState::Searched, note: String::new() };
            let found = match layer {
                Layer::Web => self.web(question, each, &mut report, &mut observed.passages),
                Layer::Documents => self.documents(question, each, &mut report),
                Layer::Memory | Layer::Canon => self.memories(question, each, &mut report),
            };
            match found {
                Ok(found) => items.extend(found),
                Err(fault) => (report.state, report.note) = (LayerState::Failed, fault.to_string()),
            }
            report.note = self.guard.mask(&report.note);
            observed.layers.push(report);
        }
        Ok((best(self.measure(items, &mut observed)?).collect(), observed))
    }

    /// The best `limit` of some passages that are not in the library.
    fn rank(&self, passages: Vec<Passage>, limit: usize) -> Result<Vec<Passage>> {
        let encoder = self.meaning().as_ref().ok().map(|encoder| *encoder as &dyn Encode);
        Ok(self.library.rank(self.question()?, passages, encoder, limit)?)
    }

    /// Bounds each item's relevance by two measures: the share of the query's words that it has,
    /// and its cosine to the query. One that fails both gets the score 0.
    pub(super) fn measure(&self, items: Vec<Item>, observed: &mut Observed) -> Result<Vec<Find>> {
        if items.is_empty() {
            return Ok(Vec::new());
        }
        let (question, encoder) = (self.question()?, self.meaning());
        if let Err(fault) = encoder {
            let note = format!("ranked by words alone, so relevance is not bounded: {fault}");
            observed.notes.extend((!observed.notes.contains(&note)).then_some(note));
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
            self.guard.connect("the search engines")?;
            let sent = self.guard.mask(question);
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
        let mut all = fetched(self.kernel, self.caller, self.guard.workspace())?;
        all.retain(|old| fresh.iter().all(|new| new.source != old.source));
        all.extend(fresh.iter().cloned());
        if all.is_empty() {
            return Ok(Vec::new());
        }
        let mut items = Vec::new();
        for passage in self.rank(all, limit)? {
            let address = Address::of(&passage.source);
            if address.is_ok_and(|it| self.guard.connect(&it.host).is_err()) {
                continue;
            }
            let (new, passage) = (fresh.contains(&passage), self.guard.cleaned(passage));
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
        let allowed = found.filter(|passage| self.guard.read(passage.source.as_ref()).is_ok());
        Ok(allowed.map(|it| Item::quoted(Layer::Documents, self.guard.cleaned(it))).collect())
    }

    fn memories(&self, query: &str, limit: usize, report: &mut LayerReport) -> Result<Vec<Item>> {
        let canon = report.layer == Layer::Canon;
        // Canon is among the answers of a recall of all tiers, and has a layer of its own.
        let (tier, sought) = if canon { (Some(Tier::L6), limit) } else { (None, 2 * limit) };
        let seeking = RecallQuery { query, tier, limit: Some(sought) };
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

/// How many passages are sought for each source that is wanted.
const PASSAGES_EACH: usize = 3;
/// How many of the workspace's files are opened, and the largest.
const FILES: usize = 5_000;
const FILE_BYTES: u64 = 256 * 1024;

impl Observer<'_> {
    pub(super) fn compass(&self) -> Result<Observed> {
        let sought = self.limit * PASSAGES_EACH;
        let (mut finds, mut observed) = self.look(sought)?;
        if self.layers.contains(&Layer::Documents) {
            let ranked = self.rank(self.workspace_passages()?, sought)?.into_iter();
            let items = ranked.map(|it| Item::quoted(Layer::Documents, self.guard.cleaned(it)));
            finds.extend(self.measure(items.collect(), &mut observed)?);
        }
        let mut seen = HashSet::new();
        for Item { layer, provenance, uncertainty, .. } in best(finds).map(|it| it.item) {
            let source = &provenance.source;
            if observed.items.len() < self.limit
                && seen.insert(source.clone())
                && !self.kernel.journal().has(read_tag(self.kernel, self.caller, source)?)?
            {
                let next = Some(self.call_to_read(layer, source));
                observed.items.push(Item { layer, uncertainty, next, ..provenance.into() });
            }
        }
        // It points at pages, and has not read them for the agent.
        observed.passages.clear();
        Ok(observed)
    }

    /// The passages of the workspace's files that have the most of the query's words, whether or
    /// not they were ingested.
    fn workspace_passages(&self) -> Result<Vec<Passage>> {
        let words = Vec::from_iter(keywords(self.question()?).into_iter().map(str::to_lowercase));
        let count = |path: PathBuf| {
            let text =
                format!("{} {}", path.file_name()?.display(), std::fs::read_to_string(&path).ok()?);
            let text = text.to_lowercase();
            let count = words.iter().filter(|word| text.contains(*word)).count();
            (count > 0).then_some((Reverse(count), path))
        };
        let files = self.guard.prepared.site.workspace.iter().flat_map(|top| files_under(top));
        let small = files.take(FILES).filter(|(_, status)| status.len() <= FILE_BYTES);
        let mut files = Vec::from_iter(small.filter_map(|(path, _)| count(path)));
        files.sort();
        let read = |(_, path): (_, PathBuf)| {
            self.guard.read(&path).ok()?;
            let text = std::fs::read_to_string(&path).ok()?;
            let (document, masked) = (Hash::of(&text), self.guard.mask(&text));
            let found = passages(&masked, path.to_str()?, Timestamp::now()).into_iter();
            Some(found.map(move |passage| Passage { document, ..passage }))
        };
        Ok(files.into_iter().filter_map(read).take(self.limit).flatten().collect())
    }

    fn call_to_read(&self, layer: Option<Layer>, source: &str) -> Value {
        match (layer, source.strip_prefix("memory:")) {
            (_, Some(id)) => json!({ "tool": "arif_memory", "mode": "inspect", "memory_id": id }),
            (Some(Layer::Web), _) => {
                json!({ "tool": "arif_observe", "mode": "fetch", "url": source })
            }
            _ if Path::new(source).starts_with(self.guard.workspace()) => {
                json!({ "tool": "arif_forge", "mode": "query", "query": format!("read {source}") })
            }
            _ => {
                json!({ "tool": "arif_observe", "layers": ["documents"], "query": self.guard.mask(self.query) })
            }
        }
    }
}

impl Observer<'_> {
    /// Gives the passages of a page that bear most on the query or, with none, those from the offset.
    pub(super) fn fetch(&self) -> Result<Observed> {
        let missing = || Error::Input("mode fetch needs `url`: the page to read".into());
        let mut observed = self.download(self.url.ok_or_else(missing)?)?;
        let (page, offset) = (observed.passages.clone(), self.offset);
        let quoted = |passage| Item::quoted(Layer::Web, passage);
        observed.items = if self.question().is_ok() {
            let best = self.rank(page, self.limit.saturating_add(offset))?.into_iter().skip(offset);
            let finds = self.measure(best.map(quoted).collect(), &mut observed)?;
            finds.into_iter().map(|it| it.item).collect()
        } else {
            page.into_iter().skip(offset).take(self.limit).map(quoted).collect()
        };
        Ok(observed)
    }

    /// Takes in a page, a file or a folder of the workspace, and gives each document's size.
    pub(super) fn ingest(&mut self) -> Result<Observed> {
        let missing =
            |_| Error::Input("mode ingest needs `url`: a file, a folder or a page".into());
        let named = self.url.map_or_else(|| self.question().map_err(missing), Ok)?;
        if named.contains("://") && !named.starts_with("file://") {
            let mut observed = self.download(named)?;
            let first = observed.passages.first().cloned().map(|it| Item::quoted(Layer::Web, it));
            let size = observed.passages.len() as u64;
            observed.items.extend(first.map(|it| document(Layer::Web, it.provenance, size)));
            return Ok(observed);
        }
        check_near(&self.caller.cwd)?;
        let path = match named.starts_with("file://") {
            true => Address::of(named)?.plain.replacen("file://", "", 1),
            false => named.to_owned(),
        };
        let path = self.caller.cwd.join(&path).canonicalize().map_err(|cause| {
            let next =
                "only what the kernel reads itself is evidence, so name a file, a folder or a page";
            Error::Input(format!("{}: {cause}; {next}", text::clip(&path, 200)))
        })?;
        self.guard.read(&path)?;
        let inside = self.guard.prepared.site.workspace.iter().any(|top| path.starts_with(top));
        if path.is_dir() && !inside {
            let fault = "that folder is outside the workspace; name its files one by one";
            return Err(Error::Refused(format!("{fault}, or ask the user to `assize ingest` it")));
        }
        let (paths, encoder) = (std::slice::from_ref(&path), self.encoder.get()?);
        let Ingested { added, updated, unchanged, removed, skipped, .. } =
            self.library.ingest(paths, encoder, &self.guard, &mut drop)?;
        let mut notes = vec![format!(
            "{added} added, {updated} updated, {unchanged} unchanged, {removed} removed, {} skipped",
            skipped.len()
        )];
        notes.extend(skipped.iter().take(self.limit).map(|it| format!("{}: {}", it.path, it.why)));
        notes.extend(recheck_ingested(self.kernel, paths)?.into_iter().map(|it| it.summary));
        if added + updated + unchanged == 0 {
            return Err(Error::Input(format!("nothing was ingested: {}", notes.join("; "))));
        }
        let documents =
            self.library.documents()?.into_iter().filter(|it| it.path.starts_with(&path));
        let items = documents.take(self.limit).map(|it| {
            let (source, place) = (it.path.to_string_lossy().into(), String::new());
            let provenance =
                Provenance { source, place, sha256: Some(it.hash), captured: it.captured };
            document(Layer::Documents, provenance, it.passages)
        });
        Ok(Observed { items: items.collect(), notes, ..Observed::default() })
    }

    pub(super) fn fetcher(&self) -> Result<Web> {
        let machine = self.kernel.machine();
        Ok(Web::new(&web_settings(machine)?, &machine.env)?)
    }

    fn download(&self, url: &str) -> Result<Observed> {
        self.guard.download(url)?;
        let page = self.fetcher()?.fetch(url).map_err(|fault| {
            Error::Peer(format!("{} was not fetched: {fault}", text::clip(url, 200)))
        })?;
        let empty = || Error::Peer("that page has no text; it may need a browser".into());
        let source = page.first().ok_or_else(empty)?.source.clone();
        // A redirect may have led to a host that the constitution forbids.
        self.guard.connect(&Address::of(&source)?.host)?;
        Ok(Observed {
            total: Some(page.len()),
            passages: page.into_iter().map(|passage| self.guard.cleaned(passage)).collect(),
            read: vec![url.into(), source],
            ..Observed::default()
        })
    }
}

/// A whole document, measured in passages.
fn document(layer: Layer, provenance: Provenance, passages: u64) -> Item {
    let provenance = Provenance { place: String::new(), ..provenance };
    Item { layer: Some(layer), provenance, ..Item::measured("passages", passages as f64, "") }
}
