//! The nine tools, and the way of a call to one. In remote mode actions are looked at and run here,
//! and the server answers the rest.

mod arguments;
mod forge;
mod init;
mod judge;
mod memory;
mod observe;
mod query;
mod report;
mod route;
mod seal;
mod think;
mod work_order;

use std::path::Path;
use std::rc::Rc;

use assize_kernel::Caller;
use assize_reason::encoder::LazyEncoder;
use assize_record::Timestamp;
use assize_record::error::{Error, Result};
use assize_runner::{Cancel, Runner};
use rmcp::model::{Tool, ToolAnnotations};
use serde_json::{Map, Value, json};

use self::arguments::{Arguments, Field};
use crate::door::Door;
use crate::hold_link;

pub use report::deliver;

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
    /// The first is the default.
    modes: &'static [&'static str],
    about_modes: &'static str,
    input: &'static [Field],
    /// Arguments that existing clients send. They are recorded, and not advertised.
    also: &'static [&'static str],
    output: &'static [Field],
    handler: Handler,
}

/// What carries out a call.
enum Handler {
    /// It needs no session.
    Open(fn(&Door, &mut Runner, &Arguments) -> Result<Value>),
    InSession(fn(ToolCall<'_>) -> Result<Value>),
}

/// One call of a tool, in a live session.
struct ToolCall<'a> {
    door: &'a Door,
    runner: &'a mut Runner,
    arguments: &'a Arguments,
    caller: &'a Caller,
    encoder: &'a LazyEncoder,
    cancel: &'a Cancel,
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
        let mut arguments = Arguments::check(self, given)?;
        let for_server = for_server.filter(|_| !stays_here(self, &arguments));
        let result = match (for_server.zip(runner.api.client()), &self.handler) {
            (Some((given, client)), _) => {
                let mut result = client.hand_over(runner.machine(), self.name, given, &door.cwd)?;
                if self.name == init::VERB.name {
                    localise(&mut result, runner, &door.cwd)?;
                }
                // It may have closed the session.
                door.background.reap(runner).map(|()| result)?
            }
            (None, Handler::Open(call)) => call(door, runner, &arguments)?,
            (None, Handler::InSession(call)) => {
                let (caller, claim) = (&session(door, runner, &arguments)?.0, arguments.claim());
                if claim.actor_id.is_some() || claim.signature.is_some() {
                    arguments.note("actor_standing", json!(runner.attribute(caller, claim)?));
                }
                let encoder = &LazyEncoder::of(runner.machine(), Rc::new(drop));
                let (arguments, cancel) = (&arguments, &cancel);
                call(ToolCall { door, runner, arguments, caller, encoder, cancel })?
            }
        };
        Ok(without_empty(hold_link::linked(door, runner, result)))
    }

    pub fn tool(&self) -> Tool {
        let annotations = ToolAnnotations::new().read_only(!self.destructive);
        let annotations = annotations.destructive(self.destructive).open_world(self.open_world);
        let output = hold_link::with_link(arguments::schema(self.output.iter().copied()));
        Tool::new(self.name, self.description, arguments::schema(arguments::inputs(self)))
            .with_raw_output_schema(output.into())
            .with_annotations(annotations)
    }
}

/// The live session that a call names, and when it ends.
fn session(door: &Door, runner: &Runner, arguments: &Arguments) -> Result<(Caller, Timestamp)> {
    let missing = "F11 Auth: pass session_id and session_token from arif_init";
    let named = arguments.text("session_id").zip(arguments.text("session_token"));
    let (id, token) = named.ok_or_else(|| Error::Refused(missing.into()))?;
    let (caller, expires) = runner.kernel().authenticate(id, token)?;
    runner.kernel().check_served_in(&caller, &door.cwd)?;
    let Some(client) = runner.api.client() else { return Ok((caller, expires)) };
    Ok((client.at_home(runner.machine(), caller, &door.cwd)?, expires))
}

/// Whether a call is about an action, and so needs the workspace.
fn stays_here(verb: &Verb, arguments: &Arguments) -> bool {
    verb.name == forge::VERB.name
        || (verb.name == judge::VERB.name && !judge::is_of_words(arguments))
}

/// Corrects a server's answer to `arif_init`: it knows neither the folder within the workspace nor
/// the project's policy.
fn localise(result: &mut Value, runner: &Runner, cwd: &Path) -> Result<()> {
    let constitution = json!(runner.constitution(cwd)?.hash());
    for (field, ours) in
        [("constitution_hash", constitution), ("cwd", json!(cwd.to_string_lossy()))]
    {
        result.get_mut(field).into_iter().for_each(|theirs| theirs.clone_from(&ours));
    }
    Ok(())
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
