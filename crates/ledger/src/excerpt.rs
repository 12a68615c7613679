//! An excerpt: an export in which each run of entries that is left out is replaced by the roots of
//! its subtrees. It still leads to the checkpoint's root, so each entry is proved in its place.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use assize_record::Hash;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::attachment::{self, Attachment};
use crate::checkpoint::Checkpoint;
use crate::export::ENTRY;
use crate::key::Verifier;
use crate::merkle::{self, Frontier};
use crate::witness::Watch;
use crate::{Error, LINE_BYTES, Sealed, TEXTS, Texts, kinds};

/// How the line of an attachment starts, in canonical order.
pub(crate) const ATTACHMENT: &str = r#"{"attachment":"#;

/// An entry, with those of its attachments that are at hand.
pub struct Page {
    /// The entry.
    pub sealed: Sealed,
    /// The attachments that are there.
    pub texts: Texts,
    /// Those that are said to be erased, and by which entry.
    pub erased: BTreeMap<String, u64>,
}

/// An export that has been verified, in a file that nobody else can change.
pub struct Export {
    file: File,
    /// Where each entry starts, and last the checkpoint.
    starts: Vec<u64>,
    checkpoint: String,
}

/// An excerpt that has been verified, in a file that nobody else can change.
pub struct Excerpt {
    file: File,
    /// The bytes of each entry and its attachments, in order.
    places: Vec<Range<u64>>,
    by_id: HashMap<Hash, usize>,
    /// The signed checkpoint.
    pub checkpoint: String,
    /// Its size.
    pub size: u64,
    /// Its root.
    pub root: Hash,
}

/// The lines of an excerpt that belong to no entry.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Mark {
    /// The number of entries, a power of two that divides the number before them, and their root.
    Skipped(u64, Hash),
    Checkpoint(String),
}

impl Export {
    /// Finds the entries of `file`.
    pub fn index(file: File) -> Result<Self, Error> {
        let (mut starts, mut last) = (Vec::new(), (0, String::new()));
        each_line(&file, |start, line| {
            match line {
                _ if line.starts_with(ENTRY) => starts.push(start),
                _ if line.starts_with(ATTACHMENT) => {}
                _ => last = (start, line.into()),
            }
            Ok(())
        })?;
        starts.push(last.0);
        Ok(Self { file, starts, checkpoint: last.1 })
    }

    /// The id of an entry.
    pub fn id(&self, seq: u64) -> Result<Hash, Error> {
        Ok(merkle::leaf(self.lines(seq)?.lines().next().unwrap_or_default().as_bytes()))
    }

    /// An entry.
    pub fn page(&self, seq: u64) -> Result<Page, Error> {
        Page::read(&self.lines(seq)?)
    }

    /// Writes the `chosen` entries, with their texts and their attachments named `shown`. The excerpt
    /// shows the root of the log at each size in `cuts`.
    pub fn excerpt(
        &self,
        chosen: impl Fn(u64) -> bool,
        shown: &str,
        cuts: &[u64],
        out: &mut dyn Write,
    ) -> Result<(), Error> {
        let mut write = |line: &str| writeln!(out, "{line}").map_err(Error::Stream);
        let size = self.starts.len() as u64 - 1;
        let shown = [shown, TEXTS].map(|name| format!("{ATTACHMENT}{},", json!(name)));
        let mut seq = 0;
        while seq < size {
            if chosen(seq) {
                let lines = self.lines(seq)?;
                let wanted = |line: &&str| {
                    line.starts_with(ENTRY) || shown.iter().any(|it| line.starts_with(it))
                };
                lines.lines().filter(wanted).try_for_each(&mut write)?;
                seq += 1;
                continue;
            }
            let end = (seq + 1..size).find(|next| chosen(*next) || cuts.contains(next));
            let end = end.unwrap_or(size);
            while seq < end {
                let count = 1 << seq.trailing_zeros().min((end - seq).ilog2());
                let mut subtree = Frontier::default();
                for leaf in seq..seq + count {
                    subtree.push(self.id(leaf)?);
                }
                write(&json!(Mark::Skipped(count, subtree.root())).to_string())?;
                seq += count;
            }
        }
        write(&self.checkpoint)
    }

    fn lines(&self, seq: u64) -> Result<String, Error> {
        match usize::try_from(seq).ok().and_then(|place| self.starts.get(place..)) {
            Some(&[start, end, ..]) => read_at(&self.file, &(start..end)),
            _ => Err(Error::at(seq, "it is not in the export")),
        }
    }
}

