//! The MCP door: arifOS's verbs over standard input and output.

mod arguments;
mod forge;
mod init;
mod input;
mod judge;
mod memory;
mod observe;
mod report;
mod route;
mod seal;
mod think;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use assize_kernel::{Caller, Cancel, Error, Kernel, Result, SessionState, Started};
use assize_record::{Hash, limits};
use rmcp::model::*;
use rmcp::service::RequestContext;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;

use arguments::{Arguments, Field};

const INSTRUCTIONS: &str = "Call arif_init once. For each change, call arif_judge with the exact \
    action, then arif_forge with the seal_verdict_id and manifest \"@judged\". Read the workspace \
    with arif_forge mode query. A HOLD waits for a person: go on with other work.";

const VERBS: [&Verb; 9] = [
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
struct Verb {
    name: &'static str,
    description: &'static str,
    /// Whether it can change anything outside Assize's own record.
    acts: bool,
    /// Whether what it does is destructive or permanent.
    destructive: bool,
    input: &'static [Field],
    /// Arguments that existing clients send. They are recorded, and not advertised.
    also: &'static [&'static str],
    output: &'static [Field],
    call: fn(&mut Call<'_>) -> Result<Value>,
}

/// One call of a tool.
struct Call<'a> {
    door: &'a Door,
    kernel: Kernel,
    arguments: Arguments,
    cancel: Cancel,
}

/// The server. Sessions live in the ledger, so all that it holds is the processes that it started.
#[derive(Clone)]
struct Door {
    cwd: PathBuf,
    started: Arc<Mutex<Vec<Background>>>,
    /// Cancelled once the client has gone.
    closed: Cancel,
}

/// The processes of one action's `start` steps.
struct Background {
    session: String,
    action: Hash,
    processes: Vec<Started>,
}

/// Serves one client, until it closes standard input. Sessions act in `cwd`.
pub fn serve(cwd: PathBuf) -> crate::cli::Result {
    // A wrong token is told to whoever starts the server, and not only at each call.
    Kernel::open()?.agent()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    runtime.block_on(async {
        let door = Door { cwd, started: Arc::default(), closed: Cancel::default() };
        let input = input::Input { stdin: tokio::io::stdin(), closed: door.closed.clone() };
        let transport = AsyncRwTransport::new_server(input, tokio::io::stdout());
        let transport = transport.with_max_line_length(limits::MESSAGE_BYTES);
        door.clone().serve(transport).await?.waiting().await?;
        if !door.started().is_empty() {
            door.tend(&mut Kernel::open()?, true)?;
        }
        Ok(())
    })
}

impl ServerHandler for Door {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("assize", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(VERBS.iter().map(|verb| verb.tool()).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let unknown =
            || ErrorData::invalid_params(format!("there is no tool named {}", request.name), None);
        let verb = *VERBS.iter().find(|verb| verb.name == request.name).ok_or_else(unknown)?;
        let (door, cancel) = (self.clone(), self.closed.child());
        let on_cancellation = cancel.clone();
        let call = move || {
            let arguments = Arguments::check(verb, request.arguments.unwrap_or_default())?;
            (verb.call)(&mut Call { door: &door, kernel: Kernel::open()?, arguments, cancel })
        };
        let error = |message: String| CallToolResult::error(vec![ContentBlock::text(message)]);
        let mut running = tokio::task::spawn_blocking(call);
        let ended = match context.ct.run_until_cancelled(&mut running).await {
            Some(ended) => ended,
            None => {
                on_cancellation.cancel();
                running.await
            }
        };
        Ok(match ended {
            Ok(Ok(result)) => CallToolResult::structured(without_empty(result)),
            Ok(Err(refusal)) => error(refusal.to_string()),
            Err(panic) => error(format!("Assize failed, which is no yes: {panic}")),
        }
        .into())
    }
}

impl Verb {
    fn tool(&self) -> Tool {
        let annotations = ToolAnnotations::new().read_only(!self.acts && !self.destructive);
        let annotations = annotations.destructive(self.destructive).open_world(self.acts);
        Tool::new(self.name, self.description, arguments::schema(self.input))
            .with_raw_output_schema(arguments::schema(self.output).into())
            .with_annotations(annotations)
    }
}

impl Call<'_> {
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
        self.kernel.authenticate(id, token)
    }
}

impl Door {
    fn started(&self) -> MutexGuard<'_, Vec<Background>> {
        self.started.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends the processes of sessions that are over, or with `all` of every session, and has the
    /// kernel record what any process has changed meanwhile.
    fn tend(&self, kernel: &mut Kernel, all: bool) -> Result<()> {
        let mut started = self.started();
        for Background { session, processes, .. } in started.iter_mut() {
            if all || kernel.session_state(session)? != SessionState::Live {
                processes.clear();
            }
        }
        let caught_up =
            started.iter().rev().try_for_each(|background| kernel.catch_up(background.action));
        started.retain(|background| !background.processes.is_empty());
        caught_up
    }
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
