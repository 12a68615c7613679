//! `recall` and `erase`, and an operator's answer to a request about a memory.

use assize_kernel::{Kernel, Signer};

use assize_reason::erase::{Erasure, plan_erasure};
use assize_reason::memory::{MemoryReview, RecallQuery, Recollection, recollect};
use assize_record::memory::Tier;
use assize_record::text;
use serde_json::json;

use super::args::Who;
use super::{enter, operators, progress};
use crate::console::{Console, Result};
use crate::render;

/// How much of each text is shown before it is erased.
const SHOWN_BYTES: usize = 2_000;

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
    let Erasure { subject, texts, quotes, .. } = &erasure;
    let result =
        json!({ "id": signature, "subject": subject.id, "erased": texts.len(), "quotes": quotes });
    let erased = render::count(texts.len(), "attachment");
    console
        .line(&result, format!("Erased {erased}. Earlier exports and backups keep their copies."))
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

fn at_stake(Erasure { subject, texts, quotes, .. }: &Erasure) -> Vec<String> {
    let mut lines =
        vec![format!("This erases for good, from {} {}:", subject.kind, subject.id.short())];
    for (name, text) in texts {
        lines.push(format!("  {name}"));
        lines.extend(render::indent(render::quoted(&text::clip(text, SHOWN_BYTES))));
    }
    lines.extend(texts.is_empty().then(|| "  only what an earlier erasure left behind".into()));
    lines.extend(quotes.iter().map(|quote| {
        let (id, kind) = (quote.id.short(), &quote.kind);
        match quote.sealed {
            true => format!("It cannot reach the quote that is sealed in {kind} {id}."),
            false => format!("A copy stays in {kind} {id}, until you run `assize erase {id}`."),
        }
    }));
    lines
}

fn recollection(memory: &Recollection) -> Vec<String> {
    let fields = json!(memory);
    let words = ["tier", "truth_class", "state", "standing"].map(|name| fields.get(name)?.as_str());
    let words = words.into_iter().flatten().chain(memory.undermined.then_some("undermined"));
    let words = words.collect::<Vec<_>>().join(", ");
    let Recollection { memory_id, time, agent, provenance, content, .. } = memory;
    let (id, time) = (memory_id.short(), render::time(*time));
    let head = format!("{id}  {time}  {words}; by {agent}, from {}", text::line(provenance));
    [vec![head], render::quoted(content)].concat()
}
