//! Taking in a page or a document, so that a turn can quote it.

use std::collections::HashSet;

use assize_evidence::{Address, Ingested, Passage, Web, WebSettings};

use assize_record::observation::{Layer, Observation, Provenance};
use assize_record::{Hash, text};

use super::{Item, Observer, Sighting};
use crate::journal::Tag;
use crate::settings::Settings;
use crate::{Caller, Error, Kernel, Result};

/// The attachment that holds what an observation took from the web.
pub(super) const PASSAGES: &str = "passages";
/// How many of a workspace's last observations of the web are evidence.
const KEPT: usize = 32;

/// The tag of the observations in a workspace that took something from the web.
pub(super) fn pages(workspace: &str) -> Tag<'static> {
    Tag::Keyed("pages", Hash::of(workspace))
}

impl Kernel {
    /// The passages that were taken from the web in a workspace and not erased, each page as it
    /// was last seen.
    pub(crate) fn fetched(&self, caller: &Caller, workspace: &str) -> Result<Vec<Passage>> {
        let (journal, mut all) = (self.journal(), Vec::<Passage>::new());

        let mut whole = HashSet::new();
        for entry in journal.newest::<Observation>(pages(workspace), KEPT)? {
            let text = journal.attachment(entry.seq, PASSAGES)?;
            let (Some(text), true) = (text, journal.may_quote(&caller.session, entry.id)?) else {
                continue;
            };
            let mut passages: Vec<Passage> = serde_json::from_str(&text)?;
            passages.retain(|passage| !whole.contains(&passage.source));
            // A search keeps only parts of a page, which do not replace an earlier reading of it.
            if entry.body.layers.is_empty() {
                whole.extend(passages.first().map(|passage| passage.source.clone()));
            }
            all.extend(passages);
        }
        Ok(all)
    }
}

impl Observer<'_> {
    /// Gives the passages of a page that bear most on the query or, with none, those from the offset.
    pub(super) fn fetch(&self) -> Result<Sighting> {
        let missing = || Error::Input("mode fetch needs `url`: the page to read".into());
        let mut sighting = self.download(self.inquiry.url.as_deref().ok_or_else(missing)?)?;
        let (page, offset) = (sighting.passages.clone(), self.inquiry.offset);
        let quoted = |passage| Item::quoted(Layer::Web, passage);
        sighting.items = if self.question().is_ok() {
            let best = self.rank(page, self.limit.saturating_add(offset))?.into_iter().skip(offset);
            self.measure(best.map(quoted).collect(), &mut sighting)?
                .into_iter()
                .map(|it| it.item)
                .collect()
        } else {
            page.into_iter().skip(offset).take(self.limit).map(quoted).collect()
        };
        Ok(sighting)
    }

    /// Takes in a page, a file or a folder of the workspace, and gives each document's size.
    pub(super) fn ingest(&mut self) -> Result<Sighting> {
        let missing =
            |_| Error::Input("mode ingest needs `url`: a file, a folder or a page".into());
        let named =
            self.inquiry.url.as_deref().map_or_else(|| self.question().map_err(missing), Ok)?;
        if named.contains("://") && !named.starts_with("file://") {
            let mut sighting = self.download(named)?;
            let first = sighting.passages.first().cloned().map(|it| Item::quoted(Layer::Web, it));
            let size = sighting.passages.len() as u64;
            sighting.items.extend(first.map(|it| document(Layer::Web, it.provenance, size)));
            return Ok(sighting);
        }
        crate::relay::check_near(&self.caller.cwd)?;
        let path = match named.starts_with("file://") {
            true => Address::of(named)?.plain.replacen("file://", "", 1),
            false => named.to_owned(),
        };
        let path = self.caller.cwd.join(&path).canonicalize().map_err(|cause| {
            let next =
                "only what the kernel reads itself is evidence, so name a file, a folder or a page";
            Error::Input(format!("{}: {cause}; {next}", text::clip(&path, 200)))
        })?;
        self.clearance.read(&path)?;
        let inside = self.clearance.matter.site.workspace.iter().any(|top| path.starts_with(top));
        if path.is_dir() && !inside {
            let fault = "that folder is outside the workspace; name its files one by one";
            return Err(Error::Refused(format!("{fault}, or ask the user to `assize ingest` it")));
        }
        let (paths, encoder) = (std::slice::from_ref(&path), self.encoder.get()?);
        let Ingested { added, updated, unchanged, removed, skipped, .. } =
            self.library.ingest(paths, encoder, &self.clearance, &mut drop)?;
        let mut notes = vec![format!(
            "{added} added, {updated} updated, {unchanged} unchanged, {removed} removed, {} skipped",
            skipped.len()
        )];
        notes.extend(skipped.iter().take(self.limit).map(|it| format!("{}: {}", it.path, it.why)));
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
        Ok(Sighting { items: items.collect(), notes, ..Sighting::default() })
    }

    pub(super) fn fetcher(&self) -> Result<Web> {
        let machine = &self.kernel.machine;
        let Settings { search, fetch, .. } = machine.settings()?;
        Ok(Web::new(&WebSettings { search, fetch }, &machine.env)?)
    }

    fn download(&self, url: &str) -> Result<Sighting> {
        self.clearance.download(url)?;
        let page = self.fetcher()?.fetch(url).map_err(|fault| {
            Error::Peer(format!("{} was not fetched: {fault}", text::clip(url, 200)))
        })?;
        let empty = || Error::Peer("that page has no text; it may need a browser".into());
        let source = page.first().ok_or_else(empty)?.source.clone();
        // A redirect may have led to a host that the constitution forbids.
        self.clearance.connect(&Address::of(&source)?.host)?;
        Ok(Sighting {
            total: Some(page.len()),
            passages: page.into_iter().map(|passage| self.clearance.cleaned(passage)).collect(),
            read: vec![url.into(), source],
            ..Sighting::default()
        })
    }
}

/// A whole document, measured in passages.
fn document(layer: Layer, provenance: Provenance, passages: u64) -> Item {
    let provenance = Provenance { place: String::new(), ..provenance };
    Item { layer: Some(layer), provenance, ..Item::measured("passages", passages as f64, "") }
}
