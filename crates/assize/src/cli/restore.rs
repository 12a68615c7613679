//! Getting things back: `history`, `restore` and `dismiss`. Also `gc` and `repair`, for their store.

use std::path::{Path, PathBuf};

use assize_record::json::merged;
use assize_record::upkeep::Repair;
use assize_record::{ChangeKind, text};
use assize_runner::{History, KeptVersion, Runner, resolve_paths};
use indicatif::HumanBytes;
use serde_json::json;

use super::args::Who;
use super::{operators, progress};
use crate::console::{Console, Result, cwd};
use crate::render;

#[derive(clap::Args)]
pub struct Restore {
    /// A file, a folder, git:REF or db:NAME
    name: PathBuf,
    /// As it was then: 2h, a date and time, or the id of a version, an action or a loss
    #[arg(long, value_name = "TIME|ID")]
    at: Option<String>,
    /// Only show what it would change
    #[arg(long)]
    dry_run: bool,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

pub fn history(console: &Console, name: &Path, limit: usize) -> Result {
    let history = progress::during("looking", || {
        Runner::open()?.history(&cwd()?, name, limit).map_err(Box::<dyn std::error::Error>::from)
    })?;
    console.result(&history, || {
        let History { name, versions, more } = &history;
        let mut lines = vec![format!("{name}, newest first:")];
        lines.extend(versions.iter().map(version));
        lines.extend(more.then(|| "  and earlier ones: ask for more with -n".into()));
        lines.push(format!("To bring one back: assize restore {} --at ID", text::quote(name)));
        lines
    })
}

fn version(version: &KeptVersion) -> String {
    let KeptVersion { id, time, change, author, size, rows, target, kept } = version;
    let what = match change {
        None => "first seen",
        Some(ChangeKind::Created) => "created",
        Some(ChangeKind::Modified) => "modified",
        Some(ChangeKind::Deleted) => "deleted",
    };
    let target =
        target.as_ref().map(|it| it.strip_prefix("ref: ").map_or(format!("{it:.12}"), Into::into));
    let state = size
        .map(|size| HumanBytes(size).to_string())
        .or(target)
        .or(rows.map(|it| render::count(it, "row")))
        .unwrap_or_default();
    let by = match author {
        Some(author) => format!("by `{}`", text::clip(&author.summary, 60)),
        None if change.is_some() => "by no known action".into(),
        None => String::new(),
    };
    let gone = if *kept || *change == Some(ChangeKind::Deleted) { "" } else { " (not kept)" };
    let line =
        format!("  {}  {}  {what:10} {state:>12}  {by}{gone}", id.short(), render::time(*time));
    line.trim_end().into()
}

pub fn restore(console: &Console, Restore { name, at, dry_run, yes }: Restore) -> Result {
    let is_id = |at: &&str| at.len() >= 6 && at.bytes().all(|byte| byte.is_ascii_hexdigit());
    let id = at.as_deref().filter(is_id);
    let time = at.as_deref().filter(|_| id.is_none()).map(assize_mcp::moment).transpose()?;
    let mut runner = Runner::open()?;
    let caller = runner.kernel().caller(cwd()?)?;
    let mut plan = progress::during("comparing snapshots", || {
        runner.plan_restore(&caller.cwd, &name, (time, id))
    })?;
    let mut account = vec![format!("Restoring {} from {}", plan.name, plan.from.short())];
    account
        .extend(plan.lost.iter().map(|it| format!("  cannot restore {it}: no snapshot holds it")));
    account.extend(render::reversals(&plan.reverts));
    account.extend(plan.left.iter().map(|path| format!("  leaves {path} as it is")));
    account.extend(render::indent(&plan.notes));
    if dry_run {
        return console.result(&plan, || account);
    }
    let replaces = plan.reverts.iter().any(|change| change.kind != ChangeKind::Deleted);
    let asks = replaces && console.at_terminal() && !yes;
    if asks {
        console.tell(&account);
        if !console.confirm("Restore it? That can be undone.")? {
            return Err("nothing was restored".into());
        }
    }
    let id = progress::during("restoring", || runner.restore(&caller, &mut plan))?.body.action;
    console.result(&merged(json!(plan), json!({ "id": id })), || {
        let outcome = if plan.lost.is_empty() { "Restored" } else { "Only partly restored" };
        let outcome = match plan.is_built {
            true => format!("{outcome}."),
            false => format!("{outcome}. To take that back: assize undo {}", id.short()),
        };
        account.into_iter().filter(|_| !asks).chain([outcome]).collect()
    })
}

pub fn collect(console: &Console, name: Option<PathBuf>, who: &Who) -> Result {
    let mut runner = Runner::open()?;
    let collected = match resolve_paths(&cwd()?, name.as_slice()).pop() {
        None => progress::during("collecting", || runner.collect())?,
        Some(path) => {
            console.need_terminal()?;
            // It fails for a name of which nothing is kept.
            let name = runner.history(&cwd()?, &path, 1)?.name;
            if !path.is_absolute() {
                return Err("only the copies of a file or a folder can be freed by name".into());
            }
            console.tell(&[format!("This frees every kept copy of {name}, for good. No undo or restore brings one back.")]);
            let signer = operators::signer(console, runner.kernel_mut(), who)?;
            progress::during("collecting", || runner.free(&signer, &path))?
        }
    };
    let (freed, kept, snapshots) =
        (collected.freed_bytes, collected.kept_bytes, collected.snapshots);
    let result = json!({ "freed_bytes": freed, "kept_bytes": kept, "snapshots": snapshots });
    console.result(&result, || {
        let snapshots = render::count(snapshots, "snapshot");
        vec![format!("Freed {}. Kept {} in {snapshots}.", HumanBytes(freed), HumanBytes(kept))]
    })
}

pub fn repair(console: &Console, who: &Who) -> Result {
    let mut runner = Runner::open()?;
    let store = runner.store()?;
    let of_ledger = runner.kernel().ledger().checkpoint_damage()?;
    let of_store = progress::during("checking the snapshots", || store.damage())?;
    let of_store = of_store.map(|damage| format!("the snapshot store is damaged: {damage}"));
    let damage = Vec::from_iter(of_ledger.iter().chain(&of_store).cloned());
    if damage.is_empty() {
        let sound =
            "Nothing needs repair: the ledger's checkpoint and the snapshot store are sound.";
        return console.line(&json!({ "id": null, "damage": damage }), sound);
    }
    let mut found = Vec::from_iter(damage.iter().map(|it| format!("Found: {it}.")));
    found.extend(of_ledger.as_ref().map(|_| {
        "A new checkpoint vouches for the entries that are here now. If some were cut from the end, \
         only a checkpoint that you or a witness kept can still show it."
            .into()
    }));
    console.tell(&found);
    console.need_terminal()?;
    // The first operator can enrol only once the ledger takes entries again.
    let kernel = runner.kernel_mut();
    let is_first = kernel.operators()?.is_empty();
    let signer = (!is_first).then(|| operators::signer(console, kernel, who)).transpose()?;
    if of_ledger.is_some() {
        if is_first && !console.confirm("Write a new checkpoint?")? {
            return Err("nothing was repaired".into());
        }
        progress::during("checking entries", || kernel.ledger().renew_checkpoint())?;
    }
    let signer = signer.map_or_else(|| operators::signer(console, kernel, who), Ok)?;
    let id = kernel.seal_signed(&signer, &[], Repair { damage: damage.clone() })?.id;
    let repaired =
        of_store.map(|_| progress::during("repairing", || store.repair())).transpose()?;
    let mut lines = vec![format!("Repaired, and recorded as {}.", id.short())];
    lines.extend(repaired.as_ref().map(|it| {
        let (saved, file) = (render::count(it.snapshots, "snapshot"), it.set_aside.display());
        format!(
            "Saved {saved}. The damaged database is now {file}. Keep it while you miss anything: \
             `sqlite3 FILE .recover` may read more of it."
        )
    }));
    let snapshots = repaired.map(|it| it.snapshots);
    console.result(&json!({ "id": id, "damage": damage, "snapshots": snapshots }), || lines)
}
