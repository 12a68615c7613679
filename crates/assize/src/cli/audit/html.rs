//! A report as one page, with no script and nothing loaded from elsewhere.

use std::io::Write;

use assize_audit::audit_report::{
    ActionText, AuditReport, Concern, Flag, ReportedAct, ReportedAction, ReportedDecision,
    ReportedOperator,
};
use assize_kernel::Line;
use assize_record::text::{self, line};
use assize_record::{Ground, Hash, Reason};
use maud::{Markup, PreEscaped, html};

use super::{Form, span, utc};
use crate::console::Result;
use crate::render;

pub const FORM: Form = Form {
    opening: "<!doctype html>\n<html lang=\"en\">\n",
    words,
    before: "<pre id=\"evidence\" hidden>",
    quote: "",
    comma: "",
    after: "</pre></body></html>",
};

/// Each concern, its title and what it means, the gravest first.
const CONCERNS: [(Concern, &str, &str); 8] = [
    (
        Concern::WitnessRefused,
        "Refusals by a witness",
        "A witness would not cosign. The log may have been rolled back or forked.",
    ),
    (
        Concern::HostConfirmed,
        "Host confirmations",
        "A held action was put to the prompt of an agent's host. A yes there is no signature, and \
         does not show who gave it.",
    ),
    (
        Concern::NoReceipt,
        "Changes with no receipt",
        "Something changed, or may have, and no receipt accounts for it. A person's own edits show \
         here too.",
    ),
    (
        Concern::NotBlind,
        "Acts that were not blind",
        "The caller wrote the act, so it may have seen the evidence before it set the standards.",
    ),
    (
        Concern::Erasure,
        "Erasures",
        "An operator had text removed. The entries that sealed it remain.",
    ),
    (
        Concern::Withheld,
        "Sessions that opted out",
        "The ledger holds only hashes of what they did, so nothing else here can tell of it.",
    ),
    (
        Concern::ClientReported,
        "Clients that reported facts",
        "A remote client said what was at stake and what changed. The kernel did not see that itself.",
    ),
    (Concern::Notice, "Notices", "The kernel warned the operator."),
];

fn words(report: &AuditReport, out: &mut dyn Write) -> Result {
    let head = html! {
        meta charset="utf-8";
        meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
        meta name="viewport" content="width=device-width, initial-scale=1";
        title { "Audit report: " (span(&report.heading.window)) }
        style { (PreEscaped(include_str!("report.css").replace('\r', ""))) }
    };
    writeln!(out, "<head>{}</head>\n<body>\n{}", head.0, heading(report).0)?;
    writeln!(out, "<h2 id=\"flags\">Flags</h2>\n{}", tally(report).0)?;
    for (place, (concern, title, meaning)) in CONCERNS.into_iter().enumerate() {
        let mut flags = report.flags.iter().filter(|flag| flag.concern == concern).peekable();
        if flags.peek().is_some() {
            let about = html! { h3 id={ "flags-" (place) } { (title) } p.quiet { (meaning) } };
            writeln!(out, "{}", about.0)?;
            table(out, &["Entry", "Time", "What happened"], flags.map(|it| Ok(flag(it))))?;
        }
    }
    writeln!(out, "<h2 id=\"operators\">Who could sign</h2>")?;
    let columns = ["Entry", "Enrolled", "Operator", "Enrolled by", "Key", "Removed"];
    table(out, &columns, report.operators.iter().map(|it| Ok(operator(it))))?;
    cards(out, "decisions", "What people decided", report.decisions(), decision)?;
    cards(out, "actions", "What was proposed and done", report.actions(), action)?;
    cards(out, "acts", "What was concluded, and from what", report.acts(), act)?;
    writeln!(out, "<h2 id=\"log\">Every entry of the window</h2>")?;
    let columns = ["Entry", "Time", "Id", "Kind", "Summary"];
    table(out, &columns, report.log().map(|entry| entry.map(|it| row(&it))))?;
    Ok(writeln!(out, "{}", proof(report).0)?)
}

fn table(
    out: &mut dyn Write,
    columns: &[&str],
    rows: impl Iterator<Item = assize_record::error::Result<Markup>>,
) -> Result {
    let mut rows = rows.peekable();
    if rows.peek().is_none() {
        return none(out);
    }
    let head = html! { thead { tr { @for name in columns { th { (name) } } } } };
    writeln!(out, "<table>{}", head.0)?;
    for row in rows {
        writeln!(out, "<tr>{}</tr>", row?.0)?;
    }
    Ok(writeln!(out, "</table>")?)
}

fn cards<T>(
    out: &mut dyn Write,
    id: &str,
    title: &str,
    mut items: impl ExactSizeIterator<Item = assize_record::error::Result<T>>,
    card: fn(&T) -> Markup,
) -> Result {
    writeln!(out, "{}", html! { h2 id=(id) { (title) } }.0)?;
    if items.len() == 0 {
        return none(out);
    }
    items.try_for_each(|item| Ok(writeln!(out, "{}", card(&item?).0)?))
}

