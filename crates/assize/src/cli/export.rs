//! What leaves the ledger for others to check: `key`, `export`, `prove` and `checkpoint`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, IsTerminal, Seek, Write};
use std::path::PathBuf;

use assize_kernel::Kernel;
use assize_kernel::witness::Kept;
use assize_record::text;
use serde_json::json;

use super::verify::kept;
use super::{Console, Result, progress};

#[derive(clap::Args)]
pub struct Prove {
    /// The entry
    id: String,
    /// A file from an earlier `assize checkpoint`, with which the proof is to show consistency
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
}

pub fn key(console: &Console) -> Result {
    let key = Kernel::open()?.ledger().verifier_key()?;
    console.result(&json!({ "key": key }), || vec![key.clone()])
}

pub fn checkpoint(console: &Console) -> Result {
    let checkpoint = Kernel::open()?.ledger().checkpoint()?;
    let size = Kept::read(&checkpoint)?.size();
    console.document(&json!({ "checkpoint": checkpoint, "size": size }), &checkpoint)
}

pub fn prove(console: &Console, Prove { id, checkpoint }: &Prove) -> Result {
    let kernel = Kernel::open()?;
    let sealed = kernel.entry(id)?;
    let kept = checkpoint.as_deref().map(kept).transpose()?;
    let proof = kernel.ledger().prove_witnessed(sealed.entry.seq, kept.as_ref())?;
    console.document(&json!({ "id": sealed.id, "seq": sealed.entry.seq, "proof": proof }), &proof)
}

pub fn export(console: &Console) -> Result {
    let kernel = Kernel::open()?
        .for_operator("an export, unlike `assize prove ID`, holds every agent's memories")?;
    let write = |out: &mut dyn Write| progress::during("exporting", || kernel.ledger().export(out));
    let mut out = BufWriter::new(console.stream()?);
    if !console.json && !io::stdout().is_terminal() {
        return Ok(write(&mut out)?);
    }
    // JSON and a terminal take it escaped. A ledger may not fit in memory, so that goes by lines.
    let mut export = scratch()?;
    write(&mut export)?;
    export.rewind()?;
    let (opening, closing) = if console.json { ("{\"export\":\"", "\"}\n") } else { ("", "") };
    out.write_all(opening.as_bytes())?;
    for line in BufReader::new(export).lines() {
        let line = line? + "\n";
        match console.json {
            true => {
                let quoted = serde_json::to_string(&line)?;
                write!(out, "{}", quoted.get(1..quoted.len() - 1).unwrap_or_default())?;
            }
            false => write!(out, "{}", text::block(&line))?,
        }
    }
    out.write_all(closing.as_bytes())?;
    Ok(out.flush()?)
}

/// A file with no name, which nobody else can change.
pub fn scratch() -> Result<File> {
    let lacking = |error| format!("no temporary file can be made ({error}); set TMPDIR");
    Ok(tempfile::tempfile().map_err(lacking)?)
}
