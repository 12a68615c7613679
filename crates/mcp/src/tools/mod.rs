//! `assize mcp` in remote mode. Actions are looked at and run here, and the server answers the rest.

use std::path::PathBuf;

use assize_kernel::relay::{PLACE, is_distant};
use assize_kernel::{Error, Result};
use assize_record::limits;
use rmcp::RoleServer;
use rmcp::service::RequestContext;
use serde_json::{Map, Value, json};

use super::{Arguments, Call, Verb, forge, init, judge};

/// Whether a call is about an action, and so needs the workspace.
pub(super) fn stays_here(verb: &Verb, arguments: &Arguments) -> bool {
    verb.name == forge::VERB.name
        || (verb.name == judge::VERB.name && !judge::is_of_words(arguments))
}

/// Has the server answer a call.
pub(super) fn hand_over(
    Call { door, kernel, .. }: &mut Call<'_>,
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

/// The workspace of the client that handed a call over, if one did.
pub(super) fn place(context: &RequestContext<RoleServer>) -> Result<Option<PathBuf>> {
    let Some(place) = context.meta.get(PLACE) else { return Ok(None) };
    let place = place.as_str().filter(|place| place.len() <= limits::NOTE_BYTES).map(PathBuf::from);
    let malformed = || Error::Input(format!("{PLACE} must be MACHINE:/PATH"));
    place.filter(|place| is_distant(place)).ok_or_else(malformed).map(Some)
}
