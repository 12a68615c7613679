//! What agents remember, with promote and forget.

use assize_kernel::Life;
use assize_reason::erase::Quote;
use assize_reason::memory::{Recollection, StoredMemory, memories, promote_memory};
use assize_record::Hash;
use assize_record::memory::Tier;
use assize_runner::Runner;
use maud::{Markup, html};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::portal::error::Result;
use crate::portal::html::*;
use crate::portal::route::{ApiCall, Reply, Route, Signing};

#[derive(Serialize, JsonSchema)]
pub struct Forgotten {
    /// The entries that repeat the text, and stay.
    quotes: Vec<Quote>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Search {
    /// Words that all stand in the memory.
    text: Option<String>,
    /// The `next` of the page before.
    before: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Promoting {
    /// The memory's `revision`. If its text has changed since, nothing is signed.
    seen: Hash,
    /// One of its `can_rise_to`.
    #[schemars(with = "String", extend("enum" = ["L2", "L3", "L4", "L6"]))]
    tier: Tier,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Forgetting {
    /// The memory's `revision`. If its text has changed since, nothing is signed.
    seen: Hash,
}

pub fn routes() -> Vec<Route> {
    let load = |runner: &mut Runner, _: &ApiCall, search: &Search| {
        Ok(memories(runner.kernel(), search.text.as_deref().unwrap_or_default(), search.before)?)
    };
    vec![
        Route::view("/memories", "The memories that are stored", load, page),
        Route::signed("/memories/{id}/promote", "Promote a memory", promote),
        Route::signed("/memories/{id}/forget", "Erase a memory, for good", forget),
    ]
}

fn promote(Signing { runner, call, signer }: Signing<'_>, input: Promoting) -> Result<Reply> {
    promote_memory(runner.kernel_mut(), signer, &call.id, input.seen, input.tier)?;
    Ok(Reply::new(format!("Promoted to {}.", input.tier)))
}

fn forget(by: Signing<'_>, input: Forgetting) -> Result<Reply<Forgotten>> {
    let Signing { runner, call, signer } = by;
    Ok(forgotten(assize_reason::erase::forget(runner.kernel_mut(), signer, &call.id, input.seen)?))
}

pub fn forgotten(quotes: Vec<Quote>) -> Reply<Forgotten> {
    let quoting =
        Vec::from_iter(quotes.iter().take(5).map(|it| format!("{} {}", it.kind, it.id.short())));
    let message = match quotes.is_empty() {
        true => "Forgotten. Earlier exports and backups keep their copies.".into(),
        false => format!("Forgotten. Its words are still quoted in {}.", quoting.join(", ")),
    };
    Reply::new(message).with(Forgotten { quotes })
}

fn page(memories: &assize_kernel::Page<StoredMemory>, search: &Search) -> Page {
    let body = html! {
        form.filters.joined action="/memories" role="search" {
            input type="search" name="text" value=[&search.text] placeholder="Words in a memory" aria-label="Text";
            button { "Search" }
        }
        @for kept in &memories.items { (memory(kept)) }
        @match (memories.items.is_empty(), search.text.is_some() || memories.next.is_some()) {
            (true, true) => (empty("No match among these", html! { "Try other words." })),
            (true, false) => (empty("Nothing is remembered yet", prose("An agent keeps a memory with the `arif_memory` tool."))),
            _ => {}
        }
        (older(&href("/memories", search.text.as_ref().map(|text| ("text", text))), memories.next, "Further back"))
    };
    let lead =
        html! { "What agents are served later. Only you can vouch for a memory, or erase one." };
    Page { lead, ..Page::new("Memory", body) }
}

pub fn reach(tier: Tier) -> &'static str {
    match tier {
        Tier::L1 | Tier::L2 => "one session",
        Tier::L3 => "this project",
        Tier::L4 => "attested",
        Tier::L5 => "an act",
        Tier::L6 => "canon",
    }
}

/// Who says so, and on what.
pub fn provenance(
    Recollection { agent: by, provenance, truth_class, relies_on, attested_by, .. }: &Recollection,
) -> Markup {
    html! {
        p.meta {
            span { (capital(&word(truth_class))) " by " (agent(by)) ", from " (line(provenance)) }
            @for id in relies_on { span { "rests on " (claim(id)) } }
            @for name in attested_by { span { "attested by " (agent(name)) } }
        }
    }
}

fn memory(
    StoredMemory { now, revision, workspace: place, private, can_rise_to }: &StoredMemory,
) -> Markup {
    let path = format!("/api/memories/{}", now.memory_id);
    html! {
        article.card {
            div.meta {
                (badge(if now.tier > Tier::L3 { "good" } else { "quiet" }, &format!("{}, {}", now.tier, reach(now.tier))))
                @if now.state == Life::Stale { (badge("warn", "stale")) }
                @if !now.state.is_served() { (badge("quiet", &format!("{}, no longer served", word(&now.state)))) }
                @if let Some(ground) = now.standing { (standing(ground, now.undermined)) }
                span { (workspace(place)) }
                @if *private { span { "private" } }
                (time(now.time))
            }
            p.said data-shown { (block(&now.content)) }
            div data-shown { (provenance(now)) }
            div.answers {
                form.buttons method="post" action={ (path) "/promote" } data-sign="Promote this memory" {
                    (hidden("seen", revision))
                    @for tier in can_rise_to {
                        button name="tier" value=(tier) data-sign={ "Promote this memory to " (tier) ", " (reach(*tier)) } { "Promote to " (tier) ", " (reach(*tier)) }
                    }
                }
                form.buttons method="post" action={ (path) "/forget" } data-sign="Forget this memory, for good" {
                    (hidden("seen", revision))
                    button.danger { "Forget" }
                }
            }
        }
    }
}
