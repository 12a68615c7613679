//! `arif_forge`: running what was sealed, and looking at the workspace and past work.

use assize_kernel::{Caller, Error, Filed, Order, Result, Scope, Streams};
use assize_record::body::Receipt;
use assize_record::{Action, Why};
use serde_json::{Value, json};

use super::arguments::Type::*;
use super::arguments::{ACTOR_ID, SESSION_ID, SESSION_TOKEN, field};
use super::{Background, Call, Verb, any};
use crate::json::merged;

/// The manifest that stands for the judged action.
const JUDGED: &str = "@judged";
/// How many changes a result lists, and how many artifacts.
const LISTED_CHANGES: usize = 50;
const LISTED_ARTIFACTS: usize = 10;

pub const VERB: Verb = Verb {
    name: "arif_forge",
    description: "Run exactly what arif_judge sealed, once, in a sandbox and after a snapshot. Returns the receipt. The modes query, recall and dry_run change nothing and need no verdict.",
    acts: true,
    destructive: true,
    input: &[
        field(
            "mode",
            Choice(&["engineer", "write", "commit", "dry_run", "query", "recall"]),
            "engineer (default) runs it; write only if it just changes files; commit only if it commits; dry_run rehearses; query reads the workspace; recall finds past receipts",
        ),
        field(
            "manifest",
            Document,
            "The judged action again, or \"@judged\". Required for engineer and write",
        ),
        field("seal_verdict_id", Text, "From arif_judge"),
        field(
            "query",
            Text,
            "For query: `list [FOLDER]`, `read FILE [LINE]` or `search TEXT`. For recall: words",
        ),
        field("artifact_id", Text, "For recall: one receipt, with its diff and output"),
        field("judge_state_hash", Text, "Checked if given"),
        field("approved_action_hash", Text, "Checked if given"),
        field("constitutional_chain_id", Text, "Checked if given"),
        SESSION_ID,
        SESSION_TOKEN,
        ACTOR_ID,
    ],
    also: &["plan_id", "arif_ack_id", "vault_entry_id", "ack_irreversible"],
    output: &[
        field("artifact_id", Text, "The action's id, for recall and undo"),
        field("summary", Text, ""),
        field("exit_status", Integer, "124 if it timed out"),
        field("failed_step", Integer, "From 0"),
        field("stdout", Text, ""),
        field("stderr", Text, ""),
        field("changes", List("object"), "Each with path, kind and foreseen"),
        field("more_changes", Integer, ""),
        field("reverted", List("string"), "Changes to your own governance, which were put back"),
        field("lost", List("string"), ""),
        field("uncovered", List("object"), "What undo cannot restore"),
        field("overlaps", List("string"), ""),
        field("enforced", Object, ""),
        field("hint", Text, ""),
        field("verdict", Text, ""),
        field("reasons", List("object"), ""),
        field("plan", List("string"), ""),
        field("rehearsed", Flag, ""),
        field("diff", Text, ""),
        field("output", Text, ""),
        field("artifacts", List("object"), ""),
    ],
    call,
};

fn call(call: &mut Call<'_>) -> Result<Value> {
    let caller = call.caller()?;
    match call.arguments.mode {
        "query" => {
            let query = call
                .arguments
                .required("query", "`list [FOLDER]`, `read FILE` or `search TEXT`")?;
            Ok(json!({ "output": call.kernel.query(&caller, query)? }))
        }
        "recall" => recall(call, &caller),
        "dry_run" => dry_run(call, &caller),
        "write" => run(call, &caller, Scope::Files),
        "commit" => run(call, &caller, Scope::Commit),
        _ => run(call, &caller, Scope::Any),
    }
}

