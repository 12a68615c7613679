//! The sentence encoder, and the progress of long work.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::OnceLock;

use assize_encoder::Encoder;
use assize_kernel::Machine;
use assize_record::act::Framing;
use assize_record::error::{Error, Result};

/// How far some long work has come.
#[derive(Clone, Copy, Debug)]
pub enum Progress {
    /// Bytes of the encoder.
    Download(assize_evidence::Progress),
    /// Bytes of documents.
    Ingest(assize_evidence::Progress),
    /// A pass of a turn begins.
    Pass(&'static str),
}

/// Hears of progress.
pub type Watcher = Rc<dyn Fn(Progress)>;

/// The sentence encoder, which is fetched and loaded only when something needs it.
pub struct LazyEncoder {
    store: PathBuf,
    env: BTreeMap<String, String>,
    pub(crate) watcher: Watcher,
}

/// The files are pinned by hash, so one copy serves a whole process.
static LOADED: OnceLock<Encoder> = OnceLock::new();

impl LazyEncoder {
    /// The encoder of a machine's home, which need not be open.
    pub fn of(Machine { store, env, .. }: &Machine, watcher: Watcher) -> Self {
        Self { store: store.clone(), env: env.clone(), watcher }
    }

    /// The encoder, which is fetched if need be.
    pub fn get(&self) -> Result<&Encoder> {
        if let Some(encoder) = LOADED.get() {
            return Ok(encoder);
        }
        let folder = self.folder();
        if self.given().is_none() {
            let progress = &mut |bytes| (self.watcher)(Progress::Download(bytes));
            assize_evidence::download_encoder(&folder, &self.env, progress)?;
        }
        let encoder = Encoder::open(&folder).map_err(Error::other)?;
        Ok(LOADED.get_or_init(|| encoder))
    }

    /// The encoder, if it can be had with no download.
    pub fn at_hand(&self) -> Option<&Encoder> {
        LOADED.get().or_else(|| {
            let encoder = Encoder::open(&self.folder()).ok()?;
            Some(LOADED.get_or_init(|| encoder))
        })
    }

    fn given(&self) -> Option<&String> {
        self.env.get("ASSIZE_ENCODER").filter(|folder| !folder.is_empty())
    }

    fn folder(&self) -> PathBuf {
        self.given().map_or_else(|| self.store.join("encoder"), PathBuf::from)
    }

    /// How close a framing's sub-questions are to its intent, in millionths. Where a `model` was
    /// given the question, they must be as close to that.
    pub fn coherence(&self, framing: &Framing, model: Option<&str>) -> Result<i32> {
        let (intent, logic) = assize_gate::coherence_texts(framing);
        let (encoder, asked) = (self.get()?, model.map(|_| &framing.logic.question));
        let logic = encoder.encode(&logic).map_err(Error::other)?;
        let closeness = |text: &str| {
            Ok::<_, Error>(encoder.encode(text).map_err(Error::other)?.similarity(&logic))
        };
        Ok(closeness(&intent)?.min(asked.map_or(Ok(i32::MAX), |asked| closeness(asked))?))
    }

    pub(crate) fn tell(&self, pass: &'static str) {
        (self.watcher)(Progress::Pass(pass));
    }
}
