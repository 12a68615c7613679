//! The ledger's keys, backups and store (`ledger`), and what leaves it for others to check: `key`,
//! `export`, `prove`, `checkpoint` and `cosign`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, IsTerminal, Seek, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use assize_audit::witness::{Outcome, Reply};
use assize_kernel::{DATABASE_VARIABLE, Kernel, Machine};
use assize_ledger::Verified;
use assize_ledger::witness::Kept;
use assize_reason::memory::reindex;
use assize_record::json::merged;
use assize_record::text;
use assize_runner::{open_kernel, open_kernel_on};
use serde_json::json;

use super::args::Who;
use super::operators;
use super::progress::{self, during};
use super::verify::kept;
use crate::console::{Console, Result, status_of};
use crate::render;

const OPERATORS_ONLY: &str = "this handles the ledger's private key";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Say where the ledger is, and which key signs it now
    Show,
    /// Hand over to a new key, which other nodes take up by themselves
    Rotate(Rekey),
    /// Replace a key that may be in other hands; other nodes must then join again
    Revoke(Rekey),
    /// Copy this home, keys included, while it is in use
    Backup {
        /// A new or empty folder
        backup: PathBuf,
    },
    /// Make this home, which must be new or empty, from a backup
    Restore {
        /// The backup
        backup: PathBuf,
    },
    /// Move the ledger from SQLite to PostgreSQL
    Move {
        /// postgres://USER:PASSWORD@HOST/DATABASE; by default ASSIZE_DATABASE_URL
        url: Option<String>,
        #[command(flatten)]
        who: Who,
    },
    /// Write the secrets that another node needs to share this ledger
    Invite {
        /// A new file
        file: PathBuf,
        #[command(flatten)]
        who: Who,
    },
    /// Make this home a node of a ledger in PostgreSQL
    Join {
        /// The file from `assize ledger invite`
        file: PathBuf,
    },
    /// Make every index anew from the entries
    Reindex,
}

#[derive(clap::Args)]
pub struct Rekey {
    /// Why, for the record
    #[arg(long, default_value = "")]
    note: String,
    #[command(flatten)]
    who: Who,
}

pub fn ledger(console: &Console, command: Command) -> Result {
    match command {
        Command::Show => show(console, &open_kernel()?, None),
        Command::Rotate(order) => rekey(console, &order, false),
        Command::Revoke(order) => rekey(console, &order, true),
        Command::Backup { backup } => {
            let kernel = open_kernel()?.for_operator(OPERATORS_ONLY)?;
            let verified = during("backing up", || kernel.back_up(&backup))?;
            let next = "It holds the ledger's private key, so keep it as safe as this home.";
            report(console, &format!("Backed up to {}", backup.display()), &verified, Some(next))
        }
        Command::Restore { backup } => {
            let store = Machine::of_this_process()?.store;
            let verified = during("restoring", || Kernel::restore(&store, &backup))?;
            report(console, "Restored", &verified, None)
        }
        Command::Move { url, who } => {
            let mut machine = Machine::of_this_process()?;
            let url = url.or(machine.database.take());
            let url = url.ok_or(format!("give the database's URL, or set {DATABASE_VARIABLE}"))?;
            let kernel = unlocked(console, open_kernel_on(machine)?, &who)?;
            let (verified, place) = during("moving", || kernel.move_ledger(&url))?;
            let next = "Restart what is running. Once you have a backup, delete the home's \
                        ledger.db files, which no erasure reaches any more.";
            report(console, &format!("Moved to {place}"), &verified, Some(next))
        }
        Command::Invite { file, who } => {
            unlocked(console, open_kernel()?, &who)?.invite(&file)?;
            let wrote = format!("Wrote {}. It holds the ledger's private key.", file.display());
            let next = "Run `assize ledger join FILE` on the other node, then delete it.";
            console.result(&json!({ "file": file }), || vec![wrote, next.into()])
        }
        Command::Join { file } => {
            Kernel::join(&Machine::of_this_process()?, &file)?;
            show(console, &open_kernel()?, Some("Joined. Now delete the invitation."))
        }
        Command::Reindex => {
            let verified = during("reindexing", || reindex(&mut open_kernel()?))?;
            report(console, "Reindexed", &verified, None)
        }
    }
}

