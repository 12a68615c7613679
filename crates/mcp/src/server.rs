//! The MCP door: arifOS's verbs over standard input and output, and over HTTP.

mod arguments;
mod background;
mod forge;
mod held;
mod init;
mod input;
mod judge;
mod memory;
mod observe;
mod prompts;
mod remote;
mod report;
mod resources;
mod route;
mod seal;
mod think;

use std::path::PathBuf;

use assize_kernel::{Caller, Cancel, Error, Kernel, Result};
use assize_record::limits;
use rmcp::model::*;
use rmcp::service::RequestContext;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Map, Value};

use crate::serve::{Bearer, Node, Pool};
use arguments::{Arguments, Field};
use background::Background;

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

/// The tools that change nothing here, and yet can reach the web, an organ or a webhook.
const OUTWARD: [&str; 4] =
    [observe::VERB.name, think::VERB.name, route::VERB.name, report::VERB.name];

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
    kernel: &'a mut Kernel,
    arguments: Arguments,
    cancel: Cancel,
}

/// The server. Sessions live in the ledger, so all that it holds is the processes that it started.
#[derive(Clone)]
pub struct Door {
    /// Where new sessions act.
    cwd: PathBuf,
    kernels: Pool,
    /// The HTTP server that it is part of. There each request says who calls.
    node: Option<Node>,
    background: Background,
    /// Cancelled once the client has gone, or the server stops.
    closed: Cancel,
}

/// Whether this server has a tool of that name.
pub fn has_tool(name: &str) -> bool {
    VERBS.iter().any(|verb| verb.name == name)
}

/// Serves one client, until it closes standard input. Sessions act in `cwd`.
pub fn serve(cwd: PathBuf) -> crate::cli::Result {
    let door = Door::new(cwd, None);
    // A wrong token is told to whoever starts the server, and not only at each call.
    door.kernels.lend(|kernel| kernel.agent())?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let served: crate::cli::Result = runtime.block_on(async {
        let input = input::Input::new(door.closed.clone());
        let transport = AsyncRwTransport::new_server(input, tokio::io::stdout());
        let transport = transport.with_max_line_length(limits::MESSAGE_BYTES);
        door.clone().serve(transport).await?.waiting().await?;
        Ok(())
    });
    door.end_processes()?;
    served
}

impl ServerHandler for Door {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder().enable_completions().enable_prompts();
        ServerConfig::new(capabilities.enable_resources().enable_tools().build())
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
        if let Some(state) = &request.request_state {
            return held::resume(state);
        }
        let cancel = attached::<Cancel>(&context).unwrap_or_else(|| self.cancel());
        let on_cancellation = cancel.clone();
        let given = request.arguments.unwrap_or_default();
        let call = move |door: &Door, kernel: &mut Kernel| verb.answer(door, kernel, given, cancel);
        let mut running = std::pin::pin!(self.with_kernel(&context, call));
        let ended = match context.ct.run_until_cancelled(&mut running).await {
            Some(ended) => ended,
            None => {
                on_cancellation.cancel();
                running.await
            }
        };
        if let Some(node) = &self.node {
            node.metrics().count_call(verb.name, ended.as_ref().ok());
        }
        Ok(match ended {
            Ok(result) => held::answer(result, &context).await,
            Err(refusal) => {
                CallToolResult::error(vec![ContentBlock::text(refusal.to_string())]).into()
            }
        })
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        Ok(ListResourcesResult::with_all_items(resources::listed()))
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        Ok(ListResourceTemplatesResult::with_all_items(vec![resources::template()]))
    }

    async fn read_resource(
        &self,
        ReadResourceRequestParams { uri, .. }: ReadResourceRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let asked = Some(serde_json::json!({ "uri": uri }));
        let read = self
            .with_kernel(&context, move |door, kernel| resources::read(kernel, &door.cwd, &uri));
        match read.await {
            Ok(contents) => Ok(ReadResourceResult::new(contents).into()),
            Err(Error::Input(fault)) => Err(ErrorData::resource_not_found(fault, asked)),
            Err(error) => Err(ErrorData::internal_error(error.to_string(), asked)),
        }
    }

    async fn complete(
        &self,
        CompleteRequestParams { r#ref, argument, .. }: CompleteRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CompleteResult, ErrorData> {
        let is_entry = r#ref.as_resource_uri() == Some(resources::ENTRY);
        let ids = self.with_kernel(&context, move |_, kernel| match argument.name.as_str() {
            "id" if is_entry => resources::entry_ids(kernel, &argument.value),
            "hold_id" => resources::hold_ids(kernel, &argument.value),
            _ => Ok(Vec::new()),
        });
        let ids = ids.await.map_err(|error| error.to_string()).and_then(CompletionInfo::new);
        ids.map(CompleteResult::new).map_err(|fault| ErrorData::internal_error(fault, None))
    }

    /// It sends no log messages, so every level is met.
    #[expect(deprecated, reason = "clients of the 2025 revisions still set a level")]
    async fn set_level(
        &self,
        _: SetLevelRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        Ok(ListPromptsResult::with_all_items(prompts::listed()))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        let prompt = prompts::filled(&request.name, &request.arguments.unwrap_or_default());
        prompt.map(Into::into).map_err(|fault| ErrorData::invalid_params(fault, None))
    }
}

