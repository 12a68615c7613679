//! Work orders in plain language. A model drafts the exact manifest, and sees only what
//! [`answer_query`] would show the agent.

use assize_kernel::Caller;
use assize_reason::acts::configured_model;
use assize_record::error::{Error, Result, within};
use assize_record::{Action, Form, Needs, Step, limits, text};
use assize_remote::{Message, ModelSettings, Request};
use assize_runner::{Runner, find_site, mask_for_output, mask_for_prose};
use assize_secrets::MASK;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::query::answer_query;

const INSTRUCTIONS: &str = include_str!("work_order.md");
const MEND: &str = "That was refused. Write it again, whole, and mend this";
/// How often a model may answer for one order, to look and to mend included.
const ROUNDS: usize = 8;
/// How many of its queries are answered in one round.
const LOOKS: usize = 6;
/// Bytes in a work order.
const ORDER_BYTES: usize = 4 * limits::NOTE_BYTES;

/// Each step that can be drafted: its name, its fields (none if it is one text) and what it does.
const STEPS: &[(&str, &[&str], &str)] = &[
    ("write", &["path", "content"], "Creates or overwrites a whole file."),
    ("replace", &["path", "old", "new"], "Replaces the one place where `old` stands in a file."),
    ("patch", &[], "Applies a unified diff."),
    ("run", &[], "Runs a bash command."),
    ("start", &[], "Starts a bash command that goes on in the background."),
    ("commit", &["message"], "Commits every change."),
];

/// What a work order may be carried out with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Craft {
    /// Any step.
    Any,
    /// Writing and editing files.
    Edits,
    /// Writing whole files.
    Content,
    /// A commit.
    Commit,
}

/// A manifest that a model drafted. It has not been judged.
#[derive(Clone, Debug)]
pub struct Drafted {
    pub action: Action,
    pub model: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    look: Vec<String>,
    steps: Vec<Step>,
    needs: Needs,
}

impl Craft {
    /// The JSON Schema of a manifest, in the subset that strict structured output accepts.
    pub fn schema(self) -> Value {
        closed(self.fields())
    }

    fn fields(self) -> Vec<(&'static str, Value)> {
        let step = |(name, fields, about): &(&'static str, &[&'static str], &str)| {
            let text = || json!({ "type": "string" });
            let mut inner = match fields {
                [] => text(),
                fields => closed(fields.iter().map(|field| (*field, text())).collect()),
            };
            inner.as_object_mut().map(|it| it.insert("description".into(), json!(about)));
            closed(vec![(name, inner)])
        };
        let steps = Vec::from_iter(STEPS.iter().filter(|(name, ..)| self.allows(name)).map(step));
        let network = json!({ "type": "boolean", "description": "Whether it needs the network." });
        vec![
            ("steps", json!({ "type": "array", "items": { "anyOf": steps } })),
            ("needs", closed(vec![("network", network)])),
        ]
    }

    fn allows(self, step: &str) -> bool {
        match self {
            Self::Any => STEPS.iter().any(|(name, ..)| *name == step),
            Self::Edits => ["write", "replace", "patch"].contains(&step),
            Self::Content => step == "write",
            Self::Commit => step == "commit",
        }
    }
}

