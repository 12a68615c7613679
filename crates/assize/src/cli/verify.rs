//! `verify` and `replay`, and what they can demand of a record.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use assize_audit::replay::{Audit, AuditInput, Trial};
use assize_audit::witness::{Address, configured_witnesses, hear};
use assize_kernel::{Machine, read_text};
use assize_ledger::witness::{Demands, Kept, Testimony, Witnessed};

use assize_record::json::merged;
use assize_record::limits;
use assize_runner::open_kernel;
use serde_json::{Value, json};

use super::{audit, progress};
use crate::console::{Console, Result, status_of};
use crate::render;
use crate::witness::keys;

/// How a proof opens, which tells it from an export.
const PROOF: &[u8] = b"c2sp.org/tlog-proof";

#[derive(clap::Args)]
pub struct Verify {
    #[command(flatten)]
    record: Record,
    #[command(flatten)]
    keeping: Keeping,
    /// Demand this witness's cosignature. KEY@URL asks the witness itself, which also shows a rollback
    #[arg(long = "witness", value_name = "KEY[@URL]", group = "witnessing")]
    witnesses: Vec<String>,
    /// Demand and ask the witnesses in this home's config.toml
    #[arg(long, group = "witnessing")]
    witnessed: bool,
    /// How many of the witnesses must vouch for it; by default all
    #[arg(long, value_name = "N", requires = "witnessing")]
    quorum: Option<usize>,
    /// Accept up to this many newest entries that they have not cosigned yet
    #[arg(long, value_name = "N", default_value_t = 0, requires = "witnessing")]
    allow_uncovered: u64,
}

// Which record `verify`, `replay` and `audit` read.
#[derive(clap::Args)]
pub struct Record {
    /// The file, or `-` for standard input; by default this home's ledger
    #[arg(requires = "key")]
    file: Option<PathBuf>,
    /// The key from `assize key`, or a file that holds it
    #[arg(long, requires = "file")]
    key: Option<String>,
}

#[derive(clap::Args)]
pub struct Keeping {
    /// A file from an earlier `assize checkpoint`, with which the log must be consistent
    #[arg(long = "checkpoint", value_name = "FILE")]
    checkpoints: Vec<PathBuf>,
}

/// What was found, as JSON and in words, and how the demands were met.
type Found = (Value, String, Witnessed);

impl Record {
    /// The file and its key, or None for this home's ledger. It opens no home.
    pub fn open(&self) -> Result<Option<(Box<dyn BufRead>, String)>> {
        let (Some(path), Some(key)) = (&self.file, &self.key) else { return Ok(None) };
        let key = keys(key)?.concat();
        if path == Path::new("-") {
            return Ok(Some((Box::new(io::stdin().lock()), key)));
        }
        let unread = |error| format!("{}: {error}; check the path", path.display());
        let mut input = BufReader::new(progress::reading(File::open(path).map_err(unread)?));
        // A folder opens, and fails only when it is read.
        input.fill_buf().map_err(unread)?;
        Ok(Some((Box::new(input), key)))
    }
}

impl Keeping {
    pub fn read(&self) -> Result<Vec<Kept>> {
        self.checkpoints.iter().map(|path| kept(path)).collect()
    }
}

impl Verify {
    fn demands(&self, key: &str) -> Result<Demands> {
        let mut addresses = Vec::new();
        for given in &self.witnesses {
            for one in keys(given)? {
                let at = one.find("@http://").or_else(|| one.find("@https://"));
                let (key, url) = one.split_at(at.unwrap_or(one.len()));
                let url = url.strip_prefix('@').map(str::to_owned);
                addresses
                    .extend(keys(key)?.into_iter().map(|key| Address { key, url: url.clone() }));
            }
        }
        if self.witnessed {
            addresses = configured_witnesses(&open_kernel()?)?;
            if addresses.is_empty() {
                return Err(super::ledger::NO_WITNESS.into());
            }
        }
        let (kept, heard) = (self.keeping.read()?, hear(key, &addresses)?);
        Ok(Demands::new(kept, heard, self.quorum, self.allow_uncovered)?)
    }
}

/// The checkpoint in a file.
pub fn kept(path: &Path) -> Result<Kept> {
    Ok(Kept::read(&read_text(path)?).map_err(|error| format!("{}: {error}", path.display()))?)
}