fn none(out: &mut dyn Write) -> Result {
    Ok(writeln!(out, "<p class=\"quiet\">None.</p>")?)
}

fn heading(report: &AuditReport) -> Markup {
    let heading = &report.heading;
    html! {
        h1 { "Audit report" }
        p.lead { (span(&heading.window)) "." }
        dl {
            dt { "Ledger" } dd { code { (line(&heading.key)) } }
            dt { "Log" }
            dd {
                (heading.size) " entries when this was written."
                @if heading.window.entries.end == heading.size {
                    " None of them comes after the window, so a later report may have more in it."
                }
            }
            dt { "Witnesses" }
            dd {
                @for (name, size) in &heading.cosigned {
                    div { (line(name)) " is named as cosigning the first " (size) " entries." }
                }
                @if heading.cosigned.is_empty() { "None. The report rests on the ledger's key alone." }
            }
        }
        nav {
            a href="#flags" { (render::count(report.flags.len(), "flag")) }
            a href="#operators" { (render::count(report.operators.len(), "operator")) }
            a href="#decisions" { (render::count(report.decisions().len(), "decision")) }
            a href="#actions" { (render::count(report.actions().len(), "action")) }
            a href="#acts" { (render::count(report.acts().len(), "act")) }
            a href="#log" { "every entry" }
            a href="#proof" { "how to check this" }
        }
    }
}

fn tally(report: &AuditReport) -> Markup {
    html! {
        ul.tally {
            @for (place, (concern, title, _)) in CONCERNS.iter().enumerate() {
                @let count = report.flags.iter().filter(|flag| flag.concern == *concern).count();
                li.raised[count > 0] {
                    b { (count) } " "
                    @if count > 0 { a href={ "#flags-" (place) } { (title) } } @else { (title) }
                }
            }
        }
    }
}

fn proof(report: &AuditReport) -> Markup {
    let heading = &report.heading;
    html! {
        h2 id="proof" { "How to check this" }
        p {
            "Get the ledger's key from someone you trust, not from this page. Then, with no network:"
        }
        pre { "assize verify THIS_FILE --key KEY [--witness KEY] [--checkpoint FILE]" }
        p {
            "This file carries " (heading.entries) " signed entries, with "
            (render::count(heading.signatures, "operator signature")) ". That command proves each "
            "against the checkpoint below, proves that none was left out between the two that bound "
            "the window, and fails if one word here was changed. Times are in UTC, by the clock of "
            "the ledger's own machine. A printout proves nothing."
        }
        pre { (text::block(&heading.checkpoint)) }
    }
}

fn flag(Flag { seq, time, about, text, .. }: &Flag) -> Markup {
    html! {
        td.number { (seq) }
        td.time { (utc(*time)) }
        td { (line(text)) @if let Some(id) = about { " " (link(*id)) } }
    }
}

fn operator(operator: &ReportedOperator) -> Markup {
    let ReportedOperator { name, fingerprint, recoveries, enrolled_by, time, seq, removed } =
        operator;
    html! {
        td.number { (seq) }
        td.time { (utc(*time)) }
        td { b { (line(name)) } }
        td { @if name == enrolled_by { "themselves, as the first" } @else { (line(enrolled_by)) } }
        td {
            code { (fingerprint) }
            @for (entry, key) in recoveries { br; "since " (link(entry.id)) ": " code { (key) } }
        }
        td { @if let Some(removal) = removed { (utc(removal.time)) " " (link(removal.id)) } }
    }
}

fn row(entry: &Line) -> Markup {
    html! {
        td.number { (entry.seq) }
        td.time { (utc(entry.time)) }
        td.time { code { (entry.id.short()) } }
        td.time { (badge(entry)) }
        td { (line(&entry.summary)) }
    }
}

fn decision(decided: &ReportedDecision) -> Markup {
    let body = html! {
        dt { "Signed by" }
        dd {
            @if let Some(operator) = &decided.operator {
                b { (line(operator)) }
                @if decided.passkey { " with a passkey" }
                @for sponsor in &decided.enrolled_by { ", enrolled by " (line(sponsor)) }
                ", the first operator"
            } @else {
                "Nobody. It only tightens, so it needs no signature."
            }
        }
        @if let Some(about) = &decided.about {
            dt { "About" } dd { (line(&about.summary)) " " (link(about.id)) }
        }
        @if let Some(action) = &decided.action { dt { "The action" } dd { (wording(action)) } }
        @if !decided.shown.is_empty() { dt { "They were shown" } dd { (reasons(&decided.shown)) } }
        @if !decided.terms.is_empty() {
            dt { "They signed" }
            dd.terms {
                @for (name, value) in &decided.terms {
                    div {
                        (line(name)) ": "
                        @match value.as_str() {
                            Some(words) if words.contains('\n') => { pre { (text::block(words)) } }
                            Some(words) => { code { (line(words)) } }
                            None => { code { (line(&value.to_string())) } }
                        }
                    }
                }
            }
        }
    };
    card(&decided.line, decided.within, body)
}