/// The schema of an object that has just these fields.
fn closed(fields: Vec<(&str, Value)>) -> Value {
    let required = Vec::from_iter(fields.iter().map(|(name, _)| *name));
    let properties = Map::from_iter(fields.into_iter().map(|(name, it)| (name.to_owned(), it)));
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

/// Whether `text` describes some work, as prose or Markdown, and is no command or manifest.
pub fn is_work_order(runner: &mut Runner, caller: &Caller, text: &str) -> Result<bool> {
    if !matches!(Action::parse(text)?.steps.as_slice(), [Step::Run(run)] if text.ends_with(run)) {
        return Ok(false);
    }
    let mut lines = text.lines().map(str::trim);
    let line = lines.find(|line| !line.is_empty() && !line.starts_with('#')).unwrap_or(text);
    let is_marker = |c: char| c.is_ascii_digit() || c.is_whitespace() || "#-*.)>".contains(c);
    let mut words = line.split_whitespace().skip_while(|word| word.chars().all(is_marker));
    let first = words.next().unwrap_or_default().trim_end_matches([':', ',']);
    if words.nth(1).is_none() || first.is_empty() || !first.chars().all(char::is_alphabetic) {
        return Ok(false);
    }
    // The gate knows prose by its plain words alone, and a work order may name a file.
    let plain = Action::of(Step::Run(format!("{first} this and that")));
    Ok(runner.prepare(caller, plain)?.case.form == Form::Prose)
}

/// Has the configured model draft a manifest. None where there is no model. `artifact` is an
/// earlier action on whose result the order works.
pub fn draft_manifest(
    runner: &mut Runner,
    caller: &Caller,
    order: &str,
    craft: Craft,
    artifact: Option<&str>,
) -> Result<Option<Drafted>> {
    within("the work order", order, ORDER_BYTES)?;
    runner.journal().check_not_stopped()?;
    let Some(model) = configured_model(runner.machine(), ModelSettings::default())? else {
        return Ok(None);
    };
    let look = json!({ "type": "array", "items": { "type": "string" } });
    let schema = closed([("look", look)].into_iter().chain(craft.fields()).collect());

    let earlier = artifact
        .map(|id| runner.kernel().scope()?.show(&runner.journal().action_id(id)?.to_string()));
    let mask = mask_for_prose(runner.machine(), &caller.cwd);
    let served = json!({
        "order": mask.text(order), "files": look_around(runner, caller, "list"),
        "earlier_action": earlier.transpose()?.map(|story| story.attachments),
    });
    let (mut messages, mut fault) = (vec![Message::Kernel(served.to_string())], String::new());
    for _ in 0..ROUNDS {
        let request = Request {
            system: INSTRUCTIONS,
            messages: &messages,
            name: "manifest",
            schema: &schema,
        };
        let reply = model.answer(&request, &|| false)?.text;
        let next = match serde_json::from_str(&reply) {
            Ok(Answer { look, steps, .. }) if steps.is_empty() && !look.is_empty() => {
                fault = "it only went on reading".into();
                let seen =
                    |query: &String| (query.clone(), json!(look_around(runner, caller, query)));
                Value::Object(look.iter().take(LOOKS).map(seen).collect()).to_string()
            }
            Ok(Answer { steps, needs, .. }) => {
                let action = Action { steps, needs };
                let Some(flaw) = flaw_in(runner, caller, &action, craft)? else {
                    return Ok(Some(Drafted { action, model: model.name() }));
                };
                fault = flaw;
                format!("{MEND}: {fault}")
            }
            Err(error) => {
                fault = error.to_string();
                format!("{MEND}: {fault}")
            }
        };
        messages.extend([Message::Model(reply), Message::Kernel(next)]);
    }
    let fault = mask.text(&text::line(&text::clip(&fault, 300)));
    Err(Error::Peer(format!(
        "the model {} drafted no manifest in {ROUNDS} answers ({fault}); write it yourself, and \
         pass it to arif_judge",
        model.name()
    )))
}

/// What the agent would be shown or told, without secrets, since it leaves this machine.
fn look_around(runner: &mut Runner, caller: &Caller, query: &str) -> String {
    let seen = answer_query(runner, caller, query).unwrap_or_else(|refusal| refusal.to_string());
    match find_site(runner.machine(), &caller.cwd) {
        Ok(site) => mask_for_output(runner.machine(), &site, &[]).text(&seen),
        Err(fault) => fault.to_string(),
    }
}

/// What a model must mend in its manifest. What the gate makes of it is not for the model.
fn flaw_in(
    runner: &mut Runner,
    caller: &Caller,
    action: &Action,
    craft: Craft,
) -> Result<Option<String>> {
    let steps = json!(action.steps);
    let mut names = steps.as_array().into_iter().flatten().filter_map(Value::as_object).flatten();
    if let Some((name, _)) = names.find(|(name, _)| !craft.allows(name)) {
        return Ok(Some(format!("a `{name}` step is not allowed for this order")));
    }
    if steps.to_string().contains(MASK) {
        return Ok(Some(format!("{MASK} hides a secret from you; edit around it with `replace`")));
    }
    if let Err(error) = action.check() {
        return Ok(Some(error.to_string()));
    }
    Ok(match runner.prepare(caller, action.clone())?.case.form {
        Form::Exact => None,
        Form::Prose => Some("a command is prose, or names no installed program".into()),
        Form::Unparsed(cause) => Some(cause),
    })
}