impl Verb {
    /// Checks a call's arguments and carries it out: here or, in remote mode, on the server.
    fn answer(
        &self,
        door: &Door,
        kernel: &mut Kernel,
        given: Map<String, Value>,
        cancel: Cancel,
    ) -> Result<Value> {
        let for_server = kernel.server().map(|_| given.clone());
        let mut call = Call { door, kernel, arguments: Arguments::check(self, given)?, cancel };
        let result = match for_server.filter(|_| !remote::stays_here(self, &call.arguments)) {
            Some(given) => remote::hand_over(&mut call, self, given)?,
            None => init::attribute(&mut call, self).and_then(|()| (self.call)(&mut call))?,
        };
        Ok(without_empty(held::linked(&call, result)))
    }

    fn tool(&self) -> Tool {
        let open_world = self.acts || OUTWARD.contains(&self.name);
        let annotations = ToolAnnotations::new().read_only(!self.acts && !self.destructive);
        let annotations = annotations.destructive(self.destructive).open_world(open_world);
        Tool::new(self.name, self.description, arguments::schema(self.input))
            .with_raw_output_schema(held::with_link(arguments::schema(self.output)).into())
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
        let (caller, expires) = self.kernel.authenticate(id, token)?;
        self.kernel.check_served_in(&caller, &self.door.cwd)?;
        Ok((self.kernel.at_home(caller, &self.door.cwd)?, expires))
    }
}

impl Door {
    /// A door whose sessions act in `cwd`.
    pub fn new(cwd: PathBuf, node: Option<Node>) -> Self {
        let kernels = node.as_ref().map(|node| node.pool().clone()).unwrap_or_default();
        Self { cwd, kernels, node, background: Background::default(), closed: Cancel::default() }
    }

    /// What ends one call's action. Closing the door does so too.
    pub fn cancel(&self) -> Cancel {
        self.closed.child()
    }

    /// Ends the actions that are running, so that their receipts are sealed.
    pub fn close(&self) {
        self.closed.cancel();
    }

    /// Ends the processes of sessions that have lapsed, even if no further call comes.
    pub fn reap(&self, kernel: &mut Kernel) -> Result<()> {
        if self.background.has_lapsed(kernel)? { self.background.settle(kernel) } else { Ok(()) }
    }

    /// Ends every process that a session started.
    pub fn end_processes(&self) -> Result<()> {
        let any = self.background.end_all();
        if any { self.kernels.lend(|kernel| self.background.settle(kernel)) } else { Ok(()) }
    }

    /// Lends `work` a kernel that acts for whoever made the request, on a thread that may block.
    async fn with_kernel<T: Send + 'static>(
        &self,
        context: &RequestContext<RoleServer>,
        work: impl FnOnce(&Self, &mut Kernel) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let bearer = attached::<Bearer>(context);
        if self.node.is_some() && bearer.is_none() {
            return Err(Error::Refused("F11 Auth: the request was not authenticated".into()));
        }
        let door =
            Self { cwd: remote::place(context)?.unwrap_or(self.cwd.clone()), ..self.clone() };
        crate::serve::blocking(move || {
            door.kernels.lend(|kernel| {
                if let Some(Bearer(token)) = bearer {
                    kernel.present(token.as_deref());
                }
                work(&door, kernel)
            })
        })
        .await
    }
}

/// What the HTTP server has noted on a request.
fn attached<T: Clone + Send + Sync + 'static>(context: &RequestContext<RoleServer>) -> Option<T> {
    context.extensions.get::<axum::http::request::Parts>()?.extensions.get().cloned()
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
