//! The protocol: each request of a client, and what answers it.

use std::path::PathBuf;

use assize_kernel::is_distant;
use assize_record::error::{Error, Result};
use assize_record::limits;
use assize_runner::{Cancel, PLACE, Pool, Runner};
use rmcp::model::*;
use rmcp::service::RequestContext;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

use crate::door::{Bearer, Door, lend_to};
use crate::tools::VERBS;
use crate::{hold_link, input, prompts, resources};

const INSTRUCTIONS: &str = "Call arif_init once. For each change, call arif_judge with the exact \
    action, then arif_forge with the seal_verdict_id and manifest \"@judged\". Read the workspace \
    with arif_forge mode query. A HOLD waits for a person: go on with other work.";

/// Serves one client, until it closes standard input. Sessions act in `cwd`.
pub fn serve(cwd: PathBuf) -> Result<(), Box<dyn std::error::Error>> {
    let door = Door::new(cwd, Pool::default(), None);
    // A wrong token is told to whoever starts the server, and not only at each call.
    door.pool.lend(|runner| runner.kernel().agent())?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let served: Result<(), Box<dyn std::error::Error>> = runtime.block_on(async {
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
            return hold_link::resume(state);
        }
        let cancel = attached::<Cancel>(&context).unwrap_or_else(|| self.cancel());
        let on_cancellation = cancel.clone();
        let given = request.arguments.unwrap_or_default();
        let call = move |door: &Door, runner: &mut Runner| verb.answer(door, runner, given, cancel);
        let mut running = std::pin::pin!(self.with_runner(&context, call));
        let ended = match context.ct.run_until_cancelled(&mut running).await {
            Some(ended) => ended,
            None => {
                on_cancellation.cancel();
                running.await
            }
        };
        if let Some(http) = &self.http {
            (http.on_call)(verb.name, ended.as_ref().ok());
        }
        Ok(match ended {
            Ok(result) => hold_link::answer(result, &context).await,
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
            .with_runner(&context, move |door, runner| resources::read(runner, &door.cwd, &uri));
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
        let ids = self.with_runner(&context, move |_, runner| match argument.name.as_str() {
            "id" if is_entry => resources::entry_ids(runner, &argument.value),
            "hold_id" => resources::hold_ids(runner, &argument.value),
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

impl Door {
    /// Lends `work` a runner that acts for whoever made the request, on a thread that may block.
    async fn with_runner<T: Send + 'static>(
        &self,
        context: &RequestContext<RoleServer>,
        work: impl FnOnce(&Self, &mut Runner) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let bearer = attached::<Bearer>(context);
        if self.http.is_some() && bearer.is_none() {
            return Err(Error::Refused("F11 Auth: the request was not authenticated".into()));
        }
        let door = Self { cwd: place(context)?.unwrap_or(self.cwd.clone()), ..self.clone() };
        lend_to(self.pool.clone(), bearer, move |runner| work(&door, runner)).await
    }
}

/// What the HTTP server has noted on a request.
fn attached<T: Clone + Send + Sync + 'static>(context: &RequestContext<RoleServer>) -> Option<T> {
    context.extensions.get::<http::request::Parts>()?.extensions.get().cloned()
}

/// The workspace of the client that handed a call over, if one did.
fn place(context: &RequestContext<RoleServer>) -> Result<Option<PathBuf>> {
    let Some(place) = context.meta.get(PLACE) else { return Ok(None) };
    let place = place.as_str().filter(|place| place.len() <= limits::NOTE_BYTES).map(PathBuf::from);
    let malformed = || Error::Input(format!("{PLACE} must be MACHINE:/PATH"));
    place.filter(|place| is_distant(place)).ok_or_else(malformed).map(Some)
}
