//! `assize audit`: a report that a person can read. It ends with the evidence from which all its
//! words follow, so to verify it is to write it again and compare.

mod html;

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, IsTerminal, Read, Seek, Write};
use std::path::{Path, PathBuf};

use assize_audit::audit_report::{AuditReport, TimeWindow};
use assize_audit::timeline::moment;
use assize_ledger::witness::{Demands, Kept, Witnessed};
use assize_record::Timestamp;
use assize_record::json::merged;
use assize_runner::open_kernel;
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::ledger::scratch;
use super::progress;
use super::verify::{Keeping, Record};
use crate::console::{Console, Result};
use crate::render;

/// Where a report goes when standard output is a terminal.
const DEFAULT_FILE: &str = "assize-audit.html";
/// Another release may word a report otherwise.
const RELEASE: &str = env!("CARGO_PKG_VERSION");

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    record: Record,
    /// From when: 30d, a date, or a date and time; by default the log's start
    #[arg(long, value_name = "TIME", value_parser = moment)]
    from: Option<Timestamp>,
    /// Until when; a date takes in that whole day. By default the log's end
    #[arg(long, value_name = "TIME", value_parser = end)]
    to: Option<Timestamp>,
    /// Write the report to this file, not to standard output
    #[arg(long, short, visible_alias = "out", value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    keeping: Keeping,
}

/// The first line of the evidence.
#[derive(Serialize, Deserialize)]
struct Cover {
    release: String,
    window: TimeWindow,
}

/// One way to write a report.
struct Form {
    /// What the report starts with.
    opening: &'static str,
    /// Writes the rest of what comes before the evidence. It ends a line.
    words: fn(&AuditReport, &mut dyn Write) -> Result,
    /// The line before the evidence. No text of an agent can make such a line.
    before: &'static str,
    /// What stands on both sides of each line of the evidence.
    quote: &'static str,
    /// What follows each such line but the last.
    comma: &'static str,
    /// The last line.
    after: &'static str,
}

pub fn audit(console: &Console, options: Options) -> Result {
    let Options { record, from, to, output, keeping } = options;
    let report = progress::during("auditing", || compile(&record, (from, to), keeping.read()?))?;
    let key = &report.heading.key;
    let form = if console.json { &JSON_FORM } else { &html::FORM };
    let write = |out: &mut dyn Write| {
        progress::during("writing the report", || form.write(&report, RELEASE, out))
    };
    let unasked = output.is_none();
    let at_terminal = !console.json && io::stdout().is_terminal();
    let Some(path) = output.or(at_terminal.then(|| DEFAULT_FILE.into())) else {
        return write(&mut console.stream()?);
    };
    let unwritten = |error: &dyn std::fmt::Display| {
        format!("cannot write {} ({error}); name another file with --output", path.display())
    };
    if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return Err(unwritten(&"it is not a regular file").into());
    }
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut file =
        tempfile::NamedTempFile::new_in(folder).map_err(|error| unwritten(&error.kind()))?;
    write(&mut file)?;
    file.as_file().sync_all().map_err(|error| unwritten(&error))?;
    let kept = if unasked { file.persist_noclobber(&path) } else { file.persist(&path) };
    kept.map_err(|failed| unwritten(&failed.error))?;
    let (window, flags) = (&report.heading.window, report.flags.len());
    console.result(&json!({ "file": path, "key": key, "window": window, "flags": flags }), || {
        let file = assize_record::text::quote(&path.to_string_lossy()).into_owned();
        vec![
            format!("Wrote {file}: {}, {}.", span(window), render::count(flags, "flag")),
            format!("To check it: assize verify {file} --key {key}"),
        ]
    })
}

/// The report of this home's record, of an export, or of the evidence in an earlier report.
fn compile(
    record: &Record,
    window: (Option<Timestamp>, Option<Timestamp>),
    kept: Vec<Kept>,
) -> Result<AuditReport> {
    let mut export = scratch()?;
    let key = match record.open()? {
        Some((mut input, key)) => {
            if is_report(input.fill_buf()?) {
                if window != (None, None) {
                    return Err("a report keeps its window; for another, give an export".into());
                }
                let demands = Demands::new(kept, Vec::new(), None, 0)?;
                return Ok(open(&mut input, &key, &demands)?.report);
            }
            io::copy(&mut input, &mut export).map(|_| key)?
        }
        None => {
            let kernel = open_kernel()?.for_operator("a report holds every agent's actions")?;
            kernel.ledger().export(&mut export)?;
            progress::begin("checking entries", kernel.ledger().reader().size()?);
            kernel.ledger().verifier_key()?
        }
    };
    Ok(assize_audit::audit_report::compile(export, &key, window, kept)?)
}

