//! Verifying a report: take out its evidence, check that, write the report again, and compare.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use assize_audit::audit_report::AuditReport;
use assize_ledger::witness::{Demands, Witnessed};
use assize_record::json::merged;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{Cover, Form, RELEASE, html, object, scratch, span};
use crate::console::Result;
use crate::render;

/// The byte order mark, which an editor may have added.
const MARK: &[u8] = "\u{feff}".as_bytes();
/// Longer than the largest entry, however it is spelled.
const LINE_BYTES: u64 = 128 * 1024 * 1024;
const DAMAGED: &str = "the report's evidence is missing or damaged, so the file was changed after \
                       `assize audit` wrote it; get it again, and do not save it from a browser";

/// Whether a file that starts so is meant to be a report.
pub fn is_report(start: &[u8]) -> bool {
    let start = start.strip_prefix(MARK).unwrap_or(start);
    let words: Vec<u8> =
        start.iter().copied().filter(|c| !c.is_ascii_whitespace()).take(16).collect();
    words.starts_with(b"<") || words.starts_with(br#"{"report""#)
}

/// A report whose evidence holds. Its words are still to be compared.
pub(super) struct Opened {
    pub dossier: AuditReport,
    witnessed: Witnessed,
    form: &'static Form,
    release: String,
    copy: File,
}

pub(super) fn open(input: &mut dyn BufRead, key: &str, demands: &Demands) -> Result<Opened> {
    if input.fill_buf()?.starts_with(MARK) {
        input.consume(MARK.len());
    }
    let form = if input.fill_buf()?.starts_with(b"<") { &html::FORM } else { &object::FORM };
    let (copy, evidence) = (scratch()?, scratch()?);
    let Cover { release, window } = form.take_apart(input, &copy, &evidence)?;
    let (dossier, witnessed) = AuditReport::open(evidence, key, window, demands)?;
    Ok(Opened { dossier, witnessed, form, release, copy })
}

/// Returns what was found as JSON and in words, and how the demands were met.
pub fn verify(
    input: &mut dyn BufRead,
    key: &str,
    demands: &Demands,
) -> Result<(Value, String, Witnessed)> {
    let Opened { dossier, witnessed, form, release, mut copy } = open(input, key, demands)?;
    copy.rewind()?;
    let mut given = Given { text: BufReader::new(copy), line: 1, differs: false };
    form.write(&dossier, &release, &mut given)?;
    if given.differs || given.has_more()? {
        let fault = format!("line {} of the report is not what its evidence gives", given.line);
        let cause = match release == RELEASE {
            true => "it was changed after it was written",
            false => "it was changed, or the release that wrote it had other words",
        };
        let help =
            "The evidence itself verifies: `assize audit FILE --key KEY` writes it up afresh";
        return Err(format!("{fault}, so {cause}. {help}").into());
    }
    let (heading, flags) = (&dossier.heading, dossier.flags.len());
    let words = format!(
        "Verified the report: all {}, and every word about them. It has {}.",
        span(&heading.window),
        render::count(flags, "flag")
    );
    Ok((merged(heading, json!({ "flags": flags })), words, witnessed))
}

impl Form {
    /// Copies the report with plain line ends, and its evidence decoded.
    fn take_apart(&self, input: &mut dyn BufRead, copy: &File, evidence: &File) -> Result<Cover> {
        let (mut copy, mut evidence) = (BufWriter::new(copy), BufWriter::new(evidence));
        let (mut bytes, mut within, mut cover) = (Vec::new(), false, None);
        while (&mut *input).take(LINE_BYTES).read_until(b'\n', &mut bytes)? > 0 {
            if bytes.len() as u64 == LINE_BYTES {
                return Err(
                    "that has a longer line than any report; check that it is the right file"
                        .into(),
                );
            }
            let line = bytes.strip_suffix(b"\n").unwrap_or(&bytes);
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            copy.write_all(&[line, b"\n"].concat())?;
            within &= line != self.after.as_bytes();
            if within {
                let text = str::from_utf8(line).map_err(|_| DAMAGED)?.trim_matches(['"', ',']);
                let decoded = BASE64_STANDARD.decode(text).map_err(|_| DAMAGED)?;
                match cover {
                    None => cover = Some(serde_json::from_slice(&decoded).map_err(|_| DAMAGED)?),
                    Some(_) => evidence.write_all(&[&decoded, b"\n".as_slice()].concat())?,
                }
            }
            within |= line == self.before.as_bytes();
            bytes.clear();
        }
        copy.flush()?;
        evidence.flush()?;
        Ok(cover.ok_or(DAMAGED)?)
    }
}

/// The report as it was given. What is written to it is compared with it.
struct Given {
    text: BufReader<File>,
    /// The line that has been reached, or the first that differs.
    line: usize,
    differs: bool,
}

impl Given {
    /// Whether anything but blank lines is left.
    fn has_more(&mut self) -> io::Result<bool> {
        let mut rest = self.text.by_ref().bytes();
        Ok(rest.find(|byte| !matches!(byte, Ok(b'\n'))).transpose()?.is_some())
    }
}

impl Write for Given {
    fn write(&mut self, expected: &[u8]) -> io::Result<usize> {
        if !self.differs {
            let mut found = Vec::with_capacity(expected.len());
            self.text.by_ref().take(expected.len() as u64).read_to_end(&mut found)?;
            let same = expected.iter().zip(&found).take_while(|(ours, theirs)| ours == theirs);
            self.line += same.filter(|(byte, _)| **byte == b'\n').count();
            self.differs = found != expected;
        }
        Ok(expected.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
