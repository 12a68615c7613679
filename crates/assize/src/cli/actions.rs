//! Actions: `check` and `run`, and `undo` and `diff`.

use std::io::Read;
use std::process::ExitCode;
use std::time::Duration;

use assize_kernel::Caller;
use assize_record::error::Error;
use assize_record::json::merged;
use assize_record::{Action, Ending, Verdict, limits, text};
use assize_runner::{Cancel, Proposal, Runner, Selection, Streams, UndoPlan};
use serde_json::json;

use super::args::{Proposed, Selected};
use super::progress;
use crate::console::{Console, Result, cwd, status_of};
use crate::render;

/// The status of a command that was not run.
pub const REFUSED: u8 = 126;
/// The status of a command that ran, but whose receipt could not be sealed or printed.
const UNSEALED: u8 = 125;
/// Most snapshots are quicker than this, and leave the terminal to the command.
const SLOW_SNAPSHOT: Duration = Duration::from_millis(500);

pub fn check(console: &Console, proposed: Proposed) -> Result<ExitCode> {
    let proposal = proposal(proposed)?;
    let (mut runner, caller) = start()?;
    let decision = runner.check(&caller, proposal)?;
    console.result(&decision, || render::decision(&decision))?;
    Ok(status_of(decision.verdict == Verdict::Seal))
}

pub fn dry_run(console: &Console, proposed: Proposed) -> Result<ExitCode> {
    let proposal = proposal(proposed)?;
    let (mut runner, caller) = start()?;
    let preview = runner.dry_run(&caller, proposal)?;
    console.result(&preview, || {
        let mut lines = render::decision(&preview.decision);
        lines.push("It would:".into());
        lines.extend(render::indent(&preview.plan));
        let Some(status) = preview.exit_status else {
            lines.push("It was not rehearsed. Nothing was changed.".into());
            return lines;
        };
        lines.push(format!("Rehearsed with no network, it exits {status}. Nothing was changed."));
        lines.extend(render::changes(&preview.changes, preview.changes.len() as u64));
        for text in [&preview.output, &preview.diff].into_iter().filter(|text| !text.is_empty()) {
            lines.extend(render::quoted(text));
        }
        lines
    })?;
    Ok(if preview.decision.verdict == Verdict::Seal { 0 } else { REFUSED }.into())
}

pub fn run(console: &Console, proposed: Proposed) -> Result<ExitCode> {
    let proposal = proposal(proposed)?;
    let (mut runner, caller) = start()?;
    execute(console, &mut runner, &caller, proposal)
}

/// Judges and runs an action. Standard output is the command's, so ours goes to standard error.
pub fn execute(
    console: &Console,
    runner: &mut Runner,
    caller: &Caller,
    proposal: Proposal,
) -> Result<ExitCode> {
    assize_runner::catch_interrupts()?;
    let streams = Streams { echo: !console.json, stdin: !console.at_terminal() };
    progress::follow(SLOW_SNAPSHOT);
    let outcome = runner.run(caller, proposal, streams, &Cancel::default());
    progress::end();
    let (decision, done) = match outcome {
        Err(error @ Error::Unsealed { .. }) => {
            console.fail(&error.to_string());
            return Ok(UNSEALED.into());
        }
        ran => ran?,
    };
    let ran = done.is_some();
    let mut lines = render::decision(&decision);
    let mut status = REFUSED;
    let mut more = json!({ "changes": [] });
    if let Some(done) = done {
        let receipt = &done.receipt.body;
        status = receipt.ending.status().and_then(|status| status.try_into().ok()).unwrap_or(1);
        more = json!({
            "changes": receipt.changes, "changed": receipt.changed, "exit_status": status,
            "stdout": done.stdout, "stderr": done.stderr, "hint": done.hint,
            "receipt_id": done.receipt.id, "session": caller.session,
            "enforced": receipt.enforced, "uncovered": receipt.uncovered,
            "overlaps": receipt.overlaps, "reverted": receipt.reverted, "lost": receipt.lost,
            "rollback": receipt.rollback,
        });
        lines
            .extend((receipt.ending != Ending::Exited(0)).then(|| format!("  {}", receipt.ending)));
        lines.extend(render::outcome(receipt));
        lines.extend(render::indent(done.hint.iter().flat_map(|hint| hint.lines())));
    }
    if !console.json {
        console.tell(&lines);
    } else if let Err(error) = console.result(&merged(decision, more), Vec::new) {
        console.tell(&[lines, vec![format!("assize: standard output: {error}")]].concat());
        status = if ran { UNSEALED } else { REFUSED };
    }
    Ok(status.into())
}

