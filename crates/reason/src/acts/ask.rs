//! A whole turn, with a configured model as the processor.

use assize_kernel::Machine;
use assize_record::Verdict;
use assize_record::act::{self, Completion, Cost, Framing};
use assize_record::error::{Error, Result, within};
use assize_record::json::merged;
use assize_remote::{Message, Model, ModelSettings, Reply, Request};
use assize_runner::{Cancel, mask_for_prose};
use serde_json::{Value, json};

use super::frame::Processor;
use super::{ActDecision, Reasoner, Turn, open_turn, situation_of};
use crate::encoder::LazyEncoder;
use crate::sources::search_engines;

pub(crate) const FRAME: &str = include_str!("prompts/frame.md");
pub(crate) const COMPLETE: &str = include_str!("prompts/complete.md");

/// One pass that a model writes.
struct Pass<'a> {
    model: &'a Model,
    system: &'a str,
    name: &'a str,
    schema: Value,
    served: Value,
}

impl Reasoner<'_> {
    /// Asks a model, which is `choice`, or else the one that the environment or settings name.
    pub fn ask(&mut self, question: &str, choice: ModelSettings) -> Result<ActDecision> {
        check_question(question)?;
        let model =
            configured_model(self.runner.machine(), choice)?.ok_or(assize_remote::Error::Unset)?;
        self.deliberate((question, FRAME), &model, Self::complete)
    }

    /// Has a model go through a turn, and frame it by these instructions. `finish` takes each
    /// completion that it writes.
    pub(crate) fn deliberate(
        &mut self,
        (question, system): (&str, &str),
        model: &Model,
        finish: fn(&mut Self, Turn, &str) -> Result<ActDecision>,
    ) -> Result<ActDecision> {
        check_question(question)?;
        let (kernel, caller, encoder, cancel) =
            (self.runner.kernel(), self.caller, self.encoder, self.cancel);
        // Whatever can fail on our side does so before a token is paid for.
        kernel.journal().check_not_stopped()?;
        search_engines(kernel.machine())?;
        encoder.models()?;
        let attempts = kernel.base_constitution()?.acts.attempts;
        let cost = Cost { input_tokens: Some(0), output_tokens: Some(0), ..Cost::default() };
        let question = Some(mask_for_prose(kernel.machine(), &caller.cwd).text(question.trim()));
        let mut processor =
            Processor { model: Some(model.name()), question, began: kernel.now(), cost };

        encoder.tell("framing the question");
        let situation = situation_of(kernel, &caller.agent, processor.model.as_deref())?;
        let served = json!({ "situation": situation, "question": processor.question });
        let pass = Pass { model, system, name: "framing", schema: Framing::schema(), served };
        let mut decision = pass.run(attempts, (encoder, cancel), |text, spent| {
            add(&mut processor.cost, spent);
            self.frame_as(text, &processor)
        })?;
        // A completion that asks for the second search is briefed again.
        while let Some(briefing) = &decision.briefing {
            encoder.tell("weighing the evidence");
            let mut turn =
                open_turn(self.runner.kernel(), &caller.agent, &briefing.turn.to_string())?;
            let known =
                json!({ "framing": briefing.framing, "may_search": turn.searches.is_empty() });
            let (schema, served) =
                (Completion::schema(), merged(known, briefing.for_model(&turn.faults)));
            let pass = Pass { model, system: COMPLETE, name: "completion", schema, served };
            decision = pass.run(attempts, (encoder, cancel), |text, spent| {
                add(&mut turn.cost, spent);
                finish(self, turn.clone(), text)
            })?;
            decision.faults = turn.faults;
        }
        Ok(decision)
    }
}

/// The model that is `choice`, or else the one that the environment or the settings name.
pub fn configured_model(machine: &Machine, choice: ModelSettings) -> Result<Option<Model>> {
    let settings = choice.or(ModelSettings::from_env(&machine.env)).or(machine.settings("model")?);
    let named = settings.name.is_some();
    Ok(named.then(|| Model::new(settings, &machine.env)).transpose()?)
}

impl Pass<'_> {
    /// Has the model write, and mend what is refused on form, at most `attempts` times in all.
    fn run(
        self,
        attempts: u32,
        (encoder, cancel): (&LazyEncoder, &Cancel),
        mut gate: impl FnMut(&str, Cost) -> Result<ActDecision>,
    ) -> Result<ActDecision> {
        let Self { model, system, name, schema, served } = self;
        let mut messages = vec![Message::Kernel(served.to_string())];
        let mut left = attempts;
        loop {
            let request = Request { system, messages: &messages, name, schema: &schema };
            let Reply { text, input_tokens, output_tokens } =
                model.answer(&request, &|| cancel.is_cancelled())?;
            let decision = gate(&text, Cost { input_tokens, output_tokens, ..Cost::default() })?;
            left = left.saturating_sub(1);
            if decision.verdict != Verdict::Sabar || left == 0 || decision.briefing.is_some() {
                return Ok(decision);
            }
            encoder.tell("mending what the gate refused");
            let reasons: String =
                decision.reasons.iter().map(|reason| format!("\n- {reason}")).collect();
            messages.truncate(1);
            let mend = format!("That was refused. Write it again, whole, and mend this:{reasons}");
            messages.extend([Message::Model(text), Message::Kernel(mend)]);
        }
    }
}

/// A count that the server once left out is unknown for the whole turn.
fn add(total: &mut Cost, spent: Cost) {
    let sum = |total: Option<u64>, spent: Option<u64>| Some(total? + spent?);
    total.input_tokens = sum(total.input_tokens, spent.input_tokens);
    total.output_tokens = sum(total.output_tokens, spent.output_tokens);
}

fn check_question(question: &str) -> Result<()> {
    if question.trim().is_empty() {
        return Err(Error::Input("the question is empty; say what you want to know".into()));
    }
    within("the question", question, act::TEXT_BYTES)
}
