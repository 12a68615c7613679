//! An act as lines for a person.

use assize_record::act::{Act, Completion, Cost, Metrics, Reasoning, Signal, WHOLE};

use super::render::{quoted, time};

/// The question, each standard with its quote, source and result, then the judgment.
pub fn reasoning(Reasoning { framing, signals, completion }: &Reasoning) -> Vec<String> {
    let mut lines = vec![
        format!("Question: {}", framing.logic.question),
        format!("  intent: {}", framing.intent.statement),
    ];
    for asked in &framing.logic.sub_questions {
        lines.extend([
            format!("{}: {}", asked.id, asked.prompt),
            format!("  standard: {}", asked.standard),
        ]);
        let Some(finding) = completion.finding(&asked.id) else { continue };
        lines.extend(finding.quote.iter().flat_map(|quote| quoted(quote)));
        let source = signals.iter().find(|signal| Some(&signal.id) == finding.signal.as_ref());
        lines.extend(source.map(|signal| format!("  source: {}, {}", signal.source, signal.place)));
        let observed = finding.observed.as_ref().map(|value| format!("observed {value}, "));
        lines.push(format!("  result: {}{}", observed.unwrap_or_default(), result(finding.holds)));
    }
    let Completion { judgment, outcome, examinations, relies_on, .. } = completion;
    lines.extend(relies_on.iter().map(|claim| format!("Relies on {claim}")));
    for examination in examinations {
        let basis = serde_json::json!(examination.basis);
        let (claim, finding) = (&examination.claim, &examination.finding);
        lines
            .push(format!("Examines {claim} by {finding}: {}", basis.as_str().unwrap_or_default()));
        lines.extend(quoted(&examination.argument));
        lines.extend(
            examination.residual_doubt.iter().map(|doubt| format!("  residual doubt: {doubt}")),
        );
        lines.extend(examination.established.iter().map(|text| format!("  established: {text}")));
    }
    lines.push(format!("Judgment, by {}: {}", framing.logic.rollup, result(judgment.holds)));
    lines.extend(quoted(&judgment.conjunction_prose));
    lines.push(format!("Answer: {} (confidence {})", outcome.answer, outcome.confidence));
    lines
}

/// The reasoning, and how it came to be sealed.
pub fn act(act: &Act) -> Vec<String> {
    let mut lines = reasoning(&act.reasoning);
    lines.extend(act.faults.iter().map(|fault| format!("A search failed: {fault}")));
    lines.push(match &act.model {
        Some(model) => format!("Written for {} by {model}, which framed it blind", act.agent),
        None => {
            format!("Written by {}, the caller, so the framing is not provably blind", act.agent)
        }
    });
    lines.extend(act.attested.iter().map(|attested| {
        format!(
            "Attested by {} at {}: {}",
            attested.operator,
            time(attested.time),
            attested.branch.describe()
        )
    }));
    let Metrics { work, coherence, completeness, grounding, resolution, rai } = act.metrics;
    let metrics = [
        ("work", work),
        ("coherence", coherence),
        ("completeness", completeness),
        ("grounding", grounding),
        ("resolution", resolution),
        ("RAI", rai),
    ];
    let metrics =
        metrics.map(|(name, value)| format!("{name} {:.2}", f64::from(value) / f64::from(WHOLE)));
    lines.push(format!("Metrics: {}", metrics.join(", ")));
    let Cost { input_tokens, output_tokens, milliseconds, estimated_microwatt_hours } = act.cost;
    let tokens = input_tokens
        .zip(output_tokens)
        .map(|(read, written)| format!(", {read} tokens read and {written} written"));
    let energy =
        estimated_microwatt_hours.map(|energy| format!(", an estimated {} mWh", energy / 1000));
    lines.push(format!(
        "Cost: {milliseconds} ms{}{}",
        tokens.unwrap_or_default(),
        energy.unwrap_or_default()
    ));
    lines
}

pub fn signals(signals: &[Signal]) -> Vec<String> {
    let lines =
        signals.iter().flat_map(|Signal { id, sub_question, source, place, text, .. }| {
            [format!("Signal {id} for {sub_question}, from {source}, {place}")]
                .into_iter()
                .chain(quoted(text))
        });
    lines.collect()
}

fn result(holds: Option<bool>) -> &'static str {
    match holds {
        Some(true) => "holds",
        Some(false) => "does not hold",
        None => "unsettled",
    }
}
