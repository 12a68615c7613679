//! Open turns. An agent can have several, each in a private file.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use assize_kernel::{Journal, Kernel, Machine, Tag, remove_if_present};
use assize_record::act::{
    Abandoned, Cited, Completion, Cost, Framed, Framing, Refusal, Search, Signal,
};
use assize_record::error::{Error, Result};
use assize_record::{Hash, Timestamp, Verdict};
use serde::{Deserialize, Serialize};

use super::briefing::Earlier;

const FOLDER: &str = "turns";
/// How many of an agent's turns are kept, and for how long. One that has lapsed is still shown by a
/// later act on its question.
const MOST_KEPT: usize = 64;
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// An open turn. It stays outside the ledger, which must show nothing of an act that is refused.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Turn {
    pub id: Hash,
    pub agent: String,
    pub session: String,
    pub cwd: PathBuf,
    pub model: Option<String>,
    pub began: Timestamp,
    pub salt: Hash,
    pub framing: Framing,
    pub signals: Vec<Signal>,
    pub faults: Vec<String>,
    pub priors: Vec<Earlier>,
    pub cost: Cost,
    #[serde(default)]
    pub project: Option<String>,
    /// The whole ids of the settled claims among its priors and its thread.
    #[serde(default)]
    pub served: Vec<String>,
    /// Its second round of retrieval, once it has had that.
    #[serde(default)]
    pub searches: Vec<Search>,
    /// Its agent's earlier turns on the same question.
    #[serde(default)]
    pub abandoned: Vec<Abandoned>,
    /// The completion of its draft, which waits to be judged and committed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drafted: Option<Completion>,
}

/// The agent's turn with this id, if it is open.
pub(crate) fn open_turn(kernel: &Kernel, agent: &str, id: &str) -> Result<Turn> {
    let framed = kernel.journal().named::<Framed>(id)?.filter(|framed| framed.body.agent == agent);
    let framed = framed
        .ok_or_else(|| Error::Input(format!("{id} is not a turn of yours; frame one first")))?;
    check_open_id(kernel.journal(), framed.id)?;
    read(&file_of(kernel.machine(), agent, framed.id)?).ok_or_else(|| over("it is no longer kept"))
}

impl Turn {
    /// The record must not say that a model wrote what the caller did.
    pub fn check_is_callers(&self) -> Result<()> {
        let theirs = || Error::Refused("that turn is a model's; frame one of your own".into());
        self.model.as_ref().map_or(Ok(()), |_| Err(theirs()))
    }

    /// How the ids of its signals open: short enough to copy, and of no use in another turn.
    pub fn signal_prefix(&self) -> String {
        let [a, b, ..] = self.id.0;
        format!("s{a:02x}{b:02x}-")
    }

    pub fn cited(&self) -> Vec<Cited> {
        self.signals.iter().map(Cited::of).collect()
    }
}

/// Refuses a turn that has lapsed or ended.
pub(crate) fn check_open(journal: Journal<'_>, turn: &Turn) -> Result<()> {
    check_open_id(journal, turn.id)
}

fn check_open_id(journal: Journal<'_>, turn: Hash) -> Result<()> {
    journal.check_not_stopped()?;
    let refusal = journal.last::<Refusal>(Tag::About(turn))?;
    match journal.get::<Framed>(turn)? {
        _ if journal.has(Tag::Settles(turn))? => Err(over("it has been committed")),
        _ if refusal.is_some_and(|refusal| refusal.body.verdict != Verdict::Sabar) => {
            Err(over("it was stopped"))
        }
        Some(framed) if framed.body.expires > journal.now() => Ok(()),
        _ => Err(over("it has lapsed")),
    }
}

fn name_of(agent: &str, turn: Hash) -> String {
    format!("{}-{turn}", Hash::of(agent).short())
}

fn file_of(machine: &Machine, agent: &str, turn: Hash) -> Result<PathBuf> {
    Ok(machine.folder(FOLDER)?.join(name_of(agent, turn)))
}

fn read(file: &Path) -> Option<Turn> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

/// Call it in a transaction that has found the turn open.
pub(crate) fn keep_turn(machine: &Machine, turn: &Turn) -> Result<()> {
    drop_turn(machine, turn)?;
    machine.write_once(FOLDER, &name_of(&turn.agent, turn.id), &serde_json::to_vec(turn)?)
}

pub(super) fn drop_turn(machine: &Machine, turn: &Turn) -> Result<()> {
    remove_if_present(&file_of(machine, &turn.agent, turn.id)?)
}

/// The agent's turns that were neither committed nor stopped, the newest first. Old ones are dropped.
pub(crate) fn kept_turns(machine: &Machine, agent: &str) -> Result<Vec<Turn>> {
    let (folder, own, mut turns) = (machine.folder(FOLDER)?, Hash::of(agent).short(), Vec::new());
    for entry in fs::read_dir(&folder).map_err(Error::io(&folder))?.flatten() {
        let age =
            entry.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
        if age > Some(KEPT_FOR) {
            remove_if_present(&entry.path())?;
        } else if entry.file_name().to_string_lossy().starts_with(&own) {
            turns.extend(read(&entry.path()).filter(|turn| turn.agent == agent));
        }
    }
    turns.sort_by_key(|turn| Reverse(turn.began));
    for old in turns.drain(MOST_KEPT.min(turns.len())..) {
        drop_turn(machine, &old)?;
    }
    Ok(turns)
}

fn over(why: &str) -> Error {
    Error::Refused(format!("that turn is over: {why}; frame a new one"))
}
