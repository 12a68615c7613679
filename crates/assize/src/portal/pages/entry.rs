//! One entry: an action with all that came of it, an act, or anything else that was sealed.

use assize_kernel::{Asked, Filed, Story};
use assize_reason::graph::{Graph, neighbourhood};
use assize_record::body::{Judgment, Receipt};
use assize_record::{Verdict, placed, text};
use assize_runner::Runner;
use maud::{Markup, html};
use schemars::JsonSchema;
use serde::Serialize;

use super::act;
use crate::portal::error::Result;
use crate::portal::html::*;
use crate::portal::route::{ApiCall, Nothing, Route};
use crate::render;

/// Effects that are listed.
const EFFECTS: usize = 50;

#[derive(Serialize, JsonSchema)]
struct EntryView {
    #[serde(flatten)]
    story: Story,
    /// Whether an undo of it is in effect.
    undone: bool,
    /// It is an action that has begun, and not ended.
    running: bool,
    /// The prompt on which its session was at work.
    prompt: Option<Asked>,
    /// An act's neighbourhood.
    graph: Option<Graph>,
}

pub fn routes() -> Vec<Route> {
    vec![Route::view("/entries/{id}", "An entry, with the rest of its action", load, page)]
}

fn load(runner: &mut Runner, call: &ApiCall, _: &Nothing) -> Result<EntryView> {
    let open = runner.close_interrupted()?;
    let story = runner.kernel().show(&call.id)?;
    let running =
        story.judgment.as_ref().is_some_and(|it| open.iter().any(|start| start.action() == it.id));
    let prompt =
        story.judgment.as_ref().map(|it| runner.journal().prompt_at(&it.body.case.session, it.seq));
    let prompt = prompt.transpose()?.flatten();
    let undone =
        story.receipts.first().map(|receipt| runner.journal().is_undone(receipt.body.action));
    let graph = story.act.as_ref().map(|_| neighbourhood(runner.kernel(), &call.id)).transpose()?;
    Ok(EntryView { story, running, prompt, undone: undone.transpose()?.unwrap_or_default(), graph })
}

fn page(EntryView { story, undone, running, prompt, graph }: &EntryView, _: &Nothing) -> Page {
    if let (Some(sealed), Some(graph)) = (&story.act, graph) {
        return act::page(story, sealed, graph);
    }
    let entry = &story.line;
    let is_action = story.judgment.is_some() || !story.receipts.is_empty();
    let texts = story
        .attachments
        .iter()
        .filter(|(name, _)| !is_action || !["action", "diff"].contains(&name.as_str()));
    let body = html! {
        @if *running { p.notice.info { "It is still running. What it changes shows here once it ends." } }
        @match &story.judgment {
            Some(judgment) => (proposal(story, judgment)),
            None if is_action => {}
            None => div.card {
                @if let Some(given) = entry.verdict { p { (verdict(given)) } }
                @if !entry.summary.is_empty() { p { (line(&entry.summary)) } }
                @if entry.verdict == Some(Verdict::Hold) { p { a.button href={ "/holds/" (entry.id) } { "Open the hold" } } }
                @if entry.verdict == Some(Verdict::Void) { p.meta { "No person can attest this. The record shows that it was stopped, and not what it was." } }
                pre { (block(&format!("{:#}", story.body))) }
            },
        }
        @for one in &story.receipts { (receipt(&one.body)) }
        @if let Some(text) = story.attachments.get("diff") { section { h2 { "Diff" } (diff(text)) } }
        @for (name, text) in texts { section { h2 { (line(name)) } pre { (block(&text::without_colours(text))) } } }
        @if let Some(Asked { id, text, .. }) = prompt {
            section { h2 { a href={ "/entries/" (id) } { "What the user had asked" } } p.card.said { (block(text)) } }
        }
        @if !story.related.is_empty() {
            section {
                h2 { "Also on the record" }
                ul.card.rows {
                    @for other in &story.related {
                        li.spread {
                            (badge("quiet", &other.kind))
                            a.grow href={ "/entries/" (other.id) } { (line(&other.summary)) }
                            span.meta { (time(other.time)) }
                        }
                    }
                }
            }
        }
    };
    let changed = story.receipts.iter().find(|receipt| receipt.body.changed > 0);
    let tools = html! {
        @if *undone { (badge("quiet", "undone")) } @else if let Some(receipt) = changed { (undo_in(&placed(receipt.body.reported_by.as_deref(), "/"), "action", receipt.body.action)) }
        @if let Some(receipt) = changed.filter(|it| it.body.changed > 1 && it.body.reported_by.is_none()) {
            a.button href=(href("/changes", [("action", receipt.body.action.to_string())])) { "Choose files" }
        }
    };
    let title = match (&story.judgment, story.receipts.first()) {
        (Some(_), _) => "Action".into(),
        (None, Some(receipt)) => receipt.body.summary.clone(),
        (None, None) => entry.kind.replace('-', " "),
    };
    let lead = html! { "Entry " (entry.seq) ", " code { (entry.id.short()) } ", sealed " (time(entry.time)) "." };
    Page {
        lead,
        tools,
        section: Some("/timeline"),
        live: running.then_some("ledger"),
        ..Page::new(capital(&title), body)
    }
}

