//! Erasure: an operator has the texts of an entry, all of a memory, or one text wherever it stands,
//! removed for good.

use std::collections::{BTreeSet, HashSet};

use assize_kernel::{Filed, Journal, Kernel, Line, Signer, Tag, check_seen, is_withheld, tagged};
use assize_ledger::{ERASED, Sealed, TEXTS, Texts};
use assize_record::Hash;
use assize_record::act::Act;
use assize_record::body::{Body, Judgment, Statement};
use assize_record::error::{Error, Result};
use assize_record::memory::{Erase, Memory};
use assize_runner::{drop_exact, drop_exact_with};
use serde::Serialize;
use serde_json::Value;

use crate::memory::{discard_index, kept_memory, scrub_index, seal_forgotten, with_duplicates};

/// This many words in a row make a quote. A shorter text must stand whole.
const QUOTED_WORDS: usize = 6;
/// Entries that are listed as quoting.
const LISTED: usize = 100;
/// A shorter text stands in too much that nobody meant.
const SHORTEST_TEXT: usize = 6;

/// What an operator reads before erasing.
#[derive(Clone, Debug)]
pub struct Erasure {
    /// The entry that was named. For a text, each entry that has it.
    pub subjects: Vec<Line>,
    /// The name and text of each attachment that goes. None is left if it was erased before.
    pub texts: Vec<(String, String)>,
    /// The other entries that repeat some of it, which stay as they are.
    pub quotes: Vec<Quote>,
    /// The entries that lose all that they have, each with the subject that it goes with.
    wholes: Vec<Erase>,
    /// The single attachments of others, by their entry.
    parts: BTreeSet<(u64, String)>,
    /// The text that was sought. It is never sealed.
    sought: Option<String>,
}

/// An entry that repeats what is erased.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Quote {
    /// Its id.
    pub id: Hash,
    /// Its kind.
    pub kind: String,
    /// The words are in its signed bytes, which nothing can erase.
    pub sealed: bool,
}

/// What erasing `id` would remove: its attachments and, for a verdict, its command from the rest of
/// its action. For a memory, those of each revision and of each duplicate that was merged into it.
pub fn plan_erasure(kernel: &Kernel, id: &str) -> Result<Erasure> {
    let journal = kernel.journal();
    let subject = journal.entry(id)?;
    let (order, memories) = erasable(journal, &subject)?;
    if memories.is_empty() && subject.entry.attachments.is_empty() {
        let fault = "has no attachment, and an entry itself is never erased";
        return Err(Error::Input(format!("{id} {fault}; `assize log` lists the others")));
    }
    let mut texts = Vec::new();
    for &seq in &order.entries {
        for sealed in journal.reader.at(seq)?.into_iter().flat_map(|one| one.entry.attachments) {
            let text = journal.attachment(seq, &sealed.name)?;
            // The texts of a body are shown a line each.
            let list = text
                .as_deref()
                .filter(|_| sealed.name == TEXTS)
                .and_then(|it| serde_json::from_str::<Vec<Value>>(it).ok());
            let lines = list.map(|all| {
                Vec::from_iter(
                    all.iter().map(|it| it.as_str().map_or(it.to_string(), String::from)),
                )
                .join("\n")
            });
            texts.extend(lines.or(text).map(|text| (sealed.name, text)));
        }
    }
    let summary = subject.entry.body.get("summary").and_then(Value::as_str);
    let command = summary.filter(|it| subject.entry.kind == Judgment::KIND && *it != ERASED);
    let mut parts = BTreeSet::new();
    for tag in command.iter().flat_map(|_| [Tag::Action(subject.id), Tag::About(subject.id)]) {
        for Sealed { entry, .. } in journal.reader.find(&tagged(Some(tag)))? {
            if has_text(&entry.body, &|text| command.is_some_and(|it| text.contains(it))) {
                parts.extend([TEXTS, "action"].map(|name| (entry.seq, name.to_owned())));
            }
        }
    }
    // Where a memory came from is not what it says, an entry's own texts are mostly folders, and an
    // action's JSON is mostly what all have.
    let said = texts.iter().filter(|(name, _)| {
        if memories.is_empty() { name != TEXTS && name != "action" } else { name == "content" }
    });
    let phrases = Phrases::of(said.map(|(_, text)| text.as_str()).chain(command));
    let mut quotes = Vec::new();
    kernel.ledger().verify(&mut |sealed @ Sealed { id, entry, .. }: &Sealed, texts: &Texts| {
        let goes = |name: &str| {
            order.entries.contains(&entry.seq) || parts.contains(&(entry.seq, name.into()))
        };
        let in_body = has_text(&entry.body, &|text| phrases.stand_in(text));
        let is_signed = in_body && !has_texts(sealed);
        let in_others = || texts.iter().any(|(name, text)| !goes(name) && phrases.stand_in(text));
        if is_signed || (in_body && !goes(TEXTS)) || in_others() {
            quotes.push(Quote { id: *id, kind: entry.kind.clone(), sealed: is_signed });
        }
    })?;
    quotes.sort_by_key(|quote| !quote.sealed);
    quotes.truncate(LISTED);
    let subjects = vec![journal.line(&subject)?];
    Ok(Erasure { subjects, texts, quotes, wholes: vec![order], parts, sought: None })
}

