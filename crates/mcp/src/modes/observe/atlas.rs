//! A map of what is known: how much each part of each layer holds, in all or on one query.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use assize_evidence::Address;
use assize_reason::memory::audit_memories;
use assize_reason::sources::fetched;
use assize_record::act::Act;
use assize_record::error::Result;
use assize_record::memory::Tier;
use assize_record::observation::{Layer, LayerReport, LayerState};

use super::search::Find;
use super::{Item, MOST, Observer, Sighting};

/// How many of the newest acts are counted.
const ACTS: usize = 1_000;

/// The counts of one layer: for each part of it, and each thing that is counted there.
#[derive(Default)]
struct Region {
    counts: BTreeMap<(String, String), u64>,
    /// There may be more than was counted.
    cut: bool,
}

impl Region {
    /// Where the finds of one layer lie. Only the best are sought, so there can always be more.
    fn of(finds: &[Find], layer: Layer) -> Self {
        let mut region = Self { cut: true, ..Self::default() };
        for Find { item, .. } in finds.iter().filter(|find| find.item.layer == Some(layer)) {
            let part = match layer {
                Layer::Web | Layer::Documents => &item.provenance.source,
                Layer::Memory | Layer::Canon => &item.provenance.place,
            };
            region.add(part, "passages on the query", 1);
        }
        region
    }

    fn add(&mut self, part: &str, what: &str, count: u64) {
        *self.counts.entry((part.into(), what.into())).or_default() += count;
    }

    /// The `limit` largest counts.
    fn items(self, layer: Layer, limit: usize, notes: &mut Vec<String>) -> Vec<Item> {
        let mut counts = Vec::from_iter(self.counts);
        counts.sort_by_key(|(_, count)| Reverse(*count));
        let left = counts.len().saturating_sub(limit);
        notes.extend((left > 0).then(|| format!("{layer} has {left} smaller parts")));
        let item = |((part, what), count): ((String, String), u64)| Item {
            layer: Some(layer),
            ..Item::measured(what, count as f64, &part).at_least(self.cut)
        };
        counts.into_iter().take(limit).map(item).collect()
    }
}

impl Observer<'_> {
    pub(super) fn atlas(&self) -> Result<Sighting> {
        let on_query = self.question().is_ok();
        let (finds, mut sighting) = if on_query { self.look(MOST)? } else { Default::default() };
        for layer in self.layers() {
            let region = if on_query { Region::of(&finds, layer) } else { self.region(layer)? };
            if !on_query {
                let state = match layer {
                    Layer::Web if !self.fetcher()?.can_search() => LayerState::NotConfigured,
                    _ if region.counts.is_empty() => LayerState::Empty,
                    _ => LayerState::Searched,
                };
                sighting.layers.push(LayerReport { layer, state, note: String::new() });
            }
            sighting.items.extend(region.items(layer, self.limit, &mut sighting.notes));
        }
        Ok(sighting)
    }

    fn region(&self, layer: Layer) -> Result<Region> {
        let (kernel, mut region) = (self.kernel, Region::default());
        match layer {
            Layer::Web => {
                for passage in fetched(kernel, self.caller, self.clearance.workspace())? {
                    let host = Address::of(&passage.source).map_or(passage.source, |it| it.host);
                    region.add(&host, "passages fetched", 1);
                }
            }
            Layer::Documents => {
                for document in self.library.documents()?.iter().filter(|it| it.served) {
                    let folder = document.path.parent().unwrap_or(Path::new("/")).to_string_lossy();
                    region.add(&folder, "documents", 1);
                }
            }
            Layer::Memory | Layer::Canon => {
                let canon = layer == Layer::Canon;
                let audit = audit_memories(kernel, self.caller, canon.then_some(Tier::L6), None)?;
                for (tier, count) in
                    audit.tiers.into_iter().filter(|it| canon == (it.0 == Tier::L6))
                {
                    region.add(&format!("memory {tier}"), "memories", count as u64);
                }
            }
        }
        if layer == Layer::Memory {
            let acts = kernel.journal().newest::<Act>(None, ACTS)?;
            let ids = Vec::from_iter(acts.iter().map(|act| act.id.to_string()));
            for ground in kernel.journal().weigh(&ids)? {
                region.add("the graph", &format!("{} acts", ground.standing), 1);
            }
            region.cut = acts.len() == ACTS;
        }
        Ok(region)
    }
}
