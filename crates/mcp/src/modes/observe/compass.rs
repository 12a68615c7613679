//! The sources to read next for a question: those that bear on it and that the session has not read.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use assize_evidence::{Passage, files_under, keywords, passages};
use assize_record::error::Result;
use assize_record::observation::Layer;
use assize_record::{Hash, Timestamp};
use serde_json::{Value, json};

use super::search::best;
use super::{Item, Observer, Sighting, read_tag};

/// How many passages are sought for each source that is wanted.
const PASSAGES_EACH: usize = 3;
/// How many of the workspace's files are opened, and the largest.
const FILES: usize = 5_000;
const FILE_BYTES: u64 = 256 * 1024;

impl Observer<'_> {
    pub(super) fn compass(&self) -> Result<Sighting> {
        let sought = self.limit * PASSAGES_EACH;
        let (mut finds, mut sighting) = self.look(sought)?;
        if self.layers().any(|layer| layer == Layer::Documents) {
            let ranked = self.rank(self.workspace_passages()?, sought)?.into_iter();
            let items = ranked.map(|it| Item::quoted(Layer::Documents, self.clearance.cleaned(it)));
            finds.extend(self.measure(items.collect(), &mut sighting)?);
        }
        let mut seen = HashSet::new();
        for Item { layer, provenance, uncertainty, .. } in best(finds).map(|it| it.item) {
            let source = &provenance.source;
            if sighting.items.len() < self.limit
                && seen.insert(source.clone())
                && !self.kernel.journal().has(read_tag(self.kernel, self.caller, source)?)?
            {
                let next = Some(self.call_to_read(layer, source));
                sighting.items.push(Item { layer, uncertainty, next, ..provenance.into() });
            }
        }
        // It points at pages, and has not read them for the agent.
        sighting.passages.clear();
        Ok(sighting)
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
        let files = self.clearance.prepared.site.workspace.iter().flat_map(|top| files_under(top));
        let small = files.take(FILES).filter(|(_, status)| status.len() <= FILE_BYTES);
        let mut files = Vec::from_iter(small.filter_map(|(path, _)| count(path)));
        files.sort();
        let read = |(_, path): (_, PathBuf)| {
            self.clearance.read(&path).ok()?;
            let text = std::fs::read_to_string(&path).ok()?;
            let (document, masked) = (Hash::of(&text), self.clearance.masked(&text));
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
            _ if Path::new(source).starts_with(self.clearance.workspace()) => {
                json!({ "tool": "arif_forge", "mode": "query", "query": format!("read {source}") })
            }
            _ => {
                json!({ "tool": "arif_observe", "layers": ["documents"], "query": self.clearance.masked(&self.inquiry.query) })
            }
        }
    }
}
