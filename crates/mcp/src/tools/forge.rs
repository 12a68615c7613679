//! `arif_forge`: running what was sealed, drafting work, and looking at the workspace and past work.

use assize_kernel::{Caller, Filed};
use assize_reason::plan::{Advance, advance_plan, plan_view};
use assize_record::body::{Declared, Receipt};
use assize_record::error::{Error, Result};
use assize_record::json::merged;
use assize_record::{Action, Floor, Reason, Verdict, Why};
use assize_runner::{Done, Order, Preview, Proposal, Runner, Scope, Ties};
use serde_json::{Value, json};

use super::arguments::Type::*;
use super::arguments::{Arguments, field};
use super::judge::{VERDICTS, weighed};
use super::query::{answer_query, recall_receipts};
use super::work_order::{Craft, Drafted, draft_manifest, is_work_order};
use super::{Handler, ToolCall, Verb, any, think, without_empty};
use crate::door::Door;

/// The manifest that stands for the judged action.
const JUDGED: &str = "@judged";
/// How many changes a result lists, and how many artifacts.
const LISTED_CHANGES: usize = 50;
const LISTED_ARTIFACTS: usize = 10;

pub const VERB: Verb = Verb {
    name: "arif_forge",
    description: "Run exactly what arif_judge sealed, once, in a sandbox and after a snapshot, or an approved plan. Returns the receipt. A work order in plain words is drafted into a manifest and judged, not run. The modes query, recall and dry_run change nothing and need no verdict.",
    open_world: true,
    destructive: true,
    modes: &["engineer", "query", "write", "generate", "commit", "recall", "dry_run"],
    about_modes: "engineer (default) runs it; write only if it just changes files; generate drafts whole files, and writes them once sealed; commit only if it commits; dry_run rehearses; query reads the workspace; recall finds past receipts",
    input: &[
        field("manifest", Manifest, "\"@judged\", the judged action again, or a work order"),
        field("seal_verdict_id", Text, "From arif_judge"),
        field(
            "query",
            Text,
            "For query: `list [FOLDER]`, `read FILE [LINE]` or `search TEXT`. For recall: words. Else a work order",
        ),
        field(
            "plan_id",
            Text,
            "Judges and runs its remaining steps, until one is not SEAL or fails",
        ),
        field("arif_ack_id", Text, "From the step before: runs only if that succeeded"),
        field("artifact_id", Text, "The earlier action that this works on, or to recall"),
        field("vault_entry_id", Text, "An entry to file this under, or to recall by"),
        field(
            "ack_irreversible",
            Flag,
            "You know that it cannot be undone. Recorded; approves nothing",
        ),
        field("judge_state_hash", Text, "Checked if given"),
        field("approved_action_hash", Text, "Likewise"),
        field("constitutional_chain_id", Text, "Likewise"),
    ],
    also: &[],
    output: &[
        field("artifact_id", Text, "The action's id, for recall and undo"),
        field("arif_ack_id", Text, "If it succeeded"),
        field("summary", Text, ""),
        field("exit_status", Integer, "124 if it timed out"),
        field("failed_step", Integer, "Of the manifest, from 0"),
        field("stdout", Text, ""),
        field("stderr", Text, ""),
        field("changes", List("object"), "Each with path, kind and foreseen"),
        field("more_changes", Integer, ""),
        field("rollback", Object, "The changes that were taken back, since a step failed"),
        field("reverted", List("string"), "Changes to your own governance, which were put back"),
        field("lost", List("string"), ""),
        field("uncovered", List("object"), "What undo cannot restore"),
        field("overlaps", List("string"), ""),
        field("enforced", Object, ""),
        field("hint", Text, ""),
        field("verdict", Choice(VERDICTS), "With the other fields that arif_judge gives"),
        field("reasons", List("object"), ""),
        field("seal_verdict_id", Text, ""),
        field("hold_id", Text, ""),
        field("manifest", Object, "What a model drafted"),
        field("drafted_by", Text, ""),
        field("schema", Object, "Of a manifest, where there is no model to draft one"),
        field("plan", List("string"), "The effects of a dry run"),
        field("rehearsed", Flag, ""),
        field("diff", Text, ""),
        field("output", Text, ""),
        field("artifacts", List("object"), ""),
        field(
            "links",
            List("object"),
            "What it was tied to, and the actions before it in its chain",
        ),
        field("plan_id", Text, ""),
        field("version", Integer, ""),
        field("status", Choice(&["proposed", "approved", "done"]), ""),
        field("steps", List("object"), "Of a plan, each with its state"),
        field("stopped_at", Integer, "The plan's step, from 1"),
        field("rehearsal", Object, "Of a plan"),
        field("next", Text, ""),
    ],
    handler: Handler::InSession(call),
};

