//! The kernel's own evidence: ingested documents, the web, and the agent's receipts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::OnceLock;

use assize_encoder::Encoder;
use assize_evidence::{Document, Guard, Ingested, Library, Passage, Web};
use assize_workspace::look::roles;

use assize_record::act::{Framing, Signal};
use assize_record::body::{Judgment, Receipt};
use assize_record::{Hash, Role, text};

use crate::journal::Tag;
use crate::mask::Mask;
use crate::{Caller, Filed, Kernel, Machine, Result, root};

/// How many passages are served for each sub-question.
const SIGNALS: usize = 4;
/// How many of a workspace's last receipts can be evidence, and how much of each one's output.
const RECEIPTS: usize = 20;
const RECEIPT_BYTES: usize = 600;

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
    watcher: Watcher,
}

/// The files are pinned by hash, so one copy serves a whole process.
static LOADED: OnceLock<Encoder> = OnceLock::new();

impl LazyEncoder {
    /// The encoder of the home that this process's environment names, without opening that home.
    pub fn of_this_process(watcher: Watcher) -> Result<Self> {
        let Machine { store, env, .. } = Machine::of_this_process()?;
        Ok(Self { store, env, watcher })
    }

    pub(crate) fn get(&self) -> Result<&Encoder> {
        if let Some(encoder) = LOADED.get() {
            return Ok(encoder);
        }
        let folder = self.folder();
        if self.given().is_none() {
            let progress = &mut |bytes| (self.watcher)(Progress::Download(bytes));
            assize_evidence::download_encoder(&folder, &self.env, progress)?;
        }
        let encoder = Encoder::open(&folder)?;
        Ok(LOADED.get_or_init(|| encoder))
    }

    /// The encoder, if it can be had with no download.
    pub(crate) fn at_hand(&self) -> Option<&Encoder> {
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
    pub(super) fn coherence(&self, framing: &Framing, model: Option<&str>) -> Result<i32> {
        let (intent, logic) = assize_gate::coherence_texts(framing);
        let (encoder, asked) = (self.get()?, model.map(|_| &framing.logic.question));
        let logic = encoder.encode(&logic)?;
        let closeness =
            |text: &str| Ok::<_, crate::Error>(encoder.encode(text)?.similarity(&logic));
        Ok(closeness(&intent)?.min(asked.map_or(Ok(i32::MAX), |asked| closeness(asked))?))
    }

    pub(super) fn tell(&self, pass: &'static str) {
        (self.watcher)(Progress::Pass(pass));
    }
}

/// Ingesting obeys the same rules on secrets as any read.
struct Secrets<'a> {
    mask: Mask,
    store: &'a Path,
    role: &'a dyn Fn(&Path) -> Role,
}

impl Guard for Secrets<'_> {
    fn refusal(&self, path: &Path) -> Option<String> {
        if path.starts_with(self.store) {
            return Some("it is a part of Assize's own store".into());
        }
        let credential = (self.role)(path) == Role::Credential;
        credential.then(|| "it holds credentials, which stay unread".into())
    }

    fn mask(&self, text: &str) -> String {
        self.mask.text(text)
    }
}

/// All that can be searched for one turn. It is opened before anything is sealed, so that a wrong
/// setting changes nothing.
pub(super) struct Sources {
    library: Library,
    web: Option<Web>,
    /// What the kernel saw here earlier: receipts, organs' answers and fetched pages.
    seen: Vec<Passage>,
}

impl Kernel {
    /// This home's encoder.
    pub fn encoder(&self, watcher: Watcher) -> LazyEncoder {
        let Machine { store, env, .. } = &self.machine;
        LazyEncoder { store: store.clone(), env: env.clone(), watcher }
    }

    /// Reads files and folders into the library, or reads again what has changed.
    pub fn ingest(&self, cwd: &Path, paths: &[PathBuf], encoder: &LazyEncoder) -> Result<Ingested> {
        let (site, mask) = (self.machine.site(cwd)?, self.machine.mask_for_prose(cwd));
        let guard = Secrets { mask, store: &site.store, role: &roles(&site) };
        let paths: Vec<PathBuf> = paths.iter().map(|path| cwd.join(path)).collect();
        let progress = &mut |bytes| (encoder.watcher)(Progress::Ingest(bytes));
        Ok(self.library()?.ingest(&paths, encoder.get()?, &guard, progress)?)
    }