fn run(
    Call { kernel, arguments, door, cancel }: &mut Call<'_>,
    caller: &Caller,
    scope: Scope,
) -> Result<Value> {
    let verdict =
        arguments.required("seal_verdict_id", "nothing runs without a SEAL from arif_judge")?;
    let manifest = match scope {
        Scope::Commit => arguments.text("manifest").unwrap_or(JUDGED),
        _ => arguments.required("manifest", "the judged action again, or \"@judged\"")?,
    };
    let order = Order {
        verdict: verdict.into(),
        action: (manifest.trim() != JUDGED).then(|| Action::parse(manifest)).transpose()?,
        state_hash: arguments.owned("judge_state_hash"),
        action_hash: arguments.owned("approved_action_hash"),
        chain_id: arguments.owned("constitutional_chain_id"),
        scope,
        cancel: cancel.clone(),
    };
    door.tend(kernel, false)?;
    let done = kernel.forge(caller, order, Streams { echo: false, stdin: false })?;
    if !done.started.is_empty() {
        let (session, action) = (caller.session.clone(), done.receipt.body.action);
        door.started().push(Background { session, action, processes: done.started });
    }
    let output = json!({
        "stdout": done.stdout, "stderr": done.stderr,
        "failed_step": done.failed_step, "hint": done.hint,
    });
    Ok(merged(receipt(&done.receipt), output))
}

fn dry_run(Call { kernel, arguments, .. }: &mut Call<'_>, caller: &Caller) -> Result<Value> {
    let text = arguments.text("manifest").or(arguments.text("query"));
    let action =
        match text.map_or_else(|| arguments.required("manifest", "the action to rehearse"), Ok)? {
            JUDGED => kernel.judged_action(
                caller,
                arguments.required("seal_verdict_id", "the verdict meant by @judged")?,
            )?,
            text => Action::parse(text)?,
        };
    let preview = kernel.dry_run(caller, action.into())?;
    Ok(json!({
        "verdict": preview.decision.verdict, "reasons": preview.decision.reasons,
        "plan": first(&preview.plan), "rehearsed": preview.rehearsed, "exit_status": preview.exit_status,
        "changes": preview.rehearsed.then(|| first(&preview.changes)),
        "diff": preview.rehearsed.then_some(preview.diff), "output": preview.rehearsed.then_some(preview.output),
    }))
}

fn recall(Call { kernel, arguments, .. }: &mut Call<'_>, caller: &Caller) -> Result<Value> {
    let Some(id) = arguments.text("artifact_id") else {
        let found =
            kernel.recall(caller, arguments.text("query").unwrap_or_default(), LISTED_ARTIFACTS)?;
        let short = |Filed { time, body, .. }: &Filed<Receipt>| {
            json!({
                "artifact_id": body.action, "time": time, "summary": body.summary,
                "exit_status": body.ending.status(), "changed": body.changed,
            })
        };
        return Ok(json!({ "artifacts": found.iter().map(short).collect::<Vec<_>>() }));
    };
    let story = kernel.show(id)?;
    let never = || {
        Error::Input(format!("{id} has no receipt; recall without artifact_id lists those that do"))
    };
    let found = story.receipts.last().ok_or_else(never)?;
    let [stdout, stderr, diff] =
        ["stdout", "stderr", "diff"].map(|name| story.attachments.get(name));
    let more =
        json!({ "summary": found.body.summary, "stdout": stdout, "stderr": stderr, "diff": diff });
    Ok(merged(receipt(found), more))
}

fn receipt(Filed { body, .. }: &Filed<Receipt>) -> Value {
    let changes = first(&body.changes);
    let uncovered: Vec<_> =
        body.uncovered.iter().filter(|path| path.why != Why::Rebuildable).collect();
    json!({
        "artifact_id": body.action, "exit_status": body.ending.status(), "changes": changes,
        "more_changes": Some(body.changed - changes.len() as u64).filter(|more| *more > 0),
        "reverted": any(&body.reverted), "lost": any(first(&body.lost)), "uncovered": any(first(&uncovered)),
        "overlaps": any(&body.overlaps), "enforced": body.enforced,
    })
}

fn first<T>(items: &[T]) -> &[T] {
    items.get(..LISTED_CHANGES).unwrap_or(items)
}
