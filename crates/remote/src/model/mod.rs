//! One structured answer from a model, with a timeout and retries.

mod settings;
mod wire;

use std::collections::BTreeMap;
use std::time::Duration;

use assize_record::text;
use assize_secrets as secrets;
use reqwest::{Client, StatusCode};
use serde_json::Value;

use self::settings::Resolved;
use self::wire::{Ended, Wire};
pub use settings::ModelSettings;

/// The waits before each retry, where the server names none.
const WAITS: [Duration; 3] =
    [Duration::from_millis(500), Duration::from_secs(2), Duration::from_secs(8)];
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// How often a call looks whether it is cancelled.
const POLL: Duration = Duration::from_millis(50);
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
    pub schema: &'a Value,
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
        let client = web.map_err(|error| cannot(&error))?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        Ok(Self { settings, client, runtime: runtime.map_err(|error| cannot(&error))? })
    }

    /// The model and its host, for the record.
    pub fn name(&self) -> String {
        format!("{} at {}", self.settings.name, self.settings.url.host_str().unwrap_or_default())
    }

    /// Asks for one answer that fits the request's schema. It gives up once `cancelled` says so.
    pub fn answer(
        &self,
        request: &Request<'_>,
        cancelled: &dyn Fn() -> bool,
    ) -> Result<Reply, Error> {
        let watch = async {
            while !cancelled() {
                tokio::time::sleep(POLL).await;
            }
            Err("the question was cancelled".to_owned())
        };
        let answer = self.runtime.block_on(async {
            tokio::select! { biased; ended = watch => ended, ended = self.exchange(request) => ended }
        });
        answer.map_err(|cause| {
            // Some servers repeat a wrong key in their complaint.
            let key = self.settings.key.iter();
            let cause =
                key.fold(secrets::mask(&cause), |cause, key| cause.replace(key, secrets::MASK));
            Error::Call {
                model: self.name(),
                cause: text::line(&text::clip(&cause, 500)).into_owned(),
            }
        })
    }

    async fn exchange(&self, request: &Request<'_>) -> Result<Reply, String> {
        let Resolved { wire, name, .. } = &self.settings;
        let mut most = None;
        if *wire == Wire::Ollama {
            let shown = self.post("show", &serde_json::json!({ "model": name })).await;
            most = shown.ok().and_then(|shown| wire::context_length(&shown));
        }
        let (path, body) = wire.request(&self.settings, request, most)?;
        let mut waits = WAITS.into_iter();
        let answer = loop {
            match self.post(path, &body).await {
                Ok(answer) => break answer,
                Err(failure) => match waits.next().and_then(|usual| failure.wait(usual)) {
                    Some(wait) => tokio::time::sleep(wait).await,
                    None => return Err(self.explain(&failure)),
                },
            }
        };
        let (reply, ended) = wire.reply(&answer, &body);
        Err(match ended {
            Ended::CutOff => "it was cut off; raise output_tokens under [model] in config.toml, or the server's limit",
            Ended::Overflowed => wire::TOO_LONG,
            Ended::Declined => "it declined",
            Ended::Whole if reply.text.trim().is_empty() => "its reply held no text; it may have declined, or not be loaded",
            Ended::Whole => return Ok(reply),
        }
        .into())
    }

    async fn post(&self, path: &str, body: &Value) -> Result<Value, Failure> {
        let Resolved { wire, url, key, .. } = &self.settings;
        let request = self.client.post(format!("{url}{path}")).json(body);
        let answer =
            wire.authorise(request, key.as_deref()).send().await.map_err(Failure::Transport)?;
        let asked =
            answer.headers().get("retry-after").and_then(|it| it.to_str().ok()?.parse().ok());
        match answer.status() {
            status if status.is_success() => answer.json().await.map_err(Failure::Transport),
            status => Err(Failure::Status(status, asked, answer.text().await.unwrap_or_default())),
        }
    }

    fn explain(&self, failure: &Failure) -> String {
        match failure {
            Failure::Transport(error) if error.is_connect() => {
                "its server cannot be reached; check that it runs, and ASSIZE_MODEL_URL".into()
            }
            Failure::Transport(error) if error.is_timeout() => {
                let seconds = self.settings.timeout.as_secs();
                format!(
                    "it timed out after {seconds} s; raise timeout_seconds under [model] in config.toml"
                )
            }
            Failure::Transport(error) => crate::http::cause(error),
            Failure::Status(status, _, body) => {
                let advice = match (status.as_u16(), &self.settings.key_variable) {
                    (401 | 403, Some(variable)) => format!(" (check {variable})"),
                    (404, _) => {
                        " (check the model's name and URL; Ollama needs `ollama pull`)".into()
                    }
                    _ => String::new(),
                };
                format!("{status}{advice}: {body}")
            }
        }
    }
}

enum Failure {
    Transport(reqwest::Error),
    /// With the seconds that the server asks us to wait, and what it says.
    Status(StatusCode, Option<u64>, String),
}

impl Failure {
    /// How long to wait before trying again, if that could help. After a timeout it would not.
    fn wait(&self, usual: Duration) -> Option<Duration> {
        let (passing, asked) = match self {
            Self::Status(status, asked, _) => {
                (status.is_server_error() || matches!(status.as_u16(), 408 | 429), *asked)
            }
            Self::Transport(error) => {
                (!error.is_timeout() && !error.is_connect() && !error.is_decode(), None)
            }
        };
        Some(asked.map_or(usual, Duration::from_secs))
            .filter(|wait| passing && *wait <= LONGEST_WAIT)
    }
}

impl From<Error> for assize_record::error::Error {
    fn from(error: Error) -> Self {
        Self::Peer(error.to_string())
    }
}