/// What erasing `text` would remove: each attachment that holds it, and each memory.
pub fn plan_text_erasure(kernel: &Kernel, text: &str) -> Result<Erasure> {
    if text.trim().chars().count() < SHORTEST_TEXT {
        return Err(Error::Input(format!("give a text of at least {SHORTEST_TEXT} characters")));
    }
    // An action is kept as JSON.
    let quoted = serde_json::to_string(text)?;
    let spellings = [text, quoted.get(1..quoted.len() - 1).unwrap_or(text)];
    let holds_it = |other: &str| spellings.iter().any(|it| other.contains(it));
    let (journal, mut candidates) = (kernel.journal(), Vec::new());
    kernel.ledger().verify(&mut |Sealed { id, entry, .. }: &Sealed, texts: &Texts| {
        let has_it = has_text(&entry.body, &holds_it) || texts.values().any(|it| holds_it(it));
        candidates.extend((has_it || is_withheld(entry)).then_some(*id));
    })?;
    let (mut subjects, mut quotes, mut wholes, mut parts) =
        (vec![], vec![], vec![], BTreeSet::new());
    for id in candidates {
        let sealed = journal.entry(&id.to_string())?;
        let (entry, before) = (&sealed.entry, parts.len());
        for name in entry.attachments.iter().map(|it| &it.name) {
            if journal.attachment(entry.seq, name)?.is_some_and(|it| holds_it(&it)) {
                parts.insert((entry.seq, name.clone()));
            }
        }
        if has_text(&kernel.machine().reveal(&sealed)?.entry.body, &holds_it) {
            if is_withheld(entry) {
                parts.insert((entry.seq, TEXTS.into()));
            } else if !parts.contains(&(entry.seq, TEXTS.into())) {
                quotes.push(Quote { id, kind: entry.kind.clone(), sealed: true });
            }
        }
        if parts.len() > before {
            subjects.push(journal.line(&sealed)?);
            let (order, memories) = erasable(journal, &sealed)?;
            wholes.extend(Some(order).filter(|it| !memories.is_empty() && !wholes.contains(it)));
        }
    }
    Ok(Erasure { subjects, texts: Vec::new(), quotes, wholes, parts, sought: Some(text.into()) })
}

