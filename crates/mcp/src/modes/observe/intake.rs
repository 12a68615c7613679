//! Taking in a page or a document, so that a turn can quote it.

use assize_evidence::{Address, Ingested, Web};
use assize_reason::sources::web_settings;
use assize_record::error::{Error, Result};
use assize_record::observation::{Layer, Provenance};
use assize_record::text;
use assize_runner::check_near;

use super::{Item, Observer, Sighting};

impl Observer<'_> {
    /// Gives the passages of a page that bear most on the query or, with none, those from the offset.
    pub(super) fn fetch(&self) -> Result<Sighting> {
        let missing = || Error::Input("mode fetch needs `url`: the page to read".into());
        let mut sighting = self.download(self.inquiry.url.as_deref().ok_or_else(missing)?)?;
        let (page, offset) = (sighting.passages.clone(), self.inquiry.offset);
        let quoted = |passage| Item::quoted(Layer::Web, passage);
        sighting.items = if self.question().is_ok() {
            let best = self.rank(page, self.limit.saturating_add(offset))?.into_iter().skip(offset);
            let finds = self.measure(best.map(quoted).collect(), &mut sighting)?;
            finds.into_iter().map(|it| it.item).collect()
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
        self.clearance.read(&path)?;
        let inside = self.clearance.prepared.site.workspace.iter().any(|top| path.starts_with(top));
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
        let machine = &self.kernel.machine();
        Ok(Web::new(&web_settings(machine)?, &machine.env)?)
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
