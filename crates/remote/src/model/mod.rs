//! One structured answer from a model, with a timeout and retries.

mod settings;

use std::collections::BTreeMap;
use std::time::Duration;

use assize_record::{secrets, text};
use genai::chat::{ChatMessage, ChatOptions, ChatRequest, JsonSpec, StopReason};
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, ModelIden, ServiceTarget, webc};
use serde_json::Value;

pub use settings::ModelSettings;
use settings::Resolved;

/// The waits before each retry, where the server names none.
const WAITS: [Duration; 3] =
    [Duration::from_millis(500), Duration::from_secs(2), Duration::from_secs(8)];
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Why a model gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// None is named.
    #[error(
        "no model is configured. Set ASSIZE_MODEL to anthropic:NAME (with ANTHROPIC_API_KEY), \
         openai:NAME (with OPENAI_API_KEY) or ollama:NAME, and ASSIZE_MODEL_URL for a server of \
         your own such as llama.cpp. To reason without one, use `assize act frame`"
    )]
    Unset,
    /// The settings are wrong.
    #[error("{0}")]
    Settings(String),
    /// The call failed, after any retries.
    #[error("the model {model} gave no answer: {cause}")]
    Call {
        /// The model and its host.
        model: String,
        /// What went wrong, and what to do.
        cause: String,
    },
}

/// A language model behind an API.
pub struct Model {
    settings: Resolved,
    client: Client,
    runtime: tokio::runtime::Runtime,
}

/// All that the model is given.
pub struct Request<'a> {
    /// Its instructions.
    pub system: &'a str,
    /// The exchange so far.
    pub messages: &'a [Message],
    /// The name of what it is to write.
    pub name: &'a str,
    /// The JSON Schema of that.
    pub schema: Value,
}

/// A part of an exchange.
#[derive(Clone, Debug)]
pub enum Message {
    /// From the kernel.
    Kernel(String),
    /// From the model, earlier.
    Model(String),
}

/// What the model wrote, and what the server counted.
#[derive(Clone, Debug)]
pub struct Reply {
    /// The text, which should be JSON.
    pub text: String,
    /// Tokens read.
    pub input_tokens: Option<u64>,
    /// Tokens written.
    pub output_tokens: Option<u64>,
}

impl Model {
    /// Prepares a client. Nothing is sent yet.
    pub fn new(settings: ModelSettings, env: &BTreeMap<String, String>) -> Result<Self, Error> {
        let settings = settings.resolve(env)?;
        let cannot = |error: &dyn std::fmt::Display| {
            Error::Settings(format!("no client can be made: {error}"))
        };
        let web = crate::http::client(&settings.url);
        let web = web.timeout(settings.timeout).connect_timeout(CONNECT_TIMEOUT).build();
        let client = Client::builder().with_reqwest(web.map_err(|error| cannot(&error))?).build();
        let client = client.map_err(|error| cannot(&error))?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        Ok(Self { settings, client, runtime: runtime.map_err(|error| cannot(&error))? })
    }

    /// The model and its host, for the record.
    pub fn name(&self) -> String {
        format!("{} at {}", self.settings.name, self.settings.url.host_str().unwrap_or_default())
    }

    /// Asks for one answer that fits the request's schema.
    pub fn answer(&self, request: &Request<'_>) -> Result<Reply, Error> {
        let Resolved { wire, name, url, key, .. } = &self.settings;
        let target = ServiceTarget {
            endpoint: Endpoint::from_owned(url.as_str()),
            // The wire formats want some key, and a local server takes any.
            auth: AuthData::from_single(key.as_deref().unwrap_or("none")),
            model: ModelIden::new(*wire, name.as_str()),
        };
        let messages = request.messages.iter().map(|message| match message {
            Message::Kernel(text) => ChatMessage::user(text),
            Message::Model(text) => ChatMessage::assistant(text),
        });
        let chat = ChatRequest::new(messages.collect()).with_system(request.system);
        let format = JsonSpec::new(request.name, request.schema.clone());
        let options = ChatOptions::default()
            .with_response_format(format)
            .with_max_tokens(self.settings.output_tokens);
        let options = options.with_normalize_reasoning_content(true);

        let mut waits = WAITS.into_iter();
        let response = loop {
            let call = self.client.exec_chat(target.clone(), chat.clone(), Some(&options));
            match self.runtime.block_on(call) {
                Ok(response) => break response,
                Err(error) => match waits.next().and_then(|usual| wait(&error, usual)) {
                    Some(wait) => std::thread::sleep(wait),
                    None => return Err(self.failure(&error)),
                },
            }
        };
        let count = |tokens: Option<i32>| tokens.and_then(|tokens| tokens.try_into().ok());
        let (input_tokens, output_tokens) =
            (count(response.usage.prompt_tokens), count(response.usage.completion_tokens));
        let text = response.texts().concat();
        let cause = match response.stop_reason {
            Some(StopReason::MaxTokens(_)) => {
                "it was cut off; raise output_tokens under [model] in config.toml, or the server's limit"
            }
            Some(StopReason::ContentFilter(_)) => "it declined",
            _ if text.trim().is_empty() => {
                "its reply held no text; it may have declined, or not be loaded"
            }
            _ => return Ok(Reply { text, input_tokens, output_tokens }),
        };
        Err(Error::Call { model: self.name(), cause: cause.into() })
    }

    fn failure(&self, error: &genai::Error) -> Error {
        let cause = match transport(error) {
            Some(webc::Error::Reqwest(error)) if error.is_connect() => {
                "its server cannot be reached; check that it runs, and ASSIZE_MODEL_URL".into()
            }
            Some(webc::Error::Reqwest(error)) if error.is_timeout() => {
                let seconds = self.settings.timeout.as_secs();
                format!(
                    "it timed out after {seconds} s; raise timeout_seconds under [model] in config.toml"
                )
            }
            Some(webc::Error::ResponseFailedStatus { status, body, .. }) => {
                let advice = match (status.as_u16(), &self.settings.key_variable) {
                    (401 | 403, Some(variable)) => format!(" (check {variable})"),
                    (404, _) => {
                        " (check the model's name and URL; Ollama needs `ollama pull`)".into()
                    }
                    _ => String::new(),
                };
                format!("{status}{advice}: {body}")
            }
            _ => error.to_string(),
        };
        // Some servers repeat a wrong key in their complaint.
        let key = self.settings.key.iter();
        let cause = key.fold(secrets::mask(&cause), |cause, key| cause.replace(key, secrets::MASK));
        Error::Call { model: self.name(), cause: text::line(&text::clip(&cause, 500)).into_owned() }
    }
}

fn transport(error: &genai::Error) -> Option<&webc::Error> {
    match error {
        genai::Error::WebModelCall { webc_error, .. } => Some(webc_error),
        _ => None,
    }
}

/// How long to wait before trying again, if that could help. After a timeout it would not.
fn wait(error: &genai::Error, usual: Duration) -> Option<Duration> {
    let passing = match (error.status(), transport(error)?) {
        (Some(status), _) => status.is_server_error() || matches!(status.as_u16(), 408 | 429),
        (None, webc::Error::Reqwest(error)) => !error.is_timeout() && !error.is_connect(),
        (None, _) => false,
    };
    let asked =
        error.headers().and_then(|headers| headers.get("retry-after")?.to_str().ok()?.parse().ok());
    Some(asked.map_or(usual, Duration::from_secs)).filter(|wait| passing && *wait <= LONGEST_WAIT)
}

impl From<Error> for assize_record::error::Error {
    fn from(error: Error) -> Self {
        Self::Peer(error.to_string())
    }
}