fn action(proposed: &ReportedAction) -> Markup {
    let body = html! {
        dt { "Proposed by" }
        dd {
            b { (line(&proposed.agent)) } " in " code { (line(&proposed.cwd)) }
            ", session " code { (line(&proposed.session)) }
        }
        @if let Some(purpose) = &proposed.purpose { dt { "Stated purpose" } dd { (line(purpose)) } }
        @if let Some(action) = &proposed.action { dt { "The action" } dd { (wording(action)) } }
        @if !proposed.reasons.is_empty() { dt { "Reasons" } dd { (reasons(&proposed.reasons)) } }
        @for approval in &proposed.approvals {
            dt { "Let through" } dd { (line(&approval.summary)) " " (link(approval.id)) }
        }
        @for reasoned in &proposed.acts {
            dt { "Because of" }
            dd {
                (line(&reasoned.line.summary)) " " (link(reasoned.line.id))
                @for ground in proposed.grounds.iter().filter(|it| it.act() == Some(reasoned.line.id)) {
                    div.quiet { (line(&Ground::short(&ground.id))) " was then " (ground.standing.to_string()) "." }
                }
                (findings(reasoned))
            }
        }
        @for receipt in &proposed.receipts {
            dt { "Entry " (receipt.seq) } dd { (lines(&render::receipt(&receipt.body))) }
        }
    };
    card(&proposed.line, proposed.within, body)
}

fn act(act: &ReportedAct) -> Markup {
    let body = html! {
        dt { "Written by" }
        dd {
            @if let Some(model) = &act.model {
                (line(model)) " for " b { (line(&act.agent)) } ", and framed blind"
            } @else {
                b { (line(&act.agent)) } ", the caller, so it is not provably blind"
            }
        }
        @if let Some(attested) = &act.attested {
            dt { "Attested by" } dd { (line(&attested.operator)) " " (link(attested.entry)) }
        }
        @for claim in &act.cites {
            dt { "Cites" }
            dd { a href={ "#" (line(claim.split('#').next().unwrap_or_default())) } { code { (line(&Ground::short(claim))) } } }
        }
        dt { "Findings" } dd { (findings(act)) }
    };
    card(&act.line, act.within, body)
}

fn findings(act: &ReportedAct) -> Markup {
    html! {
        @for finding in &act.findings {
            div.finding {
                (line(&finding.id)) ". " (line(&finding.prompt))
                @if let Some(quote) = &finding.quote { blockquote { (text::block(quote)) } }
                div.quiet {
                    @if let Some(source) = &finding.source { "From " (line(source)) ". " }
                    "The standard, " code { (line(&finding.standard)) } ", "
                    @match finding.holds {
                        Some(true) => { "holds." }
                        Some(false) => { "does not hold." }
                        None => { "is unsettled." }
                    }
                }
            }
        }
        div { "Answer: " (line(&act.outcome.answer)) " (confidence " (act.outcome.confidence.to_string()) ")" }
    }
}

fn card(entry: &Line, within: bool, body: Markup) -> Markup {
    html! {
        article id=(entry.id.to_string()) {
            h3 { (badge(entry)) " " (line(&entry.summary)) }
            p.quiet {
                "Entry " (entry.seq) " · " (utc(entry.time)) " · " code { (entry.id.short()) }
                @if !within { " · outside the window" }
            }
            dl { (body) }
        }
    }
}

fn badge(entry: &Line) -> Markup {
    match entry.verdict.map(|verdict| verdict.to_string()) {
        Some(verdict) => html! { span class={ "badge " (verdict.to_lowercase()) } { (verdict) } },
        None => html! { span.badge { (line(&entry.kind)) } },
    }
}

fn link(id: Hash) -> Markup {
    html! { a href={ "#" (id.to_string()) } { code { (id.short()) } } }
}

fn wording(wording: &ActionText) -> Markup {
    match wording {
        ActionText::Exact(action) => lines(&render::action(action)),
        ActionText::ErasedBy(seq) => html! { "Its text was erased by entry " (seq) "." },
    }
}

fn reasons(reasons: &[Reason]) -> Markup {
    html! {
        @for Reason { floor, fact, lost, .. } in reasons {
            div { span.quiet { (floor.to_string()) ": " } (line(fact)) }
            @if !lost.is_empty() { ul { @for thing in lost { li { "would lose " (line(thing)) } } } }
        }
    }
}

/// Lines as the command line shows them, without the indent that all of them have.
fn lines(lines: &[String]) -> Markup {
    let indent = if lines.iter().all(|one| one.starts_with("  ")) { "  " } else { "" };
    html! { pre { @for one in lines { (line(one.strip_prefix(indent).unwrap_or(one))) "\n" } } }
}
