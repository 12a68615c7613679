//! Erasure: an operator has the text beside an entry, or all of a memory, removed for good.

use std::collections::HashSet;

use assize_kernel::{Filed, Journal, Kernel, Line, Signer, Tag, check_seen};
use assize_ledger::{Sealed, Texts};
use assize_record::Hash;
use assize_record::body::{Judgment, Statement};
use assize_record::error::{Error, Result};
use assize_record::memory::{Erase, Memory};
use assize_runner::drop_exact;
use serde::Serialize;
use serde_json::Value;

use crate::memory::{kept_memory, scrub_index, seal_forgotten, with_duplicates};

/// This many words in a row make a quote. A shorter text must stand whole.
const QUOTED_WORDS: usize = 6;
/// Entries that are listed as quoting.
const LISTED: usize = 100;

/// What an operator reads before erasing.
#[derive(Clone, Debug)]
pub struct Erasure {
    /// The entry that was named.
    pub subject: Line,
    /// The name and text of each attachment that goes. None is left if it was erased before.
    pub texts: Vec<(String, String)>,
    /// The other entries that repeat some of it, which stay as they are.
    pub quotes: Vec<Quote>,
    order: Erase,
}

/// An entry that repeats what is erased.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Quote {
    /// Its id.
    pub id: Hash,
    /// Its kind.
    pub kind: String,
    /// The words are in its body, which nothing can erase. Else they are in an attachment.
    pub sealed: bool,
}

/// What erasing `id` would remove: its attachments or, for a memory, those of each revision and
/// of each duplicate that was merged into it.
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
            texts.extend(journal.attachment(seq, &sealed.name)?.map(|text| (sealed.name, text)));
        }
    }
    // Where a memory came from is not what it says.
    let said = texts.iter().filter(|(name, _)| memories.is_empty() || name == "content");
    let phrases = Phrases::of(said.map(|(_, text)| text.as_str()));
    let mut quotes = Vec::new();
    kernel.ledger().verify(&mut |Sealed { id, entry }: &Sealed, texts: &Texts| {
        let sealed = phrases.stand_within(&entry.body);
        let stays = !order.entries.contains(&entry.seq);
        if sealed || (stays && texts.values().any(|text| phrases.stand_in(text))) {
            quotes.push(Quote { id: *id, kind: entry.kind.clone(), sealed });
        }
    })?;
    quotes.sort_by_key(|quote| !quote.sealed);
    quotes.truncate(LISTED);
    Ok(Erasure { subject: journal.line(&subject)?, texts, quotes, order })
}

/// Signs and erases what was planned, from the ledger's files and the index. Returns the
/// signature's entry. Doing it again finishes an erasure that was cut short.
pub fn erase(
    kernel: &mut Kernel,
    signer: &Signer,
    Erasure { order, .. }: &Erasure,
) -> Result<Hash> {
    let signed = kernel.sign(signer, order.clone())?;
    let signature = kernel.write(|tx| {
        let journal = tx.journal();
        let (now, memories) = erasable(journal, &journal.entry(&order.subject.to_string())?)?;
        if now != *order {
            return Err(Error::Refused("it changed while you read it; try again".into()));
        }
        let Filed { id: signature, body: Statement { operator, .. }, .. } =
            tx.append_signed(&[Tag::About(order.subject)], signed)?;
        order.entries.iter().try_for_each(|&seq| tx.journal().erase_withheld(seq))?;
        tx.ledger.erase(&order.entries, signature)?;
        memories.iter().try_for_each(|last| seal_forgotten(last, tx, &operator, signature))?;
        Ok(signature)
    })?;
    let verdict = kernel.journal().get::<Judgment>(order.subject)?;
    let exact = verdict.map_or(Ok(()), |it| drop_exact(kernel.machine(), it.body.case.action));
    let scrubbed = exact.and(scrub_index(kernel)).and(kernel.scrub());
    scrubbed.map(|()| signature).map_err(|fault| {
        Error::Refused(format!(
            "it is erased from the record, but may linger in the store's files ({fault}); \
             run `assize erase {}` to finish",
            order.subject.short()
        ))
    })
}

/// The order that erases `subject`, and the newest entry of each memory that goes with it.
fn erasable(journal: Journal<'_>, subject: &Sealed) -> Result<(Erase, Vec<Filed<Memory>>)> {
    let Some(entry) = journal.typed::<Memory>(subject)? else {
        return Ok((Erase { subject: subject.id, entries: vec![subject.entry.seq] }, Vec::new()));
    };
    let histories = with_duplicates(journal, entry.memory_id())?;
    let revisions = histories.iter().flatten().filter(|entry| entry.body.revision.is_none());
    let entries = revisions.map(|entry| entry.seq).collect();
    let memories = histories.into_iter().filter_map(|mut history| history.pop()).collect();
    Ok((Erase { subject: entry.memory_id(), entries }, memories))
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

    fn stand_within(&self, value: &Value) -> bool {
        match value {
            Value::String(text) => self.stand_in(text),
            Value::Array(items) => items.iter().any(|item| self.stand_within(item)),
            Value::Object(fields) => fields.values().any(|field| self.stand_within(field)),
            _ => false,
        }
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