    /// Takes documents out of the library. Returns how many.
    pub fn remove_documents(&self, cwd: &Path, paths: &[PathBuf]) -> Result<u64> {
        Ok(self.library()?.remove(&Vec::from_iter(paths.iter().map(|path| cwd.join(path))))?)
    }

    /// What the library holds.
    pub fn documents(&self) -> Result<Vec<Document>> {
        Ok(self.library()?.documents()?)
    }

    pub(crate) fn library(&self) -> Result<Library> {
        Ok(Library::open(&self.machine.store.join("library.db"))?)
    }

    pub(super) fn sources(&self, caller: &Caller) -> Result<Sources> {
        let workspace = root(&self.machine.site(&caller.cwd)?)?;
        Ok(Sources {
            library: self.library()?,
            web: self.machine.web()?,
            seen: [
                self.receipts(caller, &workspace)?,
                self.consultations(caller)?,
                self.fetched(caller, &workspace)?,
            ]
            .concat(),
        })
    }

    /// What the agent's own last actions in this workspace did, such as a test run.
    fn receipts(&self, caller: &Caller, workspace: &str) -> Result<Vec<Passage>> {
        let journal = self.journal();

        let mut passages = Vec::new();
        for Filed { id, seq, time, body } in
            journal.newest::<Receipt>(Tag::Workspace(workspace), RECEIPTS)?
        {
            let verdict = journal.get::<Judgment>(body.action)?;
            let Some(verdict) = verdict.filter(|verdict| verdict.body.case.agent == caller.agent)
            else {
                continue;
            };
            if !journal.may_quote(&caller.session, id)? {
                continue;
            }
            // The command is the agent's own word, and so is whatever it merely echoes.
            let action = journal.attachment(verdict.seq, "action")?.unwrap_or_default();
            let echoed = |line: &&str| {
                action.contains(serde_json::json!(line.trim()).to_string().trim_matches('"'))
            };
            let mut lines = Vec::from_iter(
                body.ending
                    .status()
                    .map(|status| format!("The command exited with status {status}.")),
            );
            for stream in ["stdout", "stderr"] {
                let (output, mut bytes) = (journal.attachment(seq, stream)?.unwrap_or_default(), 0);
                let last = output.lines().rev().filter(|line| !echoed(line)).take_while(|line| {
                    bytes += line.len() + 1;
                    bytes <= RECEIPT_BYTES
                });
                lines.extend(Vec::from_iter(last).into_iter().rev().map(str::to_owned));
            }
            let text = lines.join("\n");
            let source = format!("receipt of `{}`", text::clip(&body.summary, 200));
            let place = format!("action {}", body.action.short());
            let passage = Passage { text, source, place, document: id, captured: time };
            passages.extend((!passage.text.is_empty()).then_some(passage));
        }
        Ok(passages)
    }
}

impl Sources {
    /// The signals for each sub-question, and what went wrong with any search engine.
    pub fn retrieve(
        &self,
        mask: &Mask,
        turn: Hash,
        framing: &Framing,
        encoder: &Encoder,
    ) -> Result<(Vec<Signal>, Vec<String>)> {
        let (mut signals, mut faults) = (Vec::new(), Vec::new());
        for asked in &framing.logic.sub_questions {
            let found = self.web.as_ref().map(|web| web.search(&asked.prompt)).unwrap_or_default();
            faults.extend(found.faults);
            let others = found.passages.into_iter().chain(self.seen.iter().cloned()).collect();
            for passage in self.library.search(&asked.prompt, others, encoder, SIGNALS)? {
                let Passage { text, source, place, document, captured } = passage;
                // Short enough to copy, and of no use in another turn.
                let [a, b, ..] = turn.0;
                let id = format!("s{a:02x}{b:02x}-{}", signals.len() + 1);
                let (text, source) = (mask.text(&text), mask.text(&source));
                signals.push(Signal {
                    id,
                    sub_question: asked.id.clone(),
                    text,
                    source,
                    place,
                    document,
                    captured,
                });
            }
        }
        faults.sort();
        faults.dedup();
        Ok((signals, faults))
    }
}