fn call(call: ToolCall<'_>) -> Result<Value> {
    let ToolCall { arguments, caller, .. } = call;
    let mode = arguments.mode;
    let (scope, craft) = match mode {
        "query" => {
            let query =
                arguments.required("query", "`list [FOLDER]`, `read FILE` or `search TEXT`")?;
            let output = answer_query(call.runner, caller, query)?;
            let nothing = "There is nothing. `search` wants exact text; arif_observe mode compass goes by meaning.";
            let next =
                if output.is_empty() { nothing } else { "To change something, call arif_judge." };
            return Ok(json!({ "output": output, "next": next }));
        }
        "recall" => return recall(call),
        "write" => (Scope::Files, Craft::Edits),
        "generate" => (Scope::Files, Craft::Content),
        "commit" => (Scope::Commit, Craft::Commit),
        _ => (Scope::Any, Craft::Any),
    };
    if arguments.text("plan_id").is_some() {
        // Clients of arifOS always send a manifest. If it is only words, it is ignored.
        let manifest = arguments.text("manifest").filter(|text| text.trim() != JUDGED);
        let exact = manifest.map(|text| is_work_order(call.runner, caller, text)).transpose()?
            == Some(false);
        let others = exact || arguments.text("seal_verdict_id").is_some();
        return match mode {
            "engineer" if !others => run_plan(call),
            "dry_run" if !others => think::rehearse(call),
            _ => Err(Error::Input(
                "plan_id goes with mode engineer or dry_run, and no exact manifest or verdict: each \
                 step is judged as it comes"
                    .into(),
            )),
        };
    }
    match (work_order(call.runner, arguments, caller)?, mode) {
        (Some(order), _) => draft(call, order, craft),
        (None, "dry_run") => dry_run(call),
        (None, _) => run(call, scope),
    }
}

/// The action or work order that a call spells out, and does not just refer to as judged.
fn own_text(arguments: &Arguments) -> Option<&str> {
    arguments.text("manifest").or(arguments.text("query")).filter(|text| text.trim() != JUDGED)
}

/// The work in plain words that a call asks for, if it brings no verdict and no exact action.
fn work_order<'a>(
    runner: &mut Runner,
    arguments: &'a Arguments,
    caller: &Caller,
) -> Result<Option<&'a str>> {
    let unjudged = own_text(arguments).filter(|_| arguments.text("seal_verdict_id").is_none());
    let Some(text) = unjudged else { return Ok(None) };
    let is_meant = match arguments.mode {
        "dry_run" => false,
        "generate" => !text.trim_start().starts_with('{'),
        _ => arguments.text("manifest").is_none(),
    };
    Ok((is_meant || is_work_order(runner, caller, text)?).then_some(text))
}

fn ties(arguments: &Arguments) -> Ties<'_> {
    Ties {
        thread: arguments.text("constitutional_chain_id"),
        follows: arguments.text("arif_ack_id"),
        artifact: arguments.text("artifact_id"),
        entry: arguments.text("vault_entry_id"),
        acknowledged: arguments.flag("ack_irreversible"),
    }
}

