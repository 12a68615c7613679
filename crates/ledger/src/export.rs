//! An export: a header, each entry with its attachments, and a checkpoint, one JSON object a line.

use std::io::{self, BufRead, Read};

use assize_record::FORMAT;
use serde::Deserialize;
use serde_json::json;

use crate::ahead::{Ahead, BATCH, BATCH_BYTES, Item};
use crate::attachment::{self, Attachment};
use crate::audit::Audit;
use crate::checkpoint::Checkpoint;
use crate::key::Verifier;
use crate::{Error, LINE_BYTES, Sealed, Texts, Verified};

const NAME: &str = "assize-ledger";
const CHECKPOINT: &str = r#"{"checkpoint":"#;
/// How the line of an entry starts, in canonical order.
pub(crate) const ENTRY: &str = r#"{"attachments":"#;
/// What an editor or a shell puts at the start of a file, and how to take it back.
const MARKS: [(&[u8], &str); 3] = [
    (b"\xef\xbb\xbf", "an editor added a byte order mark; save the file as UTF-8 without one"),
    (b"\xff\xfe", UTF_16),
    (b"\xfe\xff", UTF_16),
];
const UTF_16: &str = "the file is UTF-16, as PowerShell's `>` writes it; \
                      export again from another shell, which keeps the bytes";

pub(crate) fn header(format: u32) -> String {
    json!({"export": NAME, "v": format}).to_string()
}

pub(crate) fn checkpoint_line(note: &str) -> String {
    json!({"checkpoint": note}).to_string()
}

/// Checks an export against the key of its genesis, and calls `each` on every entry in order.
/// Until this returns `Ok`, what `each` saw may be only a part of the record.
pub fn verify_export(
    input: &mut dyn BufRead,
    verifier_key: &str,
    each: &mut dyn FnMut(&Sealed, &Texts),
) -> Result<Verified, Error> {
    let audit = Audit::new(Verifier::from_argument(verifier_key)?);
    let mut lines = Lines { input, ended: false, ahead: Ahead::default(), number: 0 };
    verify(&mut lines, audit, each).map_err(|error| match error {
        Error::Fault { seq, what, .. } => Error::Fault { seq, line: Some(lines.number), what },
        other => other,
    })
}

fn verify(
    lines: &mut Lines<'_>,
    mut audit: Audit,
    each: &mut dyn FnMut(&Sealed, &Texts),
) -> Result<Verified, Error> {
    check_header(&lines.next(None, &audit.key)?.text)?;
    let signed = loop {
        let seq = audit.tree.size();
        let Line { text, opened, .. } = lines.next(Some(seq), &audit.key)?;
        if text.starts_with(CHECKPOINT) {
            break read_checkpoint(&text, &audit.key).map_err(|what| Error::at(seq, what))?;
        }
        let (sealed, _) = match opened {
            Some(sealed) => audit.opened(sealed)?,
            None => audit.entry(&text)?,
        };
        let mut texts = Texts::new();
        for reference in &sealed.entry.attachments {
            let line = lines.next(Some(seq), &audit.key)?;
            let found = line.attachment.or_else(|| read_attachment(&line.text));
            let found = found.ok_or_else(|| attachment::damaged(seq, &reference.name))?;
            audit.attachment(seq, reference, found, &mut texts)?;
        }
        each(&sealed.with_texts_from(&mut texts)?, &texts);
    };
    audit.matches(signed)?;
    let key = audit.key.clone();
    let verified = audit.finish()?;
    if lines.advance(&key)?.is_some() {
        return Err(Error::fault("there is more after the checkpoint, which must come last"));
    }
    Ok(verified)
}

fn check_header(line: &str) -> Result<(), Error> {
    #[derive(Deserialize)]
    struct Header {
        export: String,
        v: u64,
    }
    match serde_json::from_str(line) {
        _ if (1..=FORMAT).any(|format| line == header(format)) => Ok(()),
        Ok(Header { export, v }) if export == NAME && v > FORMAT.into() => Err(Error::Newer(v)),
        _ => {
            Err(Error::fault(format!("what `assize export` writes starts with {}", header(FORMAT))))
        }
    }
}