pub fn verify(console: &Console, options: &Verify) -> Result<ExitCode> {
    let (found, words, witnessed) = match options.record.open()? {
        None => {
            let kernel = open_kernel()?;
            let demands = options.demands(&kernel.ledger().verifier_key()?)?;
            whole(AuditInput::Store(&kernel), &demands)?
        }
        Some((mut input, key)) => {
            let (demands, start) = (options.demands(&key)?, input.fill_buf()?);
            if start.starts_with(PROOF) {
                proof(&mut input, &key, &demands)?
            } else if audit::is_report(start) {
                progress::during("verifying", || audit::verify(&mut input, &key, &demands))?
            } else {
                let machine = Machine::of_this_process().ok();
                whole(AuditInput::Export(&mut input, &key, machine.as_ref()), &demands)?
            }
        }
    };
    let demanded = !witnessed.kept.is_empty() || !witnessed.witnesses.is_empty();
    let more = demanded.then(|| json!({ "witnessed": witnessed }));
    let found = merged(merged(found, json!({ "ok": true })), more.into());
    console.result(&found, || [vec![words], testimony(&witnessed)].concat())?;
    Ok(ExitCode::SUCCESS)
}

fn whole(source: AuditInput<'_>, demands: &Demands) -> Result<Found> {
    let (audit, witnessed) = progress::during("verifying", || source.verify_witnessed(demands))?;
    let signed = render::count(audit.signatures, "operator signature");
    let entries = render::count(audit.entries, "entry");
    let mut words = format!("Verified {entries} and {signed}. Root {}.", audit.root);
    if audit.signatures_withheld > 0 {
        let withheld = render::count(audit.signatures_withheld, "signature");
        words += &format!(" Not checked: {withheld} that only another home can read.");
    }
    Ok((json!(audit), words, witnessed))
}

fn proof(input: &mut dyn BufRead, key: &str, demands: &Demands) -> Result<Found> {
    let mut proof = String::new();
    input.take(4 * limits::MESSAGE_BYTES as u64).read_to_string(&mut proof)?;
    let (sealed, witnessed) = demands.verify_proof(&proof, key)?;
    let (id, entry) = (sealed.id, &sealed.entry);
    let (seq, short, kind) = (entry.seq, id.short(), &entry.kind);
    let words = format!("Verified: entry {seq} ({short}, a {kind}) is in that ledger.");
    Ok((json!({ "id": id, "entry": entry }), words, witnessed))
}

fn testimony(Witnessed { kept, witnesses, quorum, covered, uncovered }: &Witnessed) -> Vec<String> {
    let kept =
        kept.iter().map(|size| format!("It agrees with the kept checkpoint of {size} entries."));
    let mut lines: Vec<String> = kept.collect();
    if witnesses.is_empty() {
        return lines;
    }
    lines.push(format!(
        "{quorum} of {} witnesses had to cosign, and cover the first {covered} entries. Newer and \
         uncovered: {uncovered}.",
        witnesses.len()
    ));
    for Testimony { name, asked, size, time, fault } in witnesses {
        let how = if *asked { "asked just now" } else { "not asked, so it may have seen more" };
        lines.push(match (fault, time) {
            (None, Some(time)) => {
                format!("  {name}: {size} entries, at {} ({how})", render::time(*time))
            }
            _ => format!("  {name} does not count: {}", fault.as_deref().unwrap_or_default()),
        });
    }
    lines
}

pub fn replay(console: &Console, record: &Record, policy: Option<&Path>) -> Result<ExitCode> {
    let read = |file| {
        open_kernel().and_then(|kernel| Ok((kernel.draft(file)?, kernel.base_constitution()?)))
    };
    let draft = policy.map(read).transpose()?;
    let trial = draft.as_ref().map(|(draft, in_force)| Trial { draft, in_force });
    trial.iter().for_each(|it| console.tell(&render::cautions(it.draft, it.in_force)));
    let machine = Machine::of_this_process()?;
    let encoder = progress::encoder(&machine);
    let replay =
        |source: AuditInput<'_>| progress::during("replaying", || source.replay(trial, &encoder));
    let found = match record.open()? {
        Some((mut input, key)) => {
            if audit::is_report(input.fill_buf()?) {
                return Err("a report holds too little to replay; ask for `assize export`".into());
            }
            replay(AuditInput::Export(&mut input, &key, Some(&machine)))
        }
        None => replay(AuditInput::Store(&open_kernel()?)),
    }?;
    // Under a draft a difference is the answer that was asked for, and no fault.
    let ok = draft.is_some() || found.mismatches.is_empty();
    console
        .result(&merged(&found, json!({ "ok": ok })), || replay_lines(&found, draft.is_some()))?;
    Ok(status_of(ok))
}

fn replay_lines(found: &Audit, under_draft: bool) -> Vec<String> {
    let mut lines = Vec::from_iter(found.mismatches.iter().map(|one| {
        format!("{}  {} -> {}  {}", one.id.short(), one.sealed, one.replayed, one.summary)
    }));
    let verdicts = render::count(found.replayed, "verdict");
    lines.push(match found.mismatches.len() {
        others if under_draft => format!("The draft would change {others} of {verdicts}."),
        0 => format!("Replayed {verdicts}: all the same."),
        others => format!("Replayed {verdicts}: {others} came out otherwise."),
    });
    if let count @ 1.. = found.not_replayable {
        lines.push(format!("{count} cannot be replayed: their input was withheld or erased."));
    }
    lines
}