fn run(call: ToolCall<'_>, scope: Scope) -> Result<Value> {
    let ToolCall { runner, arguments, door, cancel, caller, .. } = call;
    // An action has the id of its verdict, so `artifact_id` can name that too.
    let unsealed = "nothing runs without a SEAL from arif_judge";
    let verdict = arguments.required_or("seal_verdict_id", "artifact_id", unsealed)?;
    let manifest = match scope {
        Scope::Commit => arguments.text("manifest").unwrap_or(JUDGED),
        _ => arguments.required("manifest", "the judged action again, or \"@judged\"")?,
    };
    let order = Order {
        verdict: verdict.into(),
        action: (manifest.trim() != JUDGED).then(|| Action::parse(manifest)).transpose()?,
        state_hash: arguments.owned("judge_state_hash"),
        action_hash: arguments.owned("approved_action_hash"),
        scope,
        cancel: cancel.clone(),
    };
    let mut ties = ties(arguments);
    ties.artifact = ties.artifact.filter(|artifact| *artifact != verdict);
    door.background.settle(runner)?;
    let done = runner.forge_tied(caller, order, ties)?;
    let action = done.receipt.body.action.to_string();
    let mut taken_back = done.receipt.body.rollback.iter().flat_map(|it| &it.changes);
    let next = match done.receipt.body.ending.status() {
        Some(0) => "Go on with arif_judge, or record the outcome with arif_seal.",
        _ if taken_back.any(|change| !change.foreseen) => {
            "It failed, and changes that it did not name were rolled back too. If one may be the \
             user's, tell them: `assize undo ARTIFACT_ID --rollback` brings it back."
        }
        _ => "It failed. Read its output, then call arif_judge with a mended action.",
    };
    let result = ran(door, caller, done);
    let story =
        (arguments.mode == "generate").then(|| runner.kernel().show(&action)).transpose()?;
    let diff = story.and_then(|mut story| story.attachments.remove("diff"));
    Ok(merged(result, json!({ "diff": diff, "next": next })))
}

/// The result of an action, whose background processes the door now keeps.
fn ran(door: &Door, caller: &Caller, done: Done) -> Value {
    door.background.keep(&caller.session, done.receipt.body.action, done.started);
    let output = json!({
        "stdout": done.stdout, "stderr": done.stderr,
        "failed_step": done.failed_step, "hint": done.hint,
    });
    merged(receipt(&done.receipt), output)
}

fn run_plan(call: ToolCall<'_>) -> Result<Value> {
    let ToolCall { runner, arguments, door, cancel, caller, .. } = call;
    let id = arguments.required("plan_id", "from arif_think")?;
    let mut last = json!({});
    let (stopped, next) = loop {
        door.background.settle(runner)?;
        match advance_plan(runner, caller, id, ties(arguments), cancel)? {
            Advance::Finished => {
                break (None, "Every step has succeeded. arif_seal can record the outcome.".into());
            }
            Advance::Stopped(decision) => {
                last = weighed(runner, &decision)?;
                let next = match decision.way_on() {
                    Some(wait) => format!("{wait} Then call arif_forge with plan_id again."),
                    None => "Do as the reasons say and call again, or use refactor_plan.".into(),
                };
                break (Some(decision), next);
            }
            Advance::Ran(done) => {
                let failed = done.receipt.body.ending.status() != Some(0);
                last = ran(door, caller, *done);
                if failed {
                    let next = "That step failed. Mend the cause and call again, or use arif_think \
                                with refactor_plan.";
                    break (None, next.into());
                }
            }
        }
    };
    let mut view = plan_view(runner.kernel(), caller, id)?;
    let stopped_at = view.stop_at(stopped.as_deref());
    Ok(merged(merged(view, last), json!({ "stopped_at": stopped_at, "next": next })))
}

/// Has a work order drafted, and judges or rehearses the draft.
fn draft(call: ToolCall<'_>, order: &str, craft: Craft) -> Result<Value> {
    let ToolCall { runner, arguments, caller, .. } = call;
    let ties = ties(arguments);
    runner.check_ties(caller, ties)?;
    let drafted = draft_manifest(runner, caller, order, craft, ties.artifact)?;
    let Some(Drafted { action, model }) = drafted else { return Ok(undrafted(craft)) };
    let drafted = json!({ "manifest": action, "drafted_by": model });
    let declared = Declared::from_iter([("drafted_by".into(), model.into())]);
    let proposal = Proposal { declared, ..action.into() };
    let judged = match arguments.mode {
        "dry_run" => {
            let next = "To run it, call arif_judge with `manifest` as its candidate.";
            merged(preview(runner.dry_run(caller, proposal)?), json!({ "next": next }))
        }
        _ => runner.judge(caller, proposal).and_then(|decision| weighed(runner, &decision))?,
    };
    Ok(merged(drafted, judged))
}

