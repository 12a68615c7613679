//! `recall` and `erase`, and an operator's answer to a request about a memory.

use assize_kernel::{Kernel, Line, Signer};
use assize_reason::erase::{Erasure, Quote, plan_erasure, plan_text_erasure};
use assize_reason::memory::{MemoryReview, RecallQuery, Recollection, recollect};
use assize_record::memory::Tier;
use assize_record::text;
use assize_runner::Runner;
use serde_json::json;

use super::args::Who;
use super::{enter, operators, progress};
use crate::console::{Console, Result};
use crate::render;

/// How much of each text is shown before it is erased.
const SHOWN_BYTES: usize = 2_000;
/// How many entries or copies are listed.
const SHOWN_LINES: usize = 30;

pub fn recall(console: &Console, query: &str, tier: Option<Tier>, limit: Option<usize>) -> Result {
    let (kernel, caller) = enter()?;
    let encoder = progress::encoder(kernel.machine());
    let recalled = recollect(&kernel, &caller, RecallQuery { query, tier, limit }, &encoder)?;
    console.result(&recalled, || {
        let memories = recalled.memories.iter().flat_map(recollection);
        let mut lines = render::list(memories, "No memory here bears on that.");
        let fallen = recalled.fallen.iter();
        lines.extend(fallen.map(|id| format!("Not served, as its ground fell: {}", id.short())));
        lines.extend(recalled.warning.iter().map(|warning| format!("Warning: {warning}")));
        lines
    })
}

pub fn consent_to_promotion(
    console: &Console,
    kernel: &mut Kernel,
    review: &MemoryReview,
    tier: Tier,
    who: &Who,
) -> Result<Signer> {
    let mut shown = recollection(&review.memory.now);
    if tier == Tier::L6 {
        shown.push("Canon is served in every project, and never goes stale.".into());
    }
    consent(console, kernel, who, &shown, "Promote it?")
}

pub fn erase(console: &Console, kernel: &mut Kernel, id: &str, who: &Who) -> Result {
    let erasure = plan_erasure(kernel, id)?;
    console.need_terminal()?;
    let signer = consent(console, kernel, who, &at_stake(&erasure), "Erase it?")?;
    let signature = assize_reason::erase::erase(kernel, &signer, &erasure)?;
    let Erasure { subjects, texts, quotes, .. } = &erasure;
    let result = json!({ "id": signature, "subject": subjects.first().map(|it| it.id), "erased": texts.len(), "quotes": quotes });
    let erased = render::count(texts.len(), "attachment");
    console
        .line(&result, format!("Erased {erased}. Earlier exports and backups keep their copies."))
}

/// Erases one text from the ledger and the snapshots.
pub fn erase_text(console: &Console, text: Option<String>, who: &Who) -> Result {
    console.need_terminal()?;
    let text = text.map_or_else(|| console.passphrase("The text to erase: "), Ok)?;
    let mut runner = Runner::open()?;
    // Before the search, whose result would confirm a guess at the text.
    let signer = operators::signer(console, runner.kernel_mut(), who)?;
    let (erasure, store) = (plan_text_erasure(runner.kernel(), &text)?, runner.store()?);
    let (Erasure { subjects, quotes, .. }, kept) = (&erasure, store.find_text(text.as_bytes())?);
    let entries = subjects
        .iter()
        .map(|it| format!("{} {}  {}", it.kind, it.id.short(), text::line(&it.summary)));
    let copies = kept.copies.iter().map(|path| text::line(&path.to_string_lossy()).into_owned());
    let mut lines = Vec::new();
    for (heading, items) in [
        ("Each part of these entries that holds it is erased for good:", Vec::from_iter(entries)),
        (
            "Each copy of these that holds it is freed, and cannot be restored:",
            Vec::from_iter(copies),
        ),
    ] {
        lines.extend((!items.is_empty()).then(|| heading.to_owned()));
        lines.extend(render::indent(Vec::from_iter(items.iter().take(SHOWN_LINES).cloned())));
        lines.extend(
            (items.len() > SHOWN_LINES)
                .then(|| format!("  and {} more", items.len() - SHOWN_LINES)),
        );
    }
    lines.extend((!kept.snapshots.is_empty()).then(|| {
        let count = render::count(kept.snapshots.len(), "snapshot");
        format!("It is in a file's name, so {count} must go whole, and with them the undo of their actions.")
    }));
    lines.extend(quotes.iter().map(quoted));
    lines.extend(lines.is_empty().then(|| {
        "No entry or snapshot has it. This clears only what an earlier erasure left.".into()
    }));
    console.tell(&lines);
    if !console.confirm("Erase it?")? {
        return Err("nothing was signed".into());
    }
    let signature = assize_reason::erase::erase(runner.kernel_mut(), &signer, &erasure)?;
    store.erase_text(text.as_bytes())?;
    assize_hosts::drop_answers(runner.machine());
    let ids = Vec::from_iter(subjects.iter().map(|it| it.id));
    let result = json!({ "id": signature, "entries": ids, "copies": kept.copies.len(), "snapshots": kept.snapshots.len(), "quotes": quotes });
    let line = "Erased. Earlier exports and backups keep it, and so does any file of yours that still has it.";
    console.line(&result, line)
}

/// Unlocks an operator's key before it shows a text, which may be private, and then asks.
fn consent(
    console: &Console,
    kernel: &mut Kernel,
    who: &Who,
    shown: &[String],
    question: &str,
) -> Result<Signer> {
    console.tell(&["You will see the text, and be asked, once your key is unlocked.".into()]);
    let signer = operators::signer(console, kernel, who)?;
    console.tell(shown);
    console.confirm(question)?.then_some(signer).ok_or_else(|| "nothing was signed".into())
}

fn at_stake(Erasure { subjects, texts, quotes, .. }: &Erasure) -> Vec<String> {
    let heading = |it: &Line| format!("This erases for good, from {} {}:", it.kind, it.id.short());
    let mut lines = Vec::from_iter(subjects.iter().map(heading));
    for (name, text) in texts {
        lines.push(format!("  {name}"));
        lines.extend(render::indent(render::quoted(&text::clip(text, SHOWN_BYTES))));
    }
    lines.extend(texts.is_empty().then(|| "  only what an earlier erasure left behind".into()));
    lines.extend(quotes.iter().map(quoted));
    lines
}

fn quoted(quote: &Quote) -> String {
    let (id, kind) = (quote.id.short(), &quote.kind);
    match quote.sealed {
        true => format!("It cannot reach the quote that is sealed in {kind} {id}."),
        false => format!("A copy stays in {kind} {id}, until you run `assize erase {id}`."),
    }
}

fn recollection(memory: &Recollection) -> Vec<String> {
    let fields = json!(memory);
    let words = ["tier", "truth_class", "state", "standing"].map(|name| fields.get(name)?.as_str());
    let words = words.into_iter().flatten().chain(memory.undermined.then_some("undermined"));
    let words = words.chain(memory.unsettled.then_some("unsettled"));
    let words = words.collect::<Vec<_>>().join(", ");
    let Recollection { memory_id, time, agent, provenance, content, .. } = memory;
    let (id, time) = (memory_id.short(), render::time(*time));
    let head = format!("{id}  {time}  {words}; by {agent}, from {}", text::line(provenance));
    [vec![head], render::quoted(content)].concat()
}