fn proposal(story: &Story, Filed { id, body: judgment, .. }: &Filed<Judgment>) -> Markup {
    let (case, sealed) = (&judgment.case, story.attachments.get("action"));
    let exact = sealed.and_then(|text| serde_json::from_str(text).ok());
    html! {
        article.card {
            div.spread {
                div.meta.grow {
                    span { (agent(&case.agent)) } span { "in " code { (line(&case.folder())) } }
                    @if case.reported_by.is_some() { span { "facts as its client reported them" } }
                    span { a href=(href("/timeline", [("session", &case.session)])) { "Its session" } }
                }
                (verdict(judgment.verdict))
            }
            p.purpose { span.meta { "Stated purpose" } " " (line(&judgment.purpose)) }
            @match &exact { Some(exact) => (action(exact)), None => pre.exact { (block(&judgment.summary)) }, }
            @if !judgment.reasons.is_empty() { (reasons(&judgment.reasons)) }
            @for ground in &case.grounds { p.meta { span { "It rests on " (claim(&ground.id)) ", then " (ground.standing) "." } } }
            @if !case.effects.is_empty() {
                details {
                    summary { (count(case.effects.len(), "effect")) " that the gate judged" }
                    ul.plain.mono { @for seen in case.effects.iter().take(EFFECTS) { li { (line(&seen.effect.to_string())) } } }
                }
            }
            @if judgment.verdict == Verdict::Hold && judgment.expires.is_some() {
                p { a.button href={ "/holds/" (id) } { "Open the hold" } }
            }
        }
    }
}

fn receipt(receipt: &Receipt) -> Markup {
    html! {
        section {
            h2 { "What it did" }
            div.card {
                div.meta {
                    span.failed[receipt.ending.status().is_some_and(|status| status != 0)] { (receipt.ending) }
                    span { (render::authority(receipt.authority)) }
                    span { "enforced: " (render::enforced(&receipt.enforced)) }
                }
                @if receipt.changed == 0 { p { "It changed nothing." } } @else { (changes(&receipt.changes, receipt.changed)) }
                @if let Some(rollback) = &receipt.rollback {
                    p { "Step " (rollback.step + 1) " failed, so " (count(rollback.changed, "change")) " of the steps before it went back." }
                    (changes(&rollback.changes, rollback.changed))
                    @if let Some(fault) = &rollback.fault { p.notice.bad { "The rollback failed too: " (line(fault)) } }
                }
                @for warning in render::warnings(receipt) { p.notice.warn.sentence { (line(warning.trim())) } }
            }
        }
    }
}
