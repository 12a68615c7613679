//! `assize audit`: a report that a person can read. It ends with the evidence from which all its
//! words follow, so to verify it is to write it again and compare.

mod check;
mod html;
mod object;

use std::io::{self, BufRead, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use assize_audit::audit_report::{AuditReport, TimeWindow};
use assize_ledger::witness::{Demands, Kept};
use assize_mcp::moment;
use assize_record::Timestamp;
use assize_runner::open_kernel;
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::check::{is_report, verify};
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
    let dossier = progress::during("auditing", || compile(&record, (from, to), keeping.read()?))?;
    let key = &dossier.heading.key;
    let form = if console.json { &object::FORM } else { &html::FORM };
    let write = |out: &mut dyn Write| {
        progress::during("writing the report", || form.write(&dossier, RELEASE, out))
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
    let (window, flags) = (&dossier.heading.window, dossier.flags.len());
    console.result(&json!({ "file": path, "key": key, "window": window, "flags": flags }), || {
        let file = assize_record::text::quote(&path.to_string_lossy()).into_owned();
        vec![
            format!("Wrote {file}: {}, {}.", span(window), render::count(flags, "flag")),
            format!("To check it: assize verify {file} --key {key}"),
        ]
    })
}

/// The dossier of this home's record, of an export, or of the evidence in an earlier report.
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
                return Ok(check::open(&mut input, &key, &demands)?.dossier);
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
    fn write(&self, dossier: &AuditReport, release: &str, out: &mut dyn Write) -> Result {
        let Self { opening, words, before, quote, comma, after } = self;
        let out = &mut BufWriter::new(out);
        out.write_all(opening.as_bytes())?;
        words(dossier, out)?;
        let cover = Cover { release: release.into(), window: dossier.heading.window.clone() };
        let cover = BASE64_STANDARD.encode(serde_json::to_string(&cover)?);
        write!(out, "{before}\n{quote}{cover}{quote}")?;
        dossier.evidence(|line| {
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
