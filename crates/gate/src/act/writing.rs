//! The texts of an act, sorted by whose words they are.

use assize_record::act::{Completion, Framing};

/// What the agent wrote in its framing.
pub(super) fn of_framing(Framing { intent, logic }: &Framing) -> Vec<String> {
    let mut texts = vec![intent.statement.clone(), logic.question.clone()];
    for sub in &logic.sub_questions {
        texts.extend([sub.prompt.clone(), sub.standard.to_string()]);
        texts.extend(sub.probe.clone());
    }
    texts
}

/// What the agent wrote in its completion, in its own words.
pub(super) fn of_completion(completion: &Completion) -> Vec<String> {
    let mut texts =
        vec![completion.judgment.conjunction_prose.clone(), completion.outcome.answer.clone()];
    for examination in &completion.examinations {
        texts.push(examination.argument.clone());
        texts.extend(examination.established.clone());
        texts.extend(examination.residual_doubt.as_ref().map(ToString::to_string));
    }
    texts
}

/// What the agent took from the evidence: each quote, and each observed value with its operand.
pub(super) fn taken(framing: &Framing, completion: &Completion) -> Vec<String> {
    let mut texts = Vec::new();
    for finding in &completion.findings {
        let sub = framing.logic.sub_questions.iter().find(|sub| sub.id == finding.sub_question);
        let operand = sub.map_or("", |sub| &sub.standard.operand);
        texts.extend(finding.quote.clone());
        texts.extend(finding.also.iter().map(|it| it.quote.clone()));
        texts.extend(finding.observed.as_ref().map(|observed| format!("{operand}: {observed}")));
    }
    texts
}