/// The answer to a work order where there is no model.
fn undrafted(craft: Craft) -> Value {
    let reason = Reason {
        floor: Floor::F4,
        rule: "prose".into(),
        fact: "This is a work order in plain words, and no model is configured to draft it.".into(),
        lost: Vec::new(),
        next: "Write the exact manifest yourself, or ask the user to set ASSIZE_MODEL.".into(),
    };
    let next = "Write a manifest that fits `schema`, and call arif_judge with it as candidate.";
    json!({ "verdict": Verdict::Sabar, "reasons": [reason], "schema": craft.schema(), "next": next })
}

fn dry_run(ToolCall { runner, arguments, caller, .. }: ToolCall<'_>) -> Result<Value> {
    let judged =
        || arguments.required_or("seal_verdict_id", "artifact_id", "or the action, in `manifest`");
    let action = match own_text(arguments) {
        None => runner.spendable_action(caller, judged()?)?,
        Some(text) => Action::parse(text)?,
    };
    let next =
        "Nothing has changed. To run it, get a SEAL from arif_judge, then use mode engineer.";
    Ok(merged(preview(runner.dry_run(caller, action.into())?), json!({ "next": next })))
}

pub(super) fn preview(preview: Preview) -> Value {
    without_empty(json!({
        "verdict": preview.decision.verdict, "reasons": preview.decision.reasons,
        "plan": first(&preview.plan), "rehearsed": preview.rehearsed, "exit_status": preview.exit_status,
        "changes": preview.rehearsed.then(|| first(&preview.changes)),
        "diff": preview.rehearsed.then_some(preview.diff), "output": preview.rehearsed.then_some(preview.output),
    }))
}

fn recall(call: ToolCall<'_>) -> Result<Value> {
    let ToolCall { runner, arguments, caller, .. } = call;
    let Some(id) = arguments.text("artifact_id").or(arguments.text("arif_ack_id")) else {
        let words = arguments.text("query").unwrap_or_default();
        let found = match arguments.text("vault_entry_id") {
            Some(entry) => runner.filed_under(entry)?,
            None => recall_receipts(runner.kernel(), caller, words, LISTED_ARTIFACTS)?,
        };
        let short = |Filed { time, body, .. }: &Filed<Receipt>| {
            json!({
                "artifact_id": body.action, "time": time, "summary": body.summary,
                "exit_status": body.ending.status(), "changed": body.changed,
            })
        };
        let next = "Pass an artifact_id to recall its diff and output.";
        return Ok(json!({ "artifacts": Vec::from_iter(found.iter().map(short)), "next": next }));
    };
    let story = runner.kernel().scope()?.show(id)?;
    let never = || {
        Error::Input(format!("{id} has no receipt; recall without artifact_id lists those that do"))
    };
    let found = story.receipts.last().ok_or_else(never)?;
    let [stdout, stderr, diff] =
        ["stdout", "stderr", "diff"].map(|name| story.attachments.get(name));
    let links = runner.links_of(found.body.action)?;
    let more = json!({
        "summary": found.body.summary, "stdout": stdout, "stderr": stderr, "diff": diff,
        "links": any(&links), "next": "To revert it, call arif_judge with an `undo` step.",
    });
    Ok(merged(receipt(found), more))
}

fn receipt(Filed { id, body, .. }: &Filed<Receipt>) -> Value {
    let changes = first(&body.changes);
    let uncovered: Vec<_> =
        body.uncovered.iter().filter(|path| path.why != Why::Rebuildable).collect();
    let rollback = body.rollback.as_ref().map(|it| {
        super::without_empty(
            json!({ "changes": first(&it.changes), "changed": it.changed, "fault": it.fault }),
        )
    });
    json!({
        "artifact_id": body.action, "arif_ack_id": (body.ending.status() == Some(0)).then_some(id),
        "exit_status": body.ending.status(), "changes": changes,
        "more_changes": Some(body.changed - changes.len() as u64).filter(|more| *more > 0),
        "reverted": any(&body.reverted), "lost": any(first(&body.lost)), "uncovered": any(first(&uncovered)),
        "overlaps": any(&body.overlaps), "enforced": body.enforced, "rollback": rollback,
    })
}

fn first<T>(items: &[T]) -> &[T] {
    items.get(..LISTED_CHANGES).unwrap_or(items)
}