fn proposal(proposed: Proposed) -> Result<Proposal> {
    let mut text = String::new();
    match proposed.words.as_slice() {
        [dash] if dash == "-" => {
            let mut input = std::io::stdin().take(limits::ACTION_BYTES as u64 + 1);
            input.read_to_string(&mut text).map_err(|error| {
                format!("standard input: {error}; send the command as UTF-8 text")
            })?;
        }
        [command] => text.clone_from(command),
        // The caller's shell has already split these, so each stays one word.
        words => text = words.iter().map(|word| text::quote(word)).collect::<Vec<_>>().join(" "),
    }
    let mut action = Action::parse(&text)?;
    let needs = &mut action.needs;
    needs.network |= proposed.net;
    needs.unconfined |= proposed.unconfined;
    needs.write.extend(proposed.write);
    needs.read.extend(proposed.read);
    needs.timeout = proposed.timeout.or(needs.timeout);
    Ok(Proposal { because: proposed.because, ..action.into() })
}

pub fn undo(
    console: &Console,
    selected: Selected,
    dry_run: bool,
    force: bool,
    yes: bool,
) -> Result {
    let (mut runner, caller) = start()?;
    let mut plan = progress::during("comparing snapshots", || {
        runner.plan_undo(&caller.cwd, &selection(selected))
    })?;
    let result = merged(json!(plan), json!({ "whole": plan.is_whole() }));
    let account = account(&plan);
    if dry_run {
        let refusal = plan.check(force).err().map(|refusal| refusal.to_string());
        let result = merged(result, json!({ "refusal": refusal }));
        return console.result(&result, || [account, Vec::from_iter(refusal)].concat());
    }
    plan.check(force)?;
    let caution = render::undo_caution(&plan);
    let unsure =
        caution.is_some() || plan.actions.len() > 1 || !plan.is_whole() || !plan.notes.is_empty();
    let outcome = render::undo_outcome(&plan);
    let asks = unsure && console.at_terminal() && !force && !yes;
    if asks {
        console.tell(&account);
        console.tell(caution.map(String::from).as_slice());
        if !console.confirm("Revert all of these?")? {
            return Err("nothing was undone; --path picks single files".into());
        }
    }
    let receipts = progress::during("undoing", || runner.undo(&caller, &mut plan, force))?;
    let ids: Vec<String> = receipts.iter().map(|receipt| receipt.body.action.short()).collect();
    let id = receipts.last().map(|receipt| receipt.body.action);
    let changes: Vec<_> = receipts.iter().flat_map(|receipt| &receipt.body.changes).collect();
    console.result(&merged(result, json!({ "id": id, "changes": changes })), || {
        let redo = ids.iter().map(|id| format!("{outcome} To redo it: assize undo {id}"));
        account.into_iter().filter(|_| !asks).chain(redo).collect()
    })
}

pub fn diff(console: &Console, selected: Selected) -> Result {
    let diff = Runner::open()?.diff(&cwd()?, &selection(selected))?;
    console.document(&json!({ "diff": diff }), &diff)
}

fn selection(
    Selected { id, session, since, turn, except, path, rollback, all }: Selected,
) -> Selection {
    Selection {
        action: id,
        session,
        since,
        turn: turn.map(Into::into),
        except,
        paths: path,
        rollback,
        all,
    }
}

fn account(plan: &UndoPlan) -> Vec<String> {
    let actions = plan
        .actions
        .iter()
        .map(|action| format!("Reverting {} {}", action.id.short(), action.summary));
    actions.chain(render::undo_plan(plan)).collect()
}

/// A runner, and a session of its own for this command.
fn start() -> Result<(Runner, Caller)> {
    let runner = Runner::open()?;
    let caller = runner.kernel().caller(cwd()?)?;
    Ok((runner, caller))
}