fn read_checkpoint(line: &str, key: &Verifier) -> Result<Checkpoint, &'static str> {
    let quoted = line.strip_prefix(CHECKPOINT).and_then(|rest| rest.strip_suffix('}'));
    let note = quoted.and_then(|quoted| serde_json::from_str::<String>(quoted).ok());
    let note = note.filter(|note| checkpoint_line(note) == line);
    Checkpoint::open(&note.ok_or("the checkpoint's line was changed")?, key)
}

pub(crate) fn read_attachment(line: &str) -> Option<Attachment> {
    let found = serde_json::from_str::<Attachment>(line).ok();
    found.filter(|found| found.line().is_ok_and(|spelled| spelled == line))
}

/// A line, and what was made of it ahead of its turn.
struct Line {
    text: String,
    opened: Option<Sealed>,
    attachment: Option<Attachment>,
}

/// A line, or why it is none.
type Found = Result<Line, &'static str>;

impl Item for io::Result<Found> {
    fn bytes(&self) -> usize {
        if let Ok(Ok(line)) = self { line.text.len() } else { 0 }
    }

    fn entry(&self) -> Option<&str> {
        let line = self.as_ref().ok()?.as_ref().ok()?;
        line.text.starts_with(ENTRY).then_some(&line.text)
    }

    fn prepare(&mut self, opened: Option<&Sealed>) {
        if let (Ok(Ok(line)), None) = (self, opened) {
            line.attachment = read_attachment(&line.text);
        }
    }
}

/// Reads lines of bounded length.
struct Lines<'a> {
    input: &'a mut dyn BufRead,
    ended: bool,
    ahead: Ahead<io::Result<Found>>,
    number: u64,
}

impl Lines<'_> {
    /// The next line, if there is anything left to read.
    fn advance(&mut self, key: &Verifier) -> Result<Option<Found>, Error> {
        self.number += 1;
        let mut read = || {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            while !self.ended && batch.len() < BATCH && bytes < BATCH_BYTES {
                let found = read_line(self.input).transpose();
                self.ended = !matches!(found, Some(Ok(Ok(_))));
                bytes += found.as_ref().map_or(0, Item::bytes);
                batch.extend(found);
            }
            batch
        };
        let Some((found, opened)) = self.ahead.next(key, &mut read) else { return Ok(None) };
        Ok(Some(found.map_err(Error::Stream)?.map(|line| Line { opened, ..line })))
    }

    /// The next line, which must be there, and is a part of the entry `seq`.
    fn next(&mut self, seq: Option<u64>, key: &Verifier) -> Result<Line, Error> {
        let cut = Err("the export ends before its checkpoint, so it was cut short");
        let found = self.advance(key)?.unwrap_or(cut);
        found.map_err(|what| Error::Fault { seq, line: None, what: what.into() })
    }
}

fn read_line(input: &mut dyn BufRead) -> io::Result<Option<Found>> {
    let mut bytes = Vec::new();
    let read = input.take(LINE_BYTES as u64 + 1).read_until(b'\n', &mut bytes)?;
    Ok((read > 0).then(|| Ok(Line { text: text(bytes)?, opened: None, attachment: None })))
}

fn text(mut line: Vec<u8>) -> Result<String, &'static str> {
    if let Some((_, cause)) = MARKS.iter().find(|(mark, _)| line.starts_with(mark)) {
        return Err(cause);
    }
    match line.as_slice() {
        [b'\n'] => Err("the line is blank"),
        [.., b'\r', b'\n'] => Err("an editor or git made the line end in CRLF; convert it to LF"),
        [.., b'\n'] => {
            line.pop();
            String::from_utf8(line).map_err(|_| "the line is not UTF-8")
        }
        _ if line.len() > LINE_BYTES => Err("the line is longer than any that a ledger holds"),
        _ => Err("the last line has no line feed, so the export was cut short"),
    }
}