impl Excerpt {
    /// Checks every signature, attachment and hash of `file` against the key of the genesis.
    pub fn verify(file: File, verifier_key: &str, watch: &mut Watch<'_>) -> Result<Self, Error> {
        let mut key = Verifier::from_argument(verifier_key)?;
        let (mut places, mut by_id) = (Vec::<Range<u64>>::new(), HashMap::new());
        // The entry that the next line may belong to, without the attachments that have come.
        let mut open: Option<Sealed> = None;
        let mut signed = None;
        each_line(&file, |start, line| {
            let (seq, end) = (watch.tree.size(), start + line.len() as u64 + 1);
            let last = open.take();
            if signed.is_some() {
                return Err(Error::fault("there is more after the checkpoint"));
            } else if line.starts_with(ENTRY) {
                let sealed = Sealed::placed(seq, Sealed::open(line, &key))?;
                if sealed.entry.kind == kinds::ROTATION {
                    key = kinds::next_key(&sealed.entry, &key)?;
                }
                watch.entry(&sealed);
                by_id.insert(sealed.id, places.len());
                places.push(start..end);
                open = Some(sealed);
            } else if line.starts_with(ATTACHMENT)
                && let (Some(mut last), Some(place)) = (last, places.last_mut())
            {
                let (seq, sealed) = (last.entry.seq, &mut last.entry.attachments);
                let found = read_attachment(seq, line)?;
                let at = sealed.iter().position(|sealed| sealed.name == found.name);
                let at = at.ok_or_else(|| attachment::damaged(seq, &found.name))?;
                found.check(seq, &sealed.remove(at))?;
                (place.end, open) = (end, Some(last));
            } else {
                match serde_json::from_str(line) {
                    Ok(Mark::Skipped(count, root)) if is_subtree(seq, count) => {
                        watch.skip(count.ilog2(), root);
                    }
                    Ok(Mark::Checkpoint(note)) => signed = Some(note),
                    _ => return Err(Error::at(seq, "a line of the evidence cannot be read")),
                }
            }
            Ok(())
        })?;
        let checkpoint = signed.ok_or_else(|| Error::fault("the evidence was cut short"))?;
        let signed @ Checkpoint { size, root } =
            Checkpoint::open(&checkpoint, &key).map_err(Error::fault)?;
        if signed != Checkpoint::of(&watch.tree) {
            return Err(Error::fault("the checkpoint was signed for other entries than these"));
        }
        Ok(Self { file, places, by_id, checkpoint, size, root })
    }

    /// The entries, in order.
    pub fn pages(&self) -> impl Iterator<Item = Result<Page, Error>> {
        self.places.iter().map(|place| Page::read(&read_at(&self.file, place)?))
    }

    /// Whether it has the entry with this id.
    pub fn has(&self, id: Hash) -> bool {
        self.by_id.contains_key(&id)
    }

    /// The entry with this id.
    pub fn page(&self, id: Hash) -> Result<Page, Error> {
        let place = self.by_id.get(&id).and_then(|at| self.places.get(*at));
        let place = place.ok_or_else(|| Error::fault(format!("{} was left out", id.short())))?;
        Page::read(&read_at(&self.file, place)?)
    }

    /// Gives `each` every line, without its line feed.
    pub fn lines(&self, mut each: impl FnMut(&str) -> std::io::Result<()>) -> Result<(), Error> {
        each_line(&self.file, |_, line| each(line).map_err(Error::Stream))
    }
}

impl Page {
    fn read(lines: &str) -> Result<Self, Error> {
        let mut lines = lines.lines();
        let sealed = Sealed::parse(lines.next().unwrap_or_default()).map_err(Error::fault)?;
        let (mut texts, mut erased) = (Texts::new(), BTreeMap::new());
        for line in lines {
            let Attachment { name, text, erased_by, .. } = read_attachment(sealed.entry.seq, line)?;
            erased.extend(erased_by.map(|seq| (name.clone(), seq)));
            texts.extend(text.map(|text| (name, text)));
        }
        Ok(Self { sealed: sealed.with_texts_from(&mut texts)?, texts, erased })
    }

    /// The `seq` and name of each attachment that this entry erases.
    pub fn erases(&self) -> Result<Vec<(u64, String)>, Error> {
        Ok(kinds::erased(&self.sealed.entry)?.into_iter().map(|it| (it.seq, it.name)).collect())
    }

    /// Whether it brings in a new key, so that no later entry can be checked without it.
    pub fn is_rotation(sealed: &Sealed) -> bool {
        sealed.entry.kind == kinds::ROTATION
    }
}

/// Whether the `count` leaves from `start` are a whole subtree of a log that can exist.
fn is_subtree(start: u64, count: u64) -> bool {
    count.is_power_of_two() && start.is_multiple_of(count) && start.saturating_add(count) < 1 << 53
}

fn read_attachment(seq: u64, line: &str) -> Result<Attachment, Error> {
    serde_json::from_str(line).map_err(|_| Error::at(seq, "an attachment cannot be read"))
}

fn read_at(file: &File, place: &Range<u64>) -> Result<String, Error> {
    let mut bytes = vec![0; (place.end - place.start) as usize];
    file.read_exact_at(&mut bytes, place.start).map_err(Error::Stream)?;
    String::from_utf8(bytes).map_err(|_| Error::fault("a line is not UTF-8"))
}

/// Gives `each` where every line of `file` starts, and its text.
fn each_line(
    file: &File,
    mut each: impl FnMut(u64, &str) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut input = BufReader::new(file);
    input.rewind().map_err(Error::Stream)?;
    let (mut start, mut line) = (0, Vec::new());
    loop {
        line.clear();
        let mut bounded = input.by_ref().take(LINE_BYTES as u64 + 1);
        if bounded.read_until(b'\n', &mut line).map_err(Error::Stream)? == 0 {
            return Ok(());
        }
        let text = line.strip_suffix(b"\n").and_then(|text| str::from_utf8(text).ok());
        each(start, text.ok_or_else(|| Error::fault("a line is too long, or is not UTF-8"))?)?;
        start += line.len() as u64;
    }
}
