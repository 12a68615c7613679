//! Reading the record: `log` and `show`.

use assize_kernel::{Filter, Kernel, Line, Story};
use assize_record::text;
use serde_json::json;

use super::{Console, Result, graph, render, render_act};

pub fn log(console: &Console, filter: Filter<'_>, limit: usize) -> Result {
    let entries = Kernel::open()?.log(filter, limit)?;
    console.result(&json!({ "entries": entries }), || {
        render::list(entries.iter().map(line), "No entry fits. `assize log` alone lists all kinds.")
    })
}

pub fn show(console: &Console, id: &str) -> Result {
    let story = Kernel::open()?.show(id)?;
    console.result(&story, || tell(&story))
}

fn line(line: &Line) -> String {
    let kind = line.verdict.map_or_else(|| line.kind.clone(), |verdict| verdict.to_string());
    let text = format!(
        "{}  {}  {kind:<12} {}",
        line.id.short(),
        render::time(line.time),
        text::clip(&line.summary, 120)
    );
    text.trim_end().to_owned()
}

/// An entry in full, with the rest of its action or act.
pub fn tell(story: &Story) -> Vec<String> {
    let mut lines = vec![line(&story.line)];
    if let Some(act) = &story.act {
        let flag = graph::undermined(story.undermined);
        lines.extend(story.standing.map(|standing| format!("Standing: {standing}{flag}")));
        return [lines, render_act::act(&act.body)].concat();
    }
    let mut attachments = story.attachments.clone();
    if let Some(verdict) = &story.judgment {
        let (judgment, case) = (&verdict.body, &verdict.body.case);
        let (agent, session) = (&case.agent, &case.session);
        lines.push(format!("Proposed by {agent} in {}, session {session}", case.folder()));
        lines
            .extend(case.reported_by.as_ref().map(|it| format!("Its facts were reported by {it}")));
        lines.push(format!("  purpose: {}", judgment.purpose));
        let action = attachments.remove("action").and_then(|text| serde_json::from_str(&text).ok());
        lines.extend(action.iter().flat_map(render::action));
        lines.push("Effects:".into());
        lines.extend(render::indent(case.effects.iter().map(|seen| seen.effect.to_string())));
        let (id, constitution) = (verdict.id.short(), judgment.constitution.short());
        lines
            .push(format!("Verdict: {} {id}, under constitution {constitution}", judgment.verdict));
        lines.extend(render::reasons(&judgment.reasons));
        lines.extend(
            case.grounds.iter().map(|it| format!("  as judged: because of {}", graph::ground(it))),
        );
    } else if story.receipts.is_empty() {
        lines.extend(render::quoted(&format!("{:#}", story.body)));
    }
    lines.extend(story.related.iter().map(line));
    lines.extend(story.receipts.iter().flat_map(|receipt| render::receipt(&receipt.body)));
    for (name, text) in attachments {
        lines.push(format!("{name}:"));
        lines.extend(render::quoted(&text));
    }
    lines
}
