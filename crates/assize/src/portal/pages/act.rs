//! An act: its question, each sub-question with its evidence, the judgment, and how it stands.

use assize_kernel::{Filed, Story};
use assize_reason::graph::{Argument, Graph};
use assize_record::Standing;
use assize_record::act::{Act, Reasoning, Signal, SubQuestion};
use maud::{Markup, html};

use super::graph;
use crate::portal::html::*;

pub fn page(
    story: &Story,
    Filed { id, time: when, body: act, .. }: &Filed<Act>,
    around: &Graph,
) -> Page {
    let kept = act.reasoning.signals.iter().filter_map(|cited| {
        Some(cited.with_text(story.attachments.get(&cited.attachment())?.clone()))
    });
    let node = around.nodes.iter().find(|node| node.id == *id);
    let body = html! {
        @if let Some(attested) = &act.attested {
            p.notice.warn { "Attested by " strong { (attested.operator) } " on " (time(attested.time)) ", since " (attested.branch.describe()) "." }
        }
        @for fault in &act.faults { p.notice.warn { (line(fault)) } }
        @for tried in crate::render::history(act) { p.notice.info { (line(&tried)) } }
        (reasoning(&act.reasoning, &Vec::from_iter(kept), node))
        section { h2 { "Metrics" } (metrics(act)) }
        section { h2 { "Examinations" } (graph::examinations(around, &id.to_string())) }
    };
    let lead = html! {
        @if let Some(now) = story.standing { (standing(now, story.undermined)) " " }
        "An act of " (agent(&act.agent)) ", sealed " (time(*when)) "."
    };
    let tools = html! { a.button href=(href("/graph", [("claim", id.to_string())])) { "Show in the graph" } };
    let title = &act.reasoning.framing.logic.question;
    Page { lead, tools, section: Some("/graph"), ..Page::new(title, body) }
}

/// The intent, one sub-question at a time, and the judgment.
pub fn reasoning(reasoning: &Reasoning, signals: &[Signal], node: Option<&Argument>) -> Markup {
    let Reasoning { framing, completion, .. } = reasoning;
    let intent = &framing.intent;
    let declared = [
        ("subject", word(&intent.subject)),
        ("direction", word(&intent.direction)),
        ("autonomy", word(&intent.autonomy)),
        ("topic", word(&intent.target)),
        ("valuation", word(&intent.valuation)),
        ("proximity", word(&intent.proximity)),
    ];
    let carries = serde_json::json!(completion.carries);
    let carried = carries.as_object().into_iter().flatten().filter(|(_, does)| **does == true);
    html! {
        section {
            h2 { "Intent" }
            p { (line(&intent.statement)) }
            div.meta {
                @for (name, value) in declared { span { (name) ": " (value) } }
                @for (what, _) in carried { span.failed { "carries " (word(what)) } }
            }
        }
        section {
            h2 { "Sub-questions" }
            div.card.rows {
                @for (at, asked) in framing.logic.sub_questions.iter().enumerate() {
                    details name="sub-question" open[at == 0] {
                        summary {
                            span.number { (at + 1) }
                            span.grow { (line(&asked.prompt)) }
                            @let now = node.and_then(|node| node.claims.get(at)).map(|it| it.standing).unwrap_or_default();
                            (outcome(completion.finding(&asked.id).and_then(|finding| finding.holds), now))
                        }
                        (finding(asked, reasoning, signals))
                        @if let Some(it) = node.and_then(|node| node.claims.get(at)) {
                            p.meta { span { "Claim " (claim(&it.id)) " " (standing(it.standing, false)) } @if !it.examined { span { "not yet examined" } } @if let Some(why) = &it.stale { span { (line(why)) } } }
                        }
                    }
                }
            }
        }
        section {
            h2 { "Judgment" }
            div.card {
                div.spread { h3.grow { (line(&completion.outcome.answer)) } (outcome(completion.judgment.holds, node.map(|it| it.standing).unwrap_or_default())) }
                p.said { (block(&completion.judgment.conjunction_prose)) }
                div.meta {
                    span { "needs " (framing.logic.rollup.to_string().to_lowercase()) " of the standards" }
                    span { "confidence " (completion.outcome.confidence) }
                    @for id in &completion.relies_on { span { "relies on " (claim(id)) } }
                }
                // A held act is not in the graph yet, and its reader must see all that it says.
                @for it in completion.examinations.iter().filter(|_| node.is_none()) {
                    p { "It examines " (claim(&it.claim)) ", as " (word(&it.basis)) ": " (line(&it.argument)) " " (line(it.established.as_deref().unwrap_or_default())) }
                    @if let Some(doubt) = &it.residual_doubt { p.meta { "Still to be shown: " (line(&doubt.to_string())) } }
                }
            }
        }
    }
}

