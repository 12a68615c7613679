//! One hold: all that it asks for and would lose, and the answers to it.

use assize_audit::timeline::duration;
use assize_kernel::{Hold, HoldState, check_seen, is_distant};
use assize_record::Hash;
use assize_record::memory::Tier;
use assize_runner::{Cancel, Runner, Streams};
use maud::{Markup, html};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::inbox::Note;
use super::{act, memory};
use crate::approval::{Assented, HoldSubject, HoldView, Next, Pending, Signatures, Terms};
use crate::portal::error::{ApiError, Result};
use crate::portal::html::*;
use crate::portal::jobs::{self, Outcome, Started, Task};
use crate::portal::route::{ApiCall, Nothing, Reply, Route, Signing};
use assize_reason::encoder::LazyEncoder;

const LIFETIMES: [(&str, &str); 3] = [("1h", "1 hour"), ("12h", "12 hours"), ("7d", "7 days")];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Approving {
    /// The hold's `seen`. If what is at stake has changed since, nothing is signed.
    seen: Hash,
    /// Run the action now, on this server.
    #[serde(default)]
    run: bool,
    /// Grant it for this long, such as `12h` or `7d`, and not just once.
    #[serde(rename = "for")]
    lifetime: Option<String>,
}

#[derive(Default, Serialize, JsonSchema)]
struct Approved {
    /// The act that was committed.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Hash>,
    #[serde(flatten)]
    forgotten: Option<memory::Forgotten>,
    #[serde(flatten)]
    started: Option<Started>,
}

pub fn routes() -> Vec<Route> {
    let load = |runner: &mut Runner, call: &ApiCall, _: &Nothing| {
        runner.close_if_moot(&call.id)?;
        Ok(HoldView::open(runner, &call.id, &encoder(runner))?)
    };
    let summary = "Approve an action, attest an act, or grant a request about a memory";
    vec![
        Route::view("/holds/{id}", "A hold, and what it would lose now", load, page),
        Route::signed("/holds/{id}/approve", summary, approve),
        Route::command("/holds/{id}/deny", "Deny a hold", |runner, call, Note { note }| {
            runner.kernel_mut().deny(&call.id, &note)?;
            Ok(Reply::new("Denied. The agent is told when it tries again.").page("/"))
        }),
        Route::command(
            "/holds/{id}/dismiss",
            "Close a hold with no answer",
            |runner, call, Nothing {}| {
                runner.kernel_mut().close_hold(&call.id, false)?;
                Ok(Reply::new("Dismissed. A later try is judged anew.").page("/"))
            },
        ),
    ]
}

fn approve(by: Signing<'_>, input: Approving) -> Result<Reply<Approved>> {
    let Signing { runner, call, signer } = by;
    let (Approving { seen, run, lifetime }, encoder) = (input, encoder(runner));
    let lifetime = lifetime.as_deref().map(duration).transpose().map_err(ApiError::input)?;
    let terms = Terms { run, lifetime };
    let pending = Pending::open(runner, &call.id, terms, &encoder)?;
    check_seen(seen, pending.digest()?)?;
    let reply = match pending.sign(runner, signer, terms)? {
        Assented::Action(Signatures::Grants(_), Next::Passes) => Reply::new("Granted."),
        Assented::Action(_, Next::Passes) => Reply::new("Approved. The same action passes once."),
        Assented::Action(_, Next::StillWaits) => {
            Reply::new("Signed. It still waits for another operator.")
        }
        Assented::Promoted(_, tier) => Reply::new(format!("Promoted to {tier}.")),
        Assented::Forgotten(quotes) => {
            let reply = memory::forgotten(quotes).page("/");
            return Ok(reply.map(|it| Approved { forgotten: Some(it), ..Approved::default() }));
        }
        Assented::Attested(act) => {
            let id = act.id;
            let reply = Reply::new("Attested, and committed with your name on it.");
            let attested = Approved { id: Some(id), ..Approved::default() };
            return Ok(reply.page(format!("/entries/{id}")).with(attested));
        }
        Assented::Action(_, Next::Run(caller, action)) => {
            let subject = runner.kernel().show(&call.id)?.line.summary;
            let run = move |runner: &mut Runner, _: &_, cancel: &Cancel| {
                let streams = Streams { echo: false, stdin: false };
                Ok(Outcome::Ran(runner.run(&caller, (*action).into(), streams, cancel)?.0))
            };
            let reply = jobs::start(call, "Approved.", (Task::Run, &subject), run);
            return Ok(reply.map(|it| Approved { started: Some(it), ..Approved::default() }));
        }
    };
    Ok(reply.page("/").with(Approved::default()))
}

/// The encoder, with nobody to tell of its progress.
fn encoder(runner: &Runner) -> LazyEncoder {
    LazyEncoder::of(runner.machine(), std::rc::Rc::new(drop))
}

pub fn state(state: HoldState) -> Markup {
    match state {
        HoldState::Waiting => badge("warn", "waiting"),
        HoldState::Approved => badge("good", "approved, not yet run"),
        HoldState::Denied => badge("bad", "denied"),
        HoldState::Fallen => badge("quiet", "its ground fell"),
        HoldState::Revoked => badge("quiet", "its agent is revoked"),
        HoldState::Moot => badge("quiet", "nothing at stake"),
    }
}

/// A hold as the inbox lists it.
pub fn card(view: &HoldView) -> Markup {
    let Some(hold) = &view.hold else { return Markup::default() };
    let whole = format!("/holds/{}", hold.id);
    html! {
        article.card.hold id={ "hold-" (hold.id.short()) } data-whole=(whole) {
            div.spread { (byline(hold)) a href=(whole) { "Details" } }
            (asked(hold, view.matter.as_ref()))
            div.answers {
                @if view.seen.is_none() { a.button.primary href=(whole) { "Read it" } }
                (answers(view))
            }
        }
    }
}

