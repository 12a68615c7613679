//! The protocol: each request of a client and what answers it, and the watch on standard input.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::path::PathBuf;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use assize_kernel::is_distant;
use assize_record::error::{Error, Result};
use assize_record::json::Census;
use assize_record::limits::{self, MESSAGE_BYTES, MESSAGE_VALUES};
use assize_runner::{Cancel, PLACE, Pool, Runner};
use rmcp::model::*;
use rmcp::service::RequestContext;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::json;
use tokio::io::{AsyncRead, ReadBuf, Stdin};

use crate::door::{Bearer, Door, lend_to};
use crate::tools::VERBS;
use crate::{hold_link, prompts, resources};

const INSTRUCTIONS: &str = "Call arif_init once. For each change, call arif_judge with the exact \
    action, then arif_forge with the seal_verdict_id and manifest \"@judged\". Read the workspace \
    with arif_forge mode query. A HOLD waits for a person: go on with other work.";

type Incoming = RequestContext<RoleServer>;
type Paging = Option<PaginatedRequestParams>;
type Answer<T> = Result<T, ErrorData>;

/// Serves one client, until it closes standard input. Sessions act in `cwd`.
pub fn serve(cwd: PathBuf) -> Result<(), Box<dyn std::error::Error>> {
    let door = Door::new(cwd, Pool::default(), None);
    // A wrong token is told to whoever starts the server, and not only at each call.
    door.pool.lend(|runner| runner.kernel().agent())?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let served: Result<(), Box<dyn std::error::Error>> = runtime.block_on(async {
        let input = Input::new(door.closed.clone());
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

    async fn list_tools(&self, _: Paging, _: Incoming) -> Answer<ListToolsResult> {
        Ok(ListToolsResult::with_all_items(VERBS.iter().map(|verb| verb.tool()).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Incoming,
    ) -> Answer<CallToolResponse> {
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

    async fn list_resources(&self, _: Paging, _: Incoming) -> Answer<ListResourcesResult> {
        Ok(ListResourcesResult::with_all_items(resources::listed()))
    }

    async fn list_resource_templates(
        &self,
        _: Paging,
        _: Incoming,
    ) -> Answer<ListResourceTemplatesResult> {
        Ok(ListResourceTemplatesResult::with_all_items(vec![resources::template()]))
    }

    async fn read_resource(
        &self,
        ReadResourceRequestParams { uri, .. }: ReadResourceRequestParams,
        context: Incoming,
    ) -> Answer<ReadResourceResponse> {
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
        context: Incoming,
    ) -> Answer<CompleteResult> {
        let is_entry = r#ref.as_resource_uri() == Some(resources::ENTRY);
        let ids = self.with_runner(&context, move |_, runner| match argument.name.as_str() {
            "id" if !is_entry => Ok(Vec::new()),
            name => resources::ids(runner, name, &argument.value),
        });
        let ids = ids.await.map_err(|error| error.to_string()).and_then(CompletionInfo::new);
        ids.map(CompleteResult::new).map_err(|fault| ErrorData::internal_error(fault, None))
    }

    /// It sends no log messages, so every level is met.
    #[expect(deprecated, reason = "clients of the 2025 revisions still set a level")]
    async fn set_level(&self, _: SetLevelRequestParams, _: Incoming) -> Answer<()> {
        Ok(())
    }

    async fn list_prompts(&self, _: Paging, _: Incoming) -> Answer<ListPromptsResult> {
        Ok(ListPromptsResult::with_all_items(prompts::listed()))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: Incoming,
    ) -> Answer<GetPromptResponse> {
        let prompt = prompts::filled(&request.name, &request.arguments.unwrap_or_default());
        prompt.map(Into::into).map_err(|fault| ErrorData::invalid_params(fault, None))
    }
}

impl Door {
    /// Lends `work` a runner that acts for whoever made the request, on a thread that may block.
    async fn with_runner<T: Send + 'static>(
        &self,
        context: &Incoming,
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
fn attached<T: Clone + Send + Sync + 'static>(context: &Incoming) -> Option<T> {
    context.extensions.get::<http::request::Parts>()?.extensions.get().cloned()
}

/// The workspace of the client that handed a call over, if one did.
fn place(context: &Incoming) -> Result<Option<PathBuf>> {
    let Some(place) = context.meta.get(PLACE) else { return Ok(None) };
    let place = place.as_str().filter(|place| place.len() <= limits::NOTE_BYTES).map(PathBuf::from);
    let malformed = || Error::Input(format!("{PLACE} must be MACHINE:/PATH"));
    place.filter(|place| is_distant(place)).ok_or_else(malformed).map(Some)
}

/// Ends the running actions as soon as the client has gone. A host kills a server that lingers,
/// and their receipts must be sealed before then.
pub struct Input {
    stdin: Stdin,
    closed: Cancel,
    line: Line,
    whole_lines: VecDeque<u8>,
}

/// The message that is being read. Once it is past a limit, none of its text is kept.
#[derive(Default)]
struct Line {
    text: Vec<u8>,
    bytes: usize,
    census: Census,
}

impl Input {
    pub fn new(closed: Cancel) -> Self {
        let (line, whole_lines) = Default::default();
        Self { stdin: tokio::io::stdin(), closed, line, whole_lines }
    }
}

impl Line {
    fn is_over(&self) -> bool {
        self.bytes > MESSAGE_BYTES || self.census.values > MESSAGE_VALUES
    }

    fn add(&mut self, piece: &[u8]) {
        self.bytes = self.bytes.saturating_add(piece.len());
        self.census.count(piece);
        if self.is_over() { self.text = Vec::new() } else { self.text.extend(piece) }
    }

    /// A request past a limit is replaced by one whose method is the complaint. The server knows no
    /// such method, and its error repeats the name to the client. The transport's own limit would
    /// send no answer to a client that puts the id last, and so leave it waiting for ever.
    fn finish(self) -> Vec<u8> {
        if !self.is_over() {
            return self.text;
        }
        let method = format!(
            "the message is over the limit of {MESSAGE_BYTES} bytes or {MESSAGE_VALUES} values"
        );
        let stand_in = |id| format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "method": method}));
        self.census.id.map(stand_in).unwrap_or_default().into_bytes()
    }
}

impl AsyncRead for Input {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { stdin, closed, line, whole_lines } = self.get_mut();
        while whole_lines.is_empty() {
            let mut chunk = [0; 1 << 14];
            let mut chunk = ReadBuf::new(&mut chunk);
            ready!(Pin::new(&mut *stdin).poll_read(context, &mut chunk))?;
            if chunk.filled().is_empty() {
                closed.cancel();
                break;
            }
            for piece in chunk.filled().split_inclusive(|byte| *byte == b'\n') {
                line.add(piece);
                if piece.ends_with(b"\n") {
                    whole_lines.extend(std::mem::take(line).finish());
                }
            }
        }
        let count = whole_lines.read(buffer.initialize_unfilled())?;
        buffer.advance(count);
        Poll::Ready(Ok(()))
    }
}
