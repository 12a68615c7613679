//! Reading and checking the record: `log`, `show`, `key`, `export`, `prove`, `replay`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::process::ExitCode;

use assize_kernel::{Audit, Filter, Kernel, LazyEncoder, Line, Source, Story};
use assize_record::text;
use serde_json::json;

use super::verify::{kept, keys};
use super::{Console, Result, graph, progress, render, render_act, status_of};
use crate::json::merged;

#[derive(clap::Args)]
pub struct Record {
    /// The file, or `-` for standard input; by default this home's ledger
    #[arg(requires = "key")]
    pub file: Option<std::path::PathBuf>,
    /// The key from `assize key`, or a file that holds it
    #[arg(long, requires = "file")]
    pub key: Option<String>,
}

#[derive(clap::Args)]
pub struct Prove {
    /// The entry
    id: String,
    /// A file from an earlier `assize checkpoint`, with which the proof is to show consistency
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<std::path::PathBuf>,
}

pub fn log(console: &Console, filter: Filter<'_>, limit: usize) -> Result {
    let entries = Kernel::open()?.log(filter, limit)?;
    console.result(&json!({ "entries": entries }), || entries.iter().map(line).collect())
}

pub fn show(console: &Console, id: &str) -> Result {
    let story = Kernel::open()?.show(id)?;
    console.result(&story, || tell(&story))
}

pub fn key(console: &Console) -> Result {
    let key = Kernel::open()?.ledger().verifier_key()?;
    console.result(&json!({ "key": key }), || vec![key.clone()])
}

pub fn export(console: &Console) -> Result {
    let kernel = Kernel::open()?
        .for_operator("an export, unlike `assize prove ID`, holds every agent's memories")?;
    if console.json || io::IsTerminal::is_terminal(&io::stdout()) {
        let mut export = Vec::new();
        kernel.ledger().export(&mut export)?;
        let export = String::from_utf8(export)?;
        return console.document(&json!({ "export": export }), &export);
    }
    let mut out = BufWriter::new(io::stdout().lock());
    kernel.ledger().export(&mut out)?;
    Ok(out.flush()?)
}

pub fn prove(console: &Console, Prove { id, checkpoint }: &Prove) -> Result {
    let kernel = Kernel::open()?;
    let sealed = kernel.entry(id)?;
    let kept = checkpoint.as_deref().map(kept).transpose()?;
    let proof = kernel.ledger().prove_witnessed(sealed.entry.seq, kept.as_ref())?;
    console.document(&json!({ "id": sealed.id, "seq": sealed.entry.seq, "proof": proof }), &proof)
}

pub fn replay(console: &Console, record: &Record, policy: Option<&Path>) -> Result<ExitCode> {
    let draft = policy.map(|file| Kernel::open()?.draft(file)).transpose()?;
    let encoder = LazyEncoder::of_this_process(progress::watcher(console))?;
    let replay = |source: Source<'_>| {
        progress::during("replaying", || source.replay(draft.as_ref(), &encoder))
    };
    let audit = match open(record)? {
        Some((mut input, key)) => replay(Source::Export(&mut input, &key)),
        None => replay(Source::Store(Kernel::open()?.ledger())),
    }?;
    let (verdicts, others) = (render::count(audit.replayed, "verdict"), audit.mismatches.len());
    // Under a draft a difference is the answer that was asked for, and no fault.
    report(console, &audit, draft.is_some() || others == 0, || match draft {
        Some(_) => format!("The draft would change {others} of {verdicts}."),
        None if others == 0 => format!("Replayed {verdicts}: all the same."),
        None => format!("Replayed {verdicts}: {others} came out otherwise."),
    })
}

type Opened = Option<(Box<dyn BufRead>, String)>;

/// The file and the key, where the record is not this home's. That takes no home at all.
pub fn open(Record { file, key }: &Record) -> Result<Opened> {
    let (Some(file), Some(key)) = (file, key) else { return Ok(None) };
    let key = keys(key)?.concat();
    let input: Box<dyn BufRead> = match file.to_str() {
        Some("-") => Box::new(io::stdin().lock()),
        _ => Box::new(BufReader::new(
            File::open(file)
                .map_err(|error| format!("{}: {error}; check the path", file.display()))?,
        )),
    };
    Ok(Some((input, key)))
}

fn report(
    console: &Console,
    audit: &Audit,
    ok: bool,
    summary: impl FnOnce() -> String,
) -> Result<ExitCode> {
    console.result(&merged(audit, json!({ "ok": ok })), || {
        let others = audit.mismatches.iter();
        let others = others.map(|one| {
            format!("{}  {} -> {}  {}", one.id.short(), one.sealed, one.replayed, one.summary)
        });
        let withheld = Some(audit.not_replayable).filter(|count| *count > 0);
        let withheld = withheld.map(|count| {
            format!("{count} cannot be replayed: their input was withheld or erased.")
        });
        others.chain([summary()]).chain(withheld).collect()
    })?;
    Ok(status_of(ok))
}

fn line(line: &Line) -> String {
    let kind = line.verdict.map_or_else(|| line.kind.clone(), |verdict| verdict.to_string());
    let text = format!(
        "{}  {}  {kind:<12} {}",
        line.id.short(),
        render::time(line.time),
        text::clip(&line.summary, 120)
    );
    text.trim_end().to_owned()
}

pub fn tell(story: &Story) -> Vec<String> {
    let mut lines = vec![line(&story.line)];
    if let Some(act) = &story.act {
        let flag = graph::undermined(story.undermined);
        lines.extend(story.standing.map(|standing| format!("Standing: {standing}{flag}")));
        return [lines, render_act::act(&act.body)].concat();
    }
    let mut attachments = story.attachments.clone();
    if let Some(verdict) = &story.judgment {
        let (judgment, case) = (&verdict.body, &verdict.body.case);
        let (agent, session) = (&case.agent, &case.session);
        lines.push(format!("Proposed by {agent} in {}, session {session}", case.folder()));
        lines
            .extend(case.reported_by.as_ref().map(|it| format!("Its facts were reported by {it}")));
        lines.push(format!("  purpose: {}", judgment.purpose));
        let action = attachments.remove("action").and_then(|text| serde_json::from_str(&text).ok());
        lines.extend(action.iter().flat_map(render::action));
        lines.push("Effects:".into());
        lines.extend(render::indent(case.effects.iter().map(|seen| seen.effect.to_string())));
        let (id, constitution) = (verdict.id.short(), judgment.constitution.short());
        lines
            .push(format!("Verdict: {} {id}, under constitution {constitution}", judgment.verdict));
        lines.extend(render::reasons(&judgment.reasons));
        lines.extend(
            case.grounds.iter().map(|it| format!("  as judged: because of {}", graph::ground(it))),
        );
    } else if story.receipts.is_empty() {
        lines.extend(render::quoted(&format!("{:#}", story.body)));
    }
    lines.extend(story.related.iter().map(line));
    lines.extend(story.receipts.iter().flat_map(|receipt| render::receipt(&receipt.body)));
    for (name, text) in attachments {
        lines.push(format!("{name}:"));
        lines.extend(render::quoted(&text));
    }
    lines
}