fn page(view: &HoldView, _: &Nothing) -> Page {
    let title = match view.matter {
        Some(HoldSubject::Action { .. }) => "An action is held",
        Some(HoldSubject::Act { .. }) => "An act needs a person",
        Some(HoldSubject::Memory { .. }) => "A request about a memory",
        None => "Nothing to approve",
    };
    let body = html! {
        @if let Some(obstacle) = &view.obstacle { p.notice.warn.sentence role="status" { (prose(obstacle)) } }
        @if let Some(hold) = &view.hold {
            article.card.hold data-whole={ "/holds/" (hold.id) } {
                div.spread { (byline(hold)) (state(hold.state)) }
                (asked(hold, view.matter.as_ref()))
                @match &view.matter {
                    Some(HoldSubject::Action { diff: lost, .. }) if !lost.is_empty() => { h3 { "What is there now, and in no commit" } (diff(lost)) }
                    Some(HoldSubject::Act { reasoning, signals, .. }) => (act::reasoning(reasoning, signals, None)),
                    _ => {}
                }
                div.answers { (answers(view)) }
            }
            (grant(view))
        }
    };
    let tools = html! { a.button href={ "/entries/" (view.id) } { "See its record" } };
    Page { tools, section: Some("/"), ..Page::new(title, body) }
}

fn byline(hold: &Hold) -> Markup {
    html! {
        div.meta.grow {
            span { (agent(&hold.agent)) }
            @if !hold.cwd.is_empty() { span data-shown { "in " code.exact { (line(&hold.cwd)) } } }
            @if is_distant(hold.cwd.as_ref()) { span { "facts as its client reported them" } }
            (time(hold.time))
        }
    }
}

fn asked(hold: &Hold, matter: Option<&HoldSubject>) -> Markup {
    html! {
        @if !hold.purpose.is_empty() { p.purpose { span.meta { "Stated purpose" } " " (line(&hold.purpose)) } }
        @match matter {
            Some(HoldSubject::Action { action: exact, grounds, redefinitions, .. }) => {
                (action(exact))
                (reasons(&hold.reasons))
                @for change in redefinitions {
                    div.step data-shown { h3 { "How the tool " (line(&change.tool)) " has changed" } (diff(&change.diff)) }
                }
                @if hold.reasons.is_empty() { p { "Nothing is at stake any more." } }
                @for ground in grounds { p.meta { span { "It rests on " (claim(&ground.id)) " " (standing(ground.standing, ground.undermined)) } } }
            }
            Some(HoldSubject::Act { branch, reasoning, .. }) => div data-shown {
                h3 { (line(&reasoning.framing.logic.question)) }
                p { "It is held because " (branch.describe()) ". If you attest it, your name is sealed on it." }
            },
            Some(HoldSubject::Memory { promote_to, memory: kept }) => div data-shown {
                h3 { @match promote_to { Some(tier) => { "Promote this memory to " (tier) ", " (memory::reach(*tier)) } None => "Forget this memory, for good", } }
                p.said { (block(&kept.now.content)) }
                (memory::provenance(&kept.now))
                @if *promote_to == Some(Tier::L6) { p.meta { "Canon is served in every project, and never goes stale." } }
            },
            None if !hold.reasons.is_empty() => { p.mono { (line(&hold.summary)) } (reasons(&hold.reasons)) }
            None => h3.sentence { (line(&hold.summary)) },
        }
        @if !hold.approved_by.is_empty() { p.meta { "Approved so far by " (hold.approved_by.join(" and ")) "." } }
    }
}

fn answers(view: &HoldView) -> Markup {
    let (label, title) = match view.matter {
        Some(HoldSubject::Act { .. }) => ("Attest", "Attest this act"),
        Some(HoldSubject::Memory { .. }) => ("Approve", "Approve this request"),
        _ => ("Approve", "Approve this action, once"),
    };
    let runs = matches!(view.matter, Some(HoldSubject::Action { runnable: true, .. }));
    html! {
        @if let Some(seen) = view.seen {
            form.buttons method="post" action={ "/api/holds/" (view.id) "/approve" } data-sign=(title) {
                (hidden("seen", seen))
                button.primary { (label) }
                @if runs { button name="run" value="true" data-json data-sign="Approve this action, and run it now" { "Approve and run" } }
            }
        }
        @if view.state() != Some(HoldState::Denied) {
            form.joined method="post" action={ "/api/holds/" (view.id) "/deny" } {
                input name="note" placeholder="A note for the agent" aria-label="A note for the agent" autocomplete="off";
                button.danger { "Deny" }
            }
        }
        form method="post" action={ "/api/holds/" (view.id) "/dismiss" } { button title="Drop it. A later try is judged anew" { "Dismiss" } }
    }
}

fn grant(view: &HoldView) -> Markup {
    let (Some(HoldSubject::Action { grantable, .. }), Some(seen)) = (&view.matter, view.seen)
    else {
        return Markup::default();
    };
    html! {
        @if !grantable.is_empty() {
            article.card data-whole={ "/holds/" (view.id) } {
                h3 { "Or allow it for a while" }
                ul.plain data-shown {
                    @for (_, lifted) in grantable {
                        li { "In this workspace, this lifts " code.exact { (line(lifted)) } "." }
                    }
                }
                form.joined method="post" action={ "/api/holds/" (view.id) "/approve" } data-sign="Sign a grant for each of these" {
                    (hidden("seen", seen))
                    select name="for" aria-label="For how long" { @for (value, label) in LIFETIMES { option value=(value) { "For " (label) } } }
                    button { "Grant" }
                }
            }
        }
    }
}
