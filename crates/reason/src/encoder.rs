//! The two local models, and the progress of long work.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::OnceLock;

use assize_encoder::{Encoder, Entailment, Inference, Model, Vector};
use assize_evidence::{download_model, model_at_hand};
use assize_gate::{Chances, Scores};
use assize_kernel::Machine;
use assize_record::act::Framing;
use assize_record::error::{Error, Result};

/// How far some long work has come.
#[derive(Clone, Copy, Debug)]
pub enum Progress {
    /// Bytes of a model.
    Download(assize_evidence::Progress),
    /// Bytes of documents.
    Ingest(assize_evidence::Progress),
    /// A pass of a turn begins.
    Pass(&'static str),
}

/// Hears of progress.
pub type Watcher = Rc<dyn Fn(Progress)>;

/// The sentence encoder and the entailment model, each fetched and loaded only when something needs it.
pub struct LazyEncoder {
    store: PathBuf,
    env: BTreeMap<String, String>,
    pub(crate) watcher: Watcher,
}

/// The files are pinned by hash, so one copy serves a whole process.
static LOADED: OnceLock<Encoder> = OnceLock::new();
static ENTAILMENT: OnceLock<Entailment> = OnceLock::new();

/// Both models, as the gate asks them. No text is encoded twice.
pub struct Models {
    encoder: &'static Encoder,
    entailment: &'static Entailment,
    vectors: RefCell<HashMap<String, Option<Vector>>>,
}

impl Scores for Models {
    fn infer(&self, premise: &str, statement: &str) -> Chances {
        let Inference { contradiction, entailment } = self.entailment.infer(premise, statement);
        Chances { contradiction, entailment }
    }

    fn closeness(&self, one: &str, other: &str) -> i32 {
        let mut vectors = self.vectors.borrow_mut();
        let [one, other] = [one, other].map(|text| {
            vectors.entry(text.into()).or_insert_with(|| self.encoder.encode(text).ok()).clone()
        });
        one.zip(other).map_or(0, |(one, other)| one.similarity(&other))
    }
}

impl LazyEncoder {
    /// The encoder of a machine's home, which need not be open.
    pub fn of(Machine { store, env, .. }: &Machine, watcher: Watcher) -> Self {
        Self { store: store.clone(), env: env.clone(), watcher }
    }

    /// The encoder, which is fetched if need be.
    pub fn get(&self) -> Result<&'static Encoder> {
        if let Some(encoder) = LOADED.get() {
            return Ok(encoder);
        }
        let folder = self.given().map_or_else(|| self.fetch(&Encoder::MODEL, "encoder"), Ok)?;
        let encoder = Encoder::open(&folder).map_err(Error::other)?;
        Ok(LOADED.get_or_init(|| encoder))
    }

    /// The encoder, if it can be had with no download.
    pub fn at_hand(&self) -> Option<&Encoder> {
        let found = || model_at_hand(&Encoder::MODEL, &self.store.join("encoder"), &self.env);
        LOADED.get().or_else(|| self.given().or_else(found).and_then(|_| self.get().ok()))
    }

    /// Both models, which are fetched if need be.
    pub fn models(&self) -> Result<Models> {
        let encoder = self.get()?;
        let entailment = match ENTAILMENT.get() {
            Some(loaded) => loaded,
            None => {
                let given = self.given().map(|it| it.join("entailment")).filter(|it| it.is_dir());
                let folder =
                    given.map_or_else(|| self.fetch(&Entailment::MODEL, "entailment"), Ok)?;
                let loaded = Entailment::open(&folder).map_err(Error::other)?;
                ENTAILMENT.get_or_init(|| loaded)
            }
        };
        Ok(Models { encoder, entailment, vectors: RefCell::default() })
    }

    fn given(&self) -> Option<PathBuf> {
        self.env.get("ASSIZE_ENCODER").filter(|folder| !folder.is_empty()).map(PathBuf::from)
    }

    /// The folder that has `model`. The store's own for it is `name`.
    fn fetch(&self, model: &Model, name: &str) -> Result<PathBuf> {
        let own = self.store.join(name);
        if let Some(folder) = model_at_hand(model, &own, &self.env) {
            return Ok(folder);
        }
        download_model(model, &own, &self.env, &mut |bytes| {
            (self.watcher)(Progress::Download(bytes))
        })?;
        Ok(own)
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
