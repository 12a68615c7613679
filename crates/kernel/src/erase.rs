//! Erasure: an operator has the text beside an entry, or all of a memory, removed for good.

use std::collections::HashSet;

use assize_ledger::{Sealed, Texts};
use assize_record::Hash;
use assize_record::body::Judgment;
use assize_record::memory::{Erase, Memory};
use serde::Serialize;
use serde_json::Value;

use crate::journal::{Chain, Journal, Tag, append};
use crate::{Error, Filed, Kernel, Line, Result, Signer};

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

impl Kernel {
    /// What erasing `id` would remove: its attachments or, for a memory, those of each revision and
    /// of each duplicate that was merged into it.
    pub fn plan_erasure(&self, id: &str) -> Result<Erasure> {
        let journal = self.journal();
        let subject = journal.entry(id)?;
        let (order, memories) = journal.erasable(&subject)?;
        if memories.is_empty() && subject.entry.attachments.is_empty() {
            let fault = "has no attachment, and an entry itself is never erased";
            return Err(Error::Input(format!("{id} {fault}; `assize log` lists the others")));
        }
        let mut texts = Vec::new();
        for &seq in &order.entries {
            for sealed in journal.0.at(seq)?.into_iter().flat_map(|one| one.entry.attachments) {
                texts
                    .extend(journal.attachment(seq, &sealed.name)?.map(|text| (sealed.name, text)));
            }
        }
        // Where a memory came from is not what it says.
        let said = texts.iter().filter(|(name, _)| memories.is_empty() || name == "content");
        let phrases = Phrases::of(said.map(|(_, text)| text.as_str()));
        let mut quotes = Vec::new();
        self.ledger.verify(&mut |Sealed { id, entry }: &Sealed, texts: &Texts| {
            let sealed = phrases.stand_within(&entry.body);
            let stays = !order.entries.contains(&entry.seq);
            if sealed || (stays && texts.values().any(|text| phrases.stand_in(text))) {
                quotes.push(Quote { id: *id, kind: entry.kind.clone(), sealed });
            }
        })?;
        quotes.sort_by_key(|quote| !quote.sealed);
        quotes.truncate(LISTED);
        Ok(Erasure { subject: Line::of(&subject)?, texts, quotes, order })
    }

    /// Signs and erases what was planned, from the ledger's files and the index. Returns the
    /// signature's entry. Doing it again finishes an erasure that was cut short.
    pub fn erase(&mut self, signer: &Signer, Erasure { order, .. }: &Erasure) -> Result<Hash> {
        let signed = self.sign(signer, order.clone())?;
        let signature = self.ledger.write(|tx| {
            let journal = Journal(tx.reader());
            let (now, memories) = journal.erasable(&journal.entry(&order.subject.to_string())?)?;
            if now != *order {
                return Err(Error::Refused("it changed while you read it; try again".into()));
            }
            let operator = journal.roster()?.check(signed.clone())?.operator;
            let signature =
                append(tx, Chain::Kernel, &[Tag::About(order.subject)], signed, &[])?.id;
            order.entries.iter().try_for_each(|&seq| Journal(tx.reader()).erase_withheld(seq))?;
            tx.erase(&order.entries, signature)?;
            memories.iter().try_for_each(|last| last.forget(tx, &operator, signature))?;
            Ok(signature)
        })?;
        let verdict = self.journal().get::<Judgment>(order.subject)?;
        let exact = verdict.map_or(Ok(()), |it| self.machine.drop_exact(it.body.case.action));
        let scrubbed = exact.and(self.scrub_index()).and(self.ledger.scrub().map_err(Error::from));
        scrubbed.map(|()| signature).map_err(|fault| {
            Error::Refused(format!(
                "it is erased from the record, but may linger in the store's files ({fault}); \
                 run `assize erase {}` to finish",
                order.subject.short()
            ))
        })
    }
}

impl Journal<'_> {
    /// The order that erases `subject`, and the newest entry of each memory that goes with it.
    fn erasable(self, subject: &Sealed) -> Result<(Erase, Vec<Filed<Memory>>)> {
        let Some(entry) = Filed::<Memory>::if_kind(subject)? else {
            return Ok((
                Erase { subject: subject.id, entries: vec![subject.entry.seq] },
                Vec::new(),
            ));
        };
        let histories = self.with_duplicates(entry.memory_id())?;
        let revisions = histories.iter().flatten().filter(|entry| entry.body.revision.is_none());
        let entries = revisions.map(|entry| entry.seq).collect();
        let memories = histories.into_iter().filter_map(|mut history| history.pop()).collect();
        Ok((Erase { subject: entry.memory_id(), entries }, memories))
    }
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