fn show(console: &Console, kernel: &Kernel, then: Option<&str>) -> Result {
    let ledger = kernel.ledger();
    let (store, key, current) = (ledger.location(), ledger.verifier_key()?, ledger.current_key()?);
    let entries = ledger.reader().size()?;
    let value = json!({ "store": store, "entries": entries, "key": key, "current_key": current });
    console.result(&value, || {
        let lines = [
            format!("Store        {store}"),
            format!("Entries      {entries}"),
            format!("First key    {key}"),
            format!("Current key  {current}"),
        ];
        lines.into_iter().chain(then.map(Into::into)).collect()
    })
}

fn rekey(console: &Console, Rekey { note, who }: &Rekey, revoked: bool) -> Result {
    let mut kernel = open_kernel()?.for_operator(OPERATORS_ONLY)?;
    let signer = operators::signer(console, &mut kernel, who)?;
    let rotated = kernel.rotate_key(&signer, revoked, note)?;
    let rejoin = "Other nodes write nothing until they join again: see `assize ledger invite`.";
    console.result(&rotated, || {
        let lines = [
            format!("From entry {} on, the ledger's key is {}", rotated.id.short(), rotated.key),
            "Verifiers keep the first key, from `assize key`. Make a new backup now.".into(),
        ];
        let rejoin = (revoked && kernel.ledger().node().is_some()).then(|| rejoin.into());
        lines.into_iter().chain(rejoin).collect()
    })
}

fn report(console: &Console, done: &str, verified: &Verified, next: Option<&str>) -> Result {
    let Verified { size, root, .. } = verified;
    console.result(&json!({ "entries": size, "root": root }), || {
        let first = format!("{done}: {}, verified. Root {root}.", render::count(*size, "entry"));
        [first].into_iter().chain(next.map(Into::into)).collect()
    })
}

/// Asks for an operator's passphrase, if there is an operator. It only proves who is there: nothing
/// is signed, so the ledger stays as it is.
fn unlocked(console: &Console, kernel: Kernel, who: &Who) -> Result<Kernel> {
    let mut kernel = kernel.for_operator(OPERATORS_ONLY)?;
    if !kernel.operators()?.is_empty() {
        operators::signer(console, &mut kernel, who)?;
    }
    Ok(kernel)
}

#[derive(clap::Args)]
pub struct Prove {
    /// The entry
    id: String,
    /// A file from an earlier `assize checkpoint`, with which the proof is to show consistency
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
}

pub fn key(console: &Console) -> Result {
    let key = open_kernel()?.ledger().verifier_key()?;
    console.line(&json!({ "key": key }), key)
}

pub fn checkpoint(console: &Console) -> Result {
    let checkpoint = open_kernel()?.ledger().checkpoint()?;
    let size = Kept::read(&checkpoint)?.size();
    console.document(&json!({ "checkpoint": checkpoint, "size": size }), &checkpoint)
}

pub fn prove(console: &Console, Prove { id, checkpoint }: &Prove) -> Result {
    let kernel = open_kernel()?;
    let sealed = kernel.entry(id)?;
    let kept = checkpoint.as_deref().map(kept).transpose()?;
    let proof = kernel.ledger().prove_witnessed(sealed.entry.seq, kept.as_ref())?;
    console.document(&json!({ "id": sealed.id, "seq": sealed.entry.seq, "proof": proof }), &proof)
}

pub fn export(console: &Console) -> Result {
    let kernel = open_kernel()?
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

pub const NO_WITNESS: &str = "config.toml in this home lists no witness; `assize witness --log KEY` \
                              starts one, and prints the lines to add";

pub fn cosign(console: &Console) -> Result<ExitCode> {
    let gathered = assize_audit::witness::cosign(&mut open_kernel()?)?;
    if gathered.witnesses.is_empty() {
        return Err(NO_WITNESS.into());
    }
    let ok = gathered.witnesses.iter().all(|reply| matches!(reply.outcome, Outcome::Cosigned(_)));
    let line = |Reply { name, outcome }: &Reply| match outcome {
        Outcome::Cosigned(_) => format!("{name} cosigned {} entries.", gathered.size),
        Outcome::Refused(refusal) => refusal.clone(),
        Outcome::Failed(cause) => format!("{name} did not cosign: {cause}"),
        Outcome::Overtaken => {
            format!("{name} kept getting newer checkpoints from another process. Try again.")
        }
    };
    let result = merged(&gathered, json!({ "ok": ok }));
    console.result(&result, || gathered.witnesses.iter().map(line).collect())?;
    Ok(status_of(ok))
}
