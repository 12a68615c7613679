//! Brings a hold to a person: the link to it in the portal, which a client may offer to open.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use assize_record::json::merged;
use assize_runner::Runner;
use rmcp::model::*;
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use serde_json::{Map, Value, json};
use tempfile::NamedTempFile;
use url::Url;

use crate::door::Door;

/// The folder in the store in which each server of a home has a file with its URL, locked while it runs.
const SERVERS: &str = "servers";
/// The field of a result that holds the link.
const LINK: &str = "hold_url";
const MESSAGE: &str = "Assize holds this until a person decides. Open it to approve or deny it.";
/// An agent that nobody attends must get its verdict, and go on with other work.
const PATIENCE: Duration = Duration::from_secs(20);

/// An output schema with the link, if it has a `hold_id`.
pub fn with_link(mut schema: Map<String, Value>) -> Map<String, Value> {
    if let Some(Value::Object(fields)) = schema.get_mut("properties")
        && fields.contains_key("hold_id")
    {
        let about = "Where a person decides. Show it to the user";
        fields.insert(LINK.into(), json!({ "type": "string", "description": about }));
    }
    schema
}

/// A result with the link, if it has a `hold_id` and a server runs for this home.
pub fn linked(door: &Door, runner: &Runner, result: Value) -> Value {
    let link = result.get("hold_id").and_then(Value::as_str).and_then(|id| {
        let own = door.http.as_ref().map(|http| http.url.clone());
        let ours = own.or_else(|| runner.api.client()?.url().parse().ok());
        let running =
            || servers(&runner.machine().store).find_map(|(_, url, runs)| runs.then_some(url));
        ours.or_else(running)?.join(&format!("holds/{id}")).ok()
    });
    merged(result, json!({ LINK: link.map(String::from) }))
}

/// Answers a call with `result`. A client that can open a link is first asked to.
pub async fn answer(result: Value, context: &RequestContext<RoleServer>) -> CallToolResponse {
    let opens = || context.client_capabilities()?.elicitation?.url;
    let text = |name| result.get(name).and_then(Value::as_str).map(str::to_owned);
    if let (Some(url), Some(id)) = (text(LINK), text("hold_id"))
        && opens().is_some()
    {
        let ask = |elicitation_id| ElicitRequestParams::UrlElicitationParams {
            meta: None,
            message: MESSAGE.into(),
            url,
            elicitation_id,
        };
        // Since this revision a server asks by its result, and the client calls again.
        let by_result = ProtocolVersion::V_2026_07_28;
        if context.protocol_version().is_some_and(|used| used.as_str() >= by_result.as_str()) {
            let request = InputRequest::Elicitation(ElicitRequest::new(ask(String::new())));
            let requests = InputRequests::from([("hold".into(), request)]);
            return InputRequiredResult::new(Some(requests), Some(result.to_string())).into();
        }
        // Whatever the answer, it is no approval, and the verdict stands.
        context.peer.create_elicitation_with_timeout(ask(id), Some(PATIENCE)).await.ok();
    }
    CallToolResult::structured(result).into()
}

/// The result of the call that [`answer`] interrupted, so that nothing is done twice. It goes only
/// to the client that sent it, and nothing is decided by it.
pub fn resume(state: &str) -> Result<CallToolResponse, ErrorData> {
    let result = serde_json::from_str::<Value>(state).ok();
    let held = result.filter(|result| result.get(LINK).is_some());
    let foreign = || ErrorData::invalid_params("that requestState is not from this server", None);
    Ok(CallToolResult::structured(held.ok_or_else(foreign)?).into())
}

/// Announces a server at `url`, until the file is dropped or this process dies.
pub fn announce(store: &Path, url: &Url) -> io::Result<NamedTempFile> {
    fs::create_dir_all(store.join(SERVERS))?;
    for (dead, ..) in servers(store).filter(|(.., runs)| !runs) {
        // Another server may have been quicker.
        fs::remove_file(dead).ok();
    }
    let mut file = NamedTempFile::new_in(store.join(SERVERS))?;
    file.as_file().lock()?;
    file.write_all(url.as_str().as_bytes())?;
    Ok(file)
}

/// Each file that names a server, with the URL and whether that server still runs.
fn servers(store: &Path) -> impl Iterator<Item = (PathBuf, Url, bool)> {
    fs::read_dir(store.join(SERVERS)).into_iter().flatten().flatten().filter_map(|entry| {
        let file = File::open(entry.path()).ok()?;
        let url = io::read_to_string(&file).ok()?.parse().ok()?;
        Some((entry.path(), url, file.try_lock_shared().is_err()))
    })
}
