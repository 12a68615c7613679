//! The constitution, what a draft would have changed, and adopting one.

use assize_audit::replay::{self, Audit, AuditInput};
use assize_kernel::check_seen;
use assize_record::error::Error;
use assize_record::{Floor, Hash, Verdict};
use assize_runner::Runner;
use maud::{Markup, html};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::verify;
use crate::portal::error::Result;
use crate::portal::html::*;
use crate::portal::jobs::{self, Outcome, Started, Task};
use crate::portal::route::{ApiCall, Nothing, Reply, Route, Signing};

/// Words for the blanks in a rule's sentence.
const BLANKS: [(&str, &str); 4] = [
    ("{by}", "`PROGRAM`"),
    ("{target}", "`TARGET`"),
    ("{cause}", "`CAUSE`"),
    ("{grounds}", "`CLAIM`"),
];

#[derive(Serialize, JsonSchema)]
struct InForce {
    /// The hash by which verdicts name it.
    hash: Hash,
    /// Its TOML.
    text: String,
    rules: Vec<Rule>,
}

#[derive(Serialize, JsonSchema)]
struct Rule {
    id: String,
    floor: Floor,
    verdict: Verdict,
    /// How many operators must sign.
    approvals: usize,
    /// Its sentence.
    fact: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Draft {
    /// A whole constitution, or a project's policy, in TOML.
    text: String,
    /// The `hash` of the constitution from which it was made. If another is in force, it is refused.
    seen: Option<Hash>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Adopting {
    /// A whole constitution, in TOML.
    text: String,
    /// The `hash` of the one that it replaces. If another is in force, nothing is signed.
    seen: Hash,
}

/// A draft, tried on the record.
#[derive(Clone, Serialize)]
pub struct Trial {
    #[serde(flatten)]
    audit: Audit,
    text: String,
    /// From the constitution in force. None for a project's policy, which is not adopted.
    amendment: Option<String>,
    /// What the person must know before they adopt it.
    cautions: Vec<String>,
    seen: Hash,
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::view("/constitution", "The constitution in force", load, page),
        Route::command("/constitution/try", "Judge all past proposals under a draft", try_draft),
        Route::signed("/constitution", "Adopt a constitution", adopt),
    ]
}

fn load(runner: &mut Runner, _: &ApiCall, _: &Nothing) -> Result<InForce> {
    let constitution = runner.kernel().base_constitution()?;
    let rules = constitution.rules().iter().map(|rule| Rule {
        id: rule.id.clone(),
        floor: rule.floor,
        verdict: rule.verdict,
        approvals: rule.approvals,
        fact: rule.fact.clone(),
    });
    let text = constitution.charter().base.clone();
    Ok(InForce { hash: constitution.hash(), text, rules: rules.collect() })
}

fn try_draft(
    runner: &mut Runner,
    call: &ApiCall,
    Draft { text, seen: from }: Draft,
) -> Result<Reply<Started>> {
    jobs::check_room(call)?;
    let (draft, in_force) =
        (runner.kernel().draft_of(&text)?, runner.kernel().base_constitution()?);
    let (seen, cautions) = (in_force.hash(), draft.cautions(&in_force));
    if from.is_some_and(|from| from != seen) {
        let fault = "another constitution was adopted since this draft was begun, and it would revert that; copy your changes, and start again";
        return Err(Error::Refused(fault.into()).into());
    }
    let whole = draft.charter().project.is_none();
    let amendment = whole.then(|| runner.kernel().amendment(Some(&draft))).transpose()?;
    let reply = "The draft fits its examples.";
    Ok(jobs::start(call, reply, (Task::Trial, "a draft"), move |runner, encoder, _| {
        let audit = AuditInput::Store(runner.kernel())
            .replay(Some(replay::Trial { draft: &draft, in_force: &in_force }), encoder)?;
        Ok(Outcome::Tried(Trial { audit, text, amendment, cautions, seen }))
    }))
}

fn adopt(by: Signing<'_>, Adopting { text, seen }: Adopting) -> Result<Reply> {
    let Signing { runner, signer, .. } = by;
    let draft = runner.kernel().draft_of(&text)?;
    check_seen(seen, runner.kernel().base_constitution()?.hash())?;
    runner.kernel_mut().adopt(signer, Some(&draft))?;
    Ok(Reply::new("Adopted. It applies from the next proposal on.").page("/constitution"))
}

fn page(InForce { hash, text, rules }: &InForce, _: &Nothing) -> Page {
    let kinds = [
        (Verdict::Void, "Never"),
        (Verdict::Hold, "Waits for a person"),
        (Verdict::Sabar, "Sent back to the agent"),
    ];
    let body = html! {
        details.card {
            summary { strong.grow { "Try a draft on past verdicts" } }
            form.stack method="post" action="/api/constitution/try" data-keep {
                (hidden("seen", hash))
                label { "The draft" textarea.mono name="text" rows="20" spellcheck="false" required { "\n" (text) } }
                div.spread { span.meta.grow { "Nothing changes until you sign it." } button type="button" data-forgets { "Start again" } button.primary { "Show its effect" } }
            }
        }
        @for (given, heading) in kinds {
            section {
                h2 { (heading) " " (verdict(given)) }
                ul.card.rows {
                    @for rule in rules.iter().filter(|rule| rule.verdict == given) {
                        li {
                            div.sentence { (prose(&BLANKS.iter().fold(rule.fact.clone(), |fact, (blank, words)| fact.replace(blank, words)))) }
                            div.meta {
                                span.mono { (line(&rule.id)) } span { (rule.floor) }
                                @if rule.approvals > 1 { span { "takes " (rule.approvals) " operators" } }
                            }
                        }
                    }
                }
            }
        }
    };
    let lead = html! { (count(rules.len(), "rule")) " are in force, as " code { (hash.short()) } ". What none forbids goes ahead. A project can add its own." };
    Page { lead, ..Page::new("Constitution", body) }
}

pub fn result(Trial { audit, text, amendment, cautions, seen }: &Trial) -> Markup {
    html! {
        p.notice.info { "The draft would change " strong { (audit.mismatches.len()) } " of " (count(audit.replayed, "past verdict")) ", beside the rules in force." }
        (verify::mismatches(audit))
        @match amendment {
            Some(amendment) => article {
                h2 { "What it changes" }
                @for caution in cautions { p.notice.bad data-shown { (prose(caution)) } }
                @if amendment.contains("\n@@") {
                    div data-shown { (diff(amendment)) }
                    form method="post" action="/api/constitution" data-sign="Adopt this constitution" {
                        (hidden("text", text)) (hidden("seen", seen))
                        button.primary { "Adopt it" }
                    }
                } @else { p { "Nothing: it is the constitution in force." } }
            },
            None => {
                @for caution in cautions { p.notice.bad { (prose(caution)) } }
                p { (prose("This is a project's policy. Save it in the project as `.assize/policy.toml`.")) }
            }
        }
    }
}