impl Form {
    fn write(&self, report: &AuditReport, release: &str, out: &mut dyn Write) -> Result {
        let Self { opening, words, before, quote, comma, after } = self;
        let out = &mut BufWriter::new(out);
        out.write_all(opening.as_bytes())?;
        words(report, out)?;
        let cover = Cover { release: release.into(), window: report.heading.window.clone() };
        let cover = BASE64_STANDARD.encode(serde_json::to_string(&cover)?);
        write!(out, "{before}\n{quote}{cover}{quote}")?;
        report.evidence(|line| {
            write!(out, "{comma}\n{quote}{}{quote}", BASE64_STANDARD.encode(line))
        })?;
        writeln!(out, "\n{after}")?;
        Ok(out.flush()?)
    }
}

/// In UTC, since a report must read the same wherever it is checked.
fn utc(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// The window in words.
fn span(TimeWindow { from, to, entries }: &TimeWindow) -> String {
    let moment = |time: &Option<Timestamp>, or: &str| time.map_or(or.into(), |it| utc(it) + " UTC");
    let (from, to) = (moment(from, "the log's start"), moment(to, "its end"));
    format!("{} from {from} to {to}", render::count(entries.end - entries.start, "entry"))
}

/// The first moment after a window: a bare date takes in its whole day.
fn end(text: &str) -> std::result::Result<Timestamp, String> {
    let day = jiff::civil::Date::strptime("%Y-%m-%d", text).and_then(jiff::civil::Date::tomorrow);
    day.and_then(|next| TimeZone::system().to_timestamp(next.into())).or_else(|_| moment(text))
}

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
struct Opened {
    pub report: AuditReport,
    witnessed: Witnessed,
    form: &'static Form,
    release: String,
    copy: File,
}

fn open(input: &mut dyn BufRead, key: &str, demands: &Demands) -> Result<Opened> {
    if input.fill_buf()?.starts_with(MARK) {
        input.consume(MARK.len());
    }
    let form = if input.fill_buf()?.starts_with(b"<") { &html::FORM } else { &JSON_FORM };
    let (copy, evidence) = (scratch()?, scratch()?);
    let Cover { release, window } = form.take_apart(input, &copy, &evidence)?;
    let (report, witnessed) = AuditReport::open(evidence, key, window, demands)?;
    Ok(Opened { report, witnessed, form, release, copy })
}

/// Takes out a report's evidence, checks that, writes the report again, and compares. Returns what was
/// found as JSON and in words, and how the demands were met.
pub fn verify(
    input: &mut dyn BufRead,
    key: &str,
    demands: &Demands,
) -> Result<(Value, String, Witnessed)> {
    let Opened { report, witnessed, form, release, mut copy } = open(input, key, demands)?;
    copy.rewind()?;
    let mut given = Given { text: BufReader::new(copy), line: 1, differs: false };
    form.write(&report, &release, &mut given)?;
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
    let (heading, flags) = (&report.heading, report.flags.len());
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

/// One JSON object, with each item on a line of its own.
const JSON_FORM: Form = Form {
    opening: r#"{"report":"assize-audit","#,
    words: json_words,
    before: r#""evidence":["#,
    quote: "\"",
    comma: ",",
    after: "]}",
};

fn json_words(report: &AuditReport, out: &mut dyn Write) -> Result {
    writeln!(out, "\n\"heading\":{},", serde_json::to_string(&report.heading)?)?;
    list(out, "flags", report.flags.iter().map(Ok))?;
    list(out, "operators", report.operators.iter().map(Ok))?;
    list(out, "decisions", report.decisions())?;
    list(out, "actions", report.actions())?;
    list(out, "acts", report.acts())?;
    list(out, "entries", report.log())
}

fn list(
    out: &mut dyn Write,
    name: &str,
    items: impl Iterator<Item = assize_record::error::Result<impl Serialize>>,
) -> Result {
    write!(out, "\"{name}\":[")?;
    for (place, item) in items.enumerate() {
        let comma = if place == 0 { "" } else { "," };
        write!(out, "{comma}\n{}", serde_json::to_string(&item?)?)?;
    }
    Ok(writeln!(out, "],")?)
}