/// Signs and erases what was planned, from the ledger's files and the indexes. Returns the
/// signature's entry. Doing it again finishes an erasure that was cut short.
pub fn erase(kernel: &mut Kernel, signer: &Signer, erasure: &Erasure) -> Result<Hash> {
    let Erasure { wholes, parts, sought, .. } = erasure;
    let whole = BTreeSet::from_iter(wholes.iter().flat_map(|it| it.entries.iter().copied()));
    let entries = BTreeSet::from_iter(whole.iter().copied().chain(parts.iter().map(|it| it.0)));
    let subject = wholes.first().and_then(|it| it.subject).filter(|_| sought.is_none());
    let order = Erase { subject, entries: Vec::from_iter(entries) };
    let signed = kernel.sign(signer, order.clone())?;
    let is_named = |seq: u64, name: &str| parts.contains(&(seq, name.into()));
    let signature = kernel.write(|tx| {
        let (journal, mut memories) = (tx.journal(), Vec::<Filed<Memory>>::new());
        for planned in wholes {
            let (now, its) = erasable(
                journal,
                &journal.entry(&planned.subject.unwrap_or_default().to_string())?,
            )?;
            if now != *planned {
                return Err(Error::Refused("it changed while you read it; try again".into()));
            }
            let others = Vec::from_iter(
                its.into_iter().filter(|it| memories.iter().all(|known| known.id != it.id)),
            );
            memories.extend(others);
        }
        let Filed { id: signature, body: Statement { operator, .. }, .. } =
            tx.append_signed(subject.map(Tag::About).as_slice(), signed)?;
        for &seq in &order.entries {
            // The body of a withheld entry is all that there is of it, so it goes only for its own text.
            let goes = |name: &str| {
                (whole.contains(&seq) && name != TEXTS) || (sought.is_some() && is_named(seq, name))
            };
            tx.journal().erase_withheld(seq, goes)?;
        }
        tx.ledger.erase_where(
            &order.entries,
            |seq, name| whole.contains(&seq) || is_named(seq, name),
            signature,
        )?;
        memories.iter().try_for_each(|last| seal_forgotten(last, tx, &operator, signature))?;
        Ok(signature)
    })?;
    let verdict = subject
        .filter(|_| erasure.subjects.iter().all(|it| it.kind == Judgment::KIND))
        .and_then(|id| kernel.journal().known::<Judgment>(id).ok());
    let exact = match (sought, verdict) {
        (Some(text), _) => drop_exact_with(kernel.machine(), text),
        (None, Some(verdict)) => drop_exact(kernel.machine(), verdict.body.case.action),
        (None, None) => Ok(()),
    };
    // The index has each act's words, and no later entry tells it to drop them.
    let has_act = erasure.subjects.iter().any(|it| it.kind == Act::KIND);
    let index = if has_act { discard_index(kernel) } else { scrub_index(kernel) };
    let indexes = index.and(kernel.journal().rebuild_graph());
    exact.and(indexes).and(kernel.scrub()).map(|()| signature).map_err(|fault| {
        let again = subject.map_or("--text".into(), |it| it.short());
        Error::Refused(format!(
            "it is erased from the record, but may linger in the store's files ({fault}); \
             run `assize erase {again}` to finish"
        ))
    })
}

fn has_texts(sealed: &Sealed) -> bool {
    sealed.entry.attachments.iter().any(|it| it.name == TEXTS)
}

/// Whether some text in `value` is `wanted`.
fn has_text(value: &Value, wanted: &dyn Fn(&str) -> bool) -> bool {
    match value {
        Value::String(text) => wanted(text),
        Value::Array(items) => items.iter().any(|item| has_text(item, wanted)),
        Value::Object(fields) => fields.values().any(|field| has_text(field, wanted)),
        _ => false,
    }
}

/// The order that erases `subject`, and the newest entry of each memory that goes with it.
fn erasable(journal: Journal<'_>, subject: &Sealed) -> Result<(Erase, Vec<Filed<Memory>>)> {
    let Some(entry) = journal.typed::<Memory>(subject)? else {
        return Ok((
            Erase { subject: Some(subject.id), entries: vec![subject.entry.seq] },
            Vec::new(),
        ));
    };
    let histories = with_duplicates(journal, entry.memory_id())?;
    let revisions = histories.iter().flatten().filter(|entry| entry.body.revision.is_none());
    let entries = revisions.map(|entry| entry.seq).collect();
    let memories = histories.into_iter().filter_map(|mut history| history.pop()).collect();
    Ok((Erase { subject: Some(entry.memory_id()), entries }, memories))
}

/// The runs of words by which a quote of some texts is known.
struct Phrases {
    runs: HashSet<Vec<String>>,
    lengths: HashSet<usize>,
}

impl Phrases {
    fn of<'a>(texts: impl Iterator<Item = &'a str>) -> Self {
        let mut runs = HashSet::new();
        for words in texts.map(words) {
            runs.extend(words.windows(words.len().clamp(1, QUOTED_WORDS)).map(<[_]>::to_vec));
        }
        Self { lengths: runs.iter().map(Vec::len).collect(), runs }
    }

    fn stand_in(&self, text: &str) -> bool {
        let words = words(text);
        self.lengths.iter().any(|&length| words.windows(length).any(|run| self.runs.contains(run)))
    }
}

fn words(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}

/// Erases a memory, if its text is still the `revision` that the operator read. Returns the entries
/// that quote it.
pub fn forget(
    kernel: &mut Kernel,
    signer: &Signer,
    id: &str,
    revision: Hash,
) -> Result<Vec<Quote>> {
    let erasure = plan_erasure(kernel, id)?;
    check_seen(revision, kept_memory(kernel, id)?.revision)?;
    erase(kernel, signer, &erasure).map(|_| erasure.quotes)
}
