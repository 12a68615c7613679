//! The nine tools, and the way of a call to one. In remote mode actions are looked at and run here,
//! and the server answers the rest.

mod arguments;
mod forge;
mod init;
mod judge;
mod memory;
mod observe;
mod report;
mod route;
mod seal;
mod think;

use assize_kernel::Caller;
use assize_reason::encoder::LazyEncoder;
use assize_record::error::{Error, Result};
use assize_runner::{Cancel, Client, Runner};
use rmcp::model::{Tool, ToolAnnotations};
use serde_json::{Map, Value, json};

use self::arguments::{Arguments, Field};
use crate::door::Door;
use crate::hold_link;

pub const VERBS: [&Verb; 9] = [
    &init::VERB,
    &observe::VERB,
    &think::VERB,
    &route::VERB,
    &memory::VERB,
    &judge::VERB,
    &forge::VERB,
    &seal::VERB,
    &report::VERB,
];

/// One tool.
pub struct Verb {
    pub name: &'static str,
    description: &'static str,
    /// Whether it can reach the workspace, the web, an organ or a webhook.
    open_world: bool,
    /// Whether what it does is destructive or permanent.
    destructive: bool,
    input: &'static [Field],
    /// Arguments that existing clients send. They are recorded, and not advertised.
    also: &'static [&'static str],
    output: &'static [Field],
    call: fn(&mut ToolCall<'_>) -> Result<Value>,
}

/// One call of a tool.
struct ToolCall<'a> {
    door: &'a Door,
    runner: &'a mut Runner,
    arguments: Arguments,
    cancel: Cancel,
}

/// Whether this server has a tool of that name.
pub fn has_tool(name: &str) -> bool {
    VERBS.iter().any(|verb| verb.name == name)
}

impl Verb {
    /// Checks a call's arguments and carries it out: here or, in remote mode, on the server.
    pub fn answer(
        &self,
        door: &Door,
        runner: &mut Runner,
        given: Map<String, Value>,
        cancel: Cancel,
    ) -> Result<Value> {
        let for_server = runner.api.client().map(|_| given.clone());
        let mut call = ToolCall { door, runner, arguments: Arguments::check(self, given)?, cancel };
        let for_server = for_server.filter(|_| !stays_here(self, &call.arguments));
        let result = match for_server.zip(call.runner.api.client()) {
            Some((given, client)) => {
                let result = hand_over((door, call.runner, client), self, given)?;
                // It may have closed the session.
                door.background.reap(call.runner).map(|()| result)?
            }
            None => init::attribute(&mut call, self).and_then(|()| (self.call)(&mut call))?,
        };
        Ok(without_empty(hold_link::linked(door, call.runner, result)))
    }

    pub fn tool(&self) -> Tool {
        let annotations = ToolAnnotations::new().read_only(!self.destructive);
        let annotations = annotations.destructive(self.destructive).open_world(self.open_world);
        Tool::new(self.name, self.description, arguments::schema(arguments::inputs(self)))
            .with_raw_output_schema(hold_link::with_link(arguments::schema(self.output)).into())
            .with_annotations(annotations)
    }
}

impl ToolCall<'_> {
    /// The live session that the call names.
    fn caller(&self) -> Result<Caller> {
        Ok(self.session()?.0)
    }

    fn session(&self) -> Result<(Caller, assize_record::Timestamp)> {
        let (Some(id), Some(token)) =
            (self.arguments.text("session_id"), self.arguments.text("session_token"))
        else {
            return Err(Error::Refused(
                "F11 Auth: pass session_id and session_token from arif_init".into(),
            ));
        };
        let (caller, expires) = self.runner.kernel().authenticate(id, token)?;
        self.runner.kernel().check_served_in(&caller, &self.door.cwd)?;
        let Some(client) = self.runner.api.client() else { return Ok((caller, expires)) };
        Ok((client.at_home(self.runner.machine(), caller, &self.door.cwd)?, expires))
    }
}

/// Whether a call is about an action, and so needs the workspace.
fn stays_here(verb: &Verb, arguments: &Arguments) -> bool {
    verb.name == forge::VERB.name
        || (verb.name == judge::VERB.name && !judge::is_of_words(arguments))
}

/// Has the server answer a call.
fn hand_over(
    (door, runner, client): (&Door, &Runner, &Client),
    verb: &Verb,
    arguments: Map<String, Value>,
) -> Result<Value> {
    let mut result = client.hand_over(runner.machine(), verb.name, arguments, &door.cwd)?;
    if verb.name == init::VERB.name {
        // The server knows neither the folder within the workspace nor the project's policy.
        let constitution = json!(runner.constitution(&door.cwd)?.hash());
        let cwd = json!(door.cwd.to_string_lossy());
        for (field, ours) in [("constitution_hash", constitution), ("cwd", cwd)] {
            result.get_mut(field).into_iter().for_each(|theirs| theirs.clone_from(&ours));
        }
    }
    Ok(result)
}

/// The encoder, with nobody to tell of its progress.
fn encoder(runner: &Runner) -> LazyEncoder {
    LazyEncoder::of(runner.machine(), std::rc::Rc::new(drop))
}

/// Leaves out the fields that say nothing, since the reader pays for each token.
fn without_empty(mut result: Value) -> Value {
    if let Value::Object(fields) = &mut result {
        fields.retain(|_, value| !value.is_null());
    }
    result
}

/// `items`, or nothing if there are none.
fn any<T>(items: &[T]) -> Option<&[T]> {
    (!items.is_empty()).then_some(items)
}
