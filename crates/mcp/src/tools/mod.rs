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

use assize_kernel::{Caller, Cancel, Error, Kernel, LazyEncoder, Result};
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
    kernel: &'a mut Kernel,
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
        kernel: &mut Kernel,
        given: Map<String, Value>,
        cancel: Cancel,
    ) -> Result<Value> {
        let for_server = kernel.server().map(|_| given.clone());
        let mut call = ToolCall { door, kernel, arguments: Arguments::check(self, given)?, cancel };
        let result = match for_server.filter(|_| !stays_here(self, &call.arguments)) {
            Some(given) => hand_over(&mut call, self, given)?,
            None => init::attribute(&mut call, self).and_then(|()| (self.call)(&mut call))?,
        };
        Ok(without_empty(hold_link::linked(door, call.kernel, result)))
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
        let (caller, expires) = self.kernel.authenticate(id, token)?;
        self.kernel.check_served_in(&caller, &self.door.cwd)?;
        Ok((self.kernel.at_home(caller, &self.door.cwd)?, expires))
    }
}

/// Whether a call is about an action, and so needs the workspace.
fn stays_here(verb: &Verb, arguments: &Arguments) -> bool {
    verb.name == forge::VERB.name
        || (verb.name == judge::VERB.name && !judge::is_of_words(arguments))
}

/// Has the server answer a call.
fn hand_over(
    ToolCall { door, kernel, .. }: &mut ToolCall<'_>,
    verb: &Verb,
    arguments: Map<String, Value>,
) -> Result<Value> {
    let mut result = kernel.hand_over(verb.name, arguments, &door.cwd)?;
    if verb.name == init::VERB.name {
        // The server knows neither the folder within the workspace nor the project's policy.
        let constitution = json!(kernel.constitution(&door.cwd)?.hash());
        let cwd = json!(door.cwd.to_string_lossy());
        for (field, ours) in [("constitution_hash", constitution), ("cwd", cwd)] {
            result.get_mut(field).into_iter().for_each(|theirs| theirs.clone_from(&ours));
        }
    }
    // It may have closed the session.
    door.reap(kernel).map(|()| result)
}

/// The encoder, with nobody to tell of its progress.
fn encoder(kernel: &Kernel) -> LazyEncoder {
    kernel.encoder(std::rc::Rc::new(drop))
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