fn finding(asked: &SubQuestion, reasoning: &Reasoning, signals: &[Signal]) -> Markup {
    let finding = reasoning.completion.finding(&asked.id);
    let quotes = Vec::from_iter(reasoning.quoted(&asked.id));
    let is_other = |it: &&Signal| {
        it.sub_question == asked.id && quotes.iter().all(|(cited, _)| cited.id != it.id)
    };
    let others = Vec::from_iter(signals.iter().filter(is_other));
    html! {
        dl.facts {
            dt { "Standard" } dd { code { (line(&asked.standard.to_string())) } }
            @if let Some(probe) = &asked.probe { dt { "Probe" } dd { code { (line(probe)) } } }
            dt { "Observed" }
            dd { @match finding.and_then(|it| it.observed.as_ref()) { Some(value) => code { (line(&value.to_string())) }, None => "nothing that settles it", } }
        }
        @for (cited, quote) in &quotes {
            figure.source {
                @let passage = signals.iter().find(|it| it.id == cited.id);
                @let (before, marked, after) = passage.and_then(|it| around(&it.text, quote)).unwrap_or(("", quote, ""));
                blockquote.said { (block(before)) mark { (block(marked)) } (block(after)) }
                figcaption.meta {
                    span { (line(&cited.whence())) }
                    @if passage.is_none() { span { "the passage around it has been erased" } }
                }
            }
        }
        @if !others.is_empty() {
            details {
                summary { (count(others.len(), "other passage")) " retrieved" }
                @for other in others {
                    figure.source { blockquote.said { (block(&other.text)) } figcaption.meta { (line(&other.source)) } }
                }
            }
        }
    }
}

/// `text` cut around `quote`, which may differ from it in case, spaces and punctuation. As for the
/// gate, it neither starts nor ends inside a word or a number.
fn around<'a>(text: &'a str, quote: &str) -> Option<(&'a str, &'a str, &'a str)> {
    let (mut letters, mut places) = (String::new(), Vec::new());
    for (at, letter) in text.char_indices().filter(|(_, letter)| letter.is_alphanumeric()) {
        letters.extend(letter.to_lowercase());
        places.resize(letters.len(), (at, at + letter.len_utf8()));
    }
    let wanted = quote.chars().filter(|letter| letter.is_alphanumeric());
    let wanted = String::from_iter(wanted.flat_map(char::to_lowercase));
    let loosely = letters.match_indices(&wanted).filter_map(|(first, _)| {
        Some((places.get(first)?.0, places.get(first + wanted.len().checked_sub(1)?)?.1))
    });
    let exactly = text.match_indices(quote).map(|(start, _)| (start, start + quote.len()));
    let cut = |(start, end)| Some((text.get(..start)?, text.get(start..end)?, text.get(end..)?));
    // Given the two characters beyond an edge, and the one within it.
    let runs_on = |mut beyond: Box<dyn Iterator<Item = char> + '_>, within: Option<char>| match (
        within,
        beyond.next(),
    ) {
        (Some(own), Some('.' | ',')) => {
            own.is_ascii_digit() && beyond.next().is_some_and(|it| it.is_ascii_digit())
        }
        (Some(own), Some(next)) => own.is_ascii_alphanumeric() && next.is_ascii_alphanumeric(),
        _ => false,
    };
    exactly.chain(loosely).filter_map(cut).find(|(before, marked, after)| {
        !runs_on(Box::new(before.chars().rev()), marked.chars().next())
            && !runs_on(Box::new(after.chars()), marked.chars().next_back())
    })
}

/// A result, or the standing that has taken its place.
pub fn outcome(holds: Option<bool>, now: Standing) -> Markup {
    if now.has_fallen() { standing(now, false) } else { result(holds) }
}

pub fn result(holds: Option<bool>) -> Markup {
    match holds {
        Some(true) => badge("good", "holds"),
        Some(false) => badge("bad", "does not hold"),
        None => badge("quiet", "unsettled"),
    }
}

fn metrics(act: &Act) -> Markup {
    html! {
        div.card {
            div.meters {
                @for (name, share) in crate::render::metrics(act) {
                    label { span.spread { span.grow { (capital(name)) } strong { (share) } } meter value=(share) {} }
                }
            }
            div.meta {
                @match &act.model {
                    Some(model) => span { "written by " (line(model)) ", which framed it blind" },
                    None => span { "written by the caller, so the framing is not provably blind" },
                }
                span { (act.cost.milliseconds) " ms" }
                @if let Some((read, written)) = act.cost.input_tokens.zip(act.cost.output_tokens) { span { (read + written) " tokens" } }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_quote_is_found_however_it_is_spaced() {
        let text = "İt said: Served  0\nqueries, today.";
        let found = super::around(text, "served 0 queries");
        assert_eq!(found, Some(("İt said: ", "Served  0\nqueries", ", today.")));
        assert_eq!(super::around(text, "…"), None);
        let text = "Had 10 failing tests, 1.0 failing tests, now 0 failing tests.";
        assert_eq!(super::around(text, "0 failing tests").map(|it| it.2), Some("."));
    }
}
