//! One structured answer from a model, with a timeout and retries, and the choice of that model.

use std::collections::BTreeMap;
use std::time::Duration;

use assize_record::text;
use assize_secrets as secrets;
use genai::adapter::AdapterKind;
use genai::chat::{ChatMessage, ChatOptions, ChatRequest, JsonSpec, StopReason};
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, ModelIden, ServiceTarget, webc};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::http;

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
        // Some servers only enforce a schema and do not show it, yet its definitions are the point.
        let Request { system, schema, .. } = *request;
        let system = format!("{system}\nWrite one JSON object that fits this schema:\n{schema}");
        let chat = ChatRequest::new(messages.collect()).with_system(system);
        let format = JsonSpec::new(request.name, schema.clone());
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

/// A small model on a CPU can take minutes over one answer.
const TIMEOUT_SECONDS: u64 = 600;
/// Ends a model that repeats itself, and leaves room for one that thinks first.
const OUTPUT_TOKENS: u32 = 8192;

/// A way to speak to models, and where its maker serves them.
struct Provider {
    name: &'static str,
    wire: AdapterKind,
    url: &'static str,
    /// The variables that its own tools read.
    url_variable: &'static str,
    key_variable: Option<&'static str>,
}

const PROVIDERS: &[Provider] = &[
    Provider {
        name: "anthropic",
        wire: AdapterKind::Anthropic,
        url: "https://api.anthropic.com",
        url_variable: "ANTHROPIC_BASE_URL",
        key_variable: Some("ANTHROPIC_API_KEY"),
    },
    Provider {
        name: "openai",
        wire: AdapterKind::OpenAI,
        url: "https://api.openai.com",
        url_variable: "OPENAI_BASE_URL",
        key_variable: Some("OPENAI_API_KEY"),
    },
    Provider {
        name: "ollama",
        wire: AdapterKind::OpenAI,
        url: "http://localhost:11434",
        url_variable: "OLLAMA_BASE_URL",
        key_variable: None,
    },
];

/// A choice of model: from flags, the environment or `[model]` in the operator's settings.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    /// `PROVIDER:NAME`.
    pub name: Option<String>,
    /// The server, if it is not the provider's own.
    pub url: Option<String>,
    /// The variable that holds the key for that server.
    pub key_env: Option<String>,
    /// How long one answer may take.
    pub timeout_seconds: Option<u64>,
    /// How long one answer may be.
    pub output_tokens: Option<u32>,
}

/// All that a call needs.
struct Resolved {
    pub wire: AdapterKind,
    pub name: String,
    pub url: Url,
    pub key: Option<String>,
    /// The variable in which the key was sought.
    pub key_variable: Option<String>,
    pub timeout: Duration,
    pub output_tokens: u32,
}

impl ModelSettings {
    /// `ASSIZE_MODEL` and `ASSIZE_MODEL_URL`.
    pub fn from_env(env: &BTreeMap<String, String>) -> Self {
        let (name, url) = (variable(env, "ASSIZE_MODEL"), variable(env, "ASSIZE_MODEL_URL"));
        Self { name, url, ..Self::default() }
    }

    /// These settings over `weaker` ones. A server and its key go with the provider that they were
    /// named for, so that neither is used for another.
    pub fn or(self, weaker: Self) -> Self {
        let provider =
            |settings: &Self| Some(settings.name.as_ref()?.split(':').next()?.to_owned());
        let (ours, theirs) = (provider(&self), provider(&weaker));
        let same_server =
            self.url.is_none() && (ours.is_none() || theirs.is_none() || ours == theirs);
        let (url, key_env) = match same_server {
            true => (weaker.url, self.key_env.or(weaker.key_env)),
            false => (self.url, self.key_env),
        };
        let timeout_seconds = self.timeout_seconds.or(weaker.timeout_seconds);
        let output_tokens = self.output_tokens.or(weaker.output_tokens);
        Self { name: self.name.or(weaker.name), url, key_env, timeout_seconds, output_tokens }
    }

    fn resolve(self, env: &BTreeMap<String, String>) -> Result<Resolved, Error> {
        let given = self.name.ok_or(Error::Unset)?;
        let known = given.split_once(':').filter(|(_, name)| !name.is_empty()).and_then(
            |(provider, name)| Some((PROVIDERS.iter().find(|known| known.name == provider)?, name)),
        );
        let (provider, name) = known.ok_or_else(|| {
            Error::Settings(format!("`{given}` is not anthropic:NAME, openai:NAME or ollama:NAME"))
        })?;

        // A provider's key goes only where its own tools would send it, and no other key goes there.
        let own_key = provider.key_variable.filter(|_| self.url.is_none());
        let named_key = self.key_env.as_deref();
        let usual_key = if self.url.is_some() { Some("ASSIZE_MODEL_KEY") } else { own_key };
        let key = named_key.or(usual_key).and_then(|name| variable(env, name));
        let url = self.url.or_else(|| variable(env, provider.url_variable));
        if let (None, Some(needed)) = (&key, named_key.or(own_key.filter(|_| url.is_none()))) {
            return Err(Error::Settings(format!("{given} needs a key; set {needed}")));
        }
        Ok(Resolved {
            wire: provider.wire,
            name: name.into(),
            url: endpoint(url.as_deref().unwrap_or(provider.url), provider.wire)?,
            key,
            key_variable: named_key.or(usual_key).map(str::to_owned),
            timeout: Duration::from_secs(self.timeout_seconds.unwrap_or(TIMEOUT_SECONDS)),
            output_tokens: self.output_tokens.unwrap_or(OUTPUT_TOKENS),
        })
    }
}

fn variable(env: &BTreeMap<String, String>, name: &str) -> Option<String> {
    env.get(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The folder of the API. People give a server's address with or without its `/v1`.
fn endpoint(text: &str, wire: AdapterKind) -> Result<Url, Error> {
    let mut url = http::parse(text).ok_or_else(|| {
        Error::Settings("the model's URL must start with http:// or https://".into())
    })?;
    let path = url.path().trim_end_matches('/').to_owned();
    let bare = path.is_empty() || (wire == AdapterKind::Anthropic && !path.ends_with("/v1"));
    url.set_path(&format!("{path}{}/", if bare { "/v1" } else { "" }));
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(name: &str, url: Option<&str>) -> ModelSettings {
        ModelSettings { name: Some(name.into()), url: url.map(Into::into), ..Default::default() }
    }

    fn resolve(settings: ModelSettings) -> (String, Option<String>) {
        let env =
            [("OPENAI_API_KEY".into(), "theirs".into()), ("MINE".into(), "mine".into())].into();
        let resolved = settings.resolve(&env).unwrap();
        (resolved.url.into(), resolved.key)
    }

    #[test]
    fn a_providers_key_goes_to_no_other_server() {
        assert_eq!(
            resolve(named("openai:m", None)),
            ("https://api.openai.com/v1/".into(), Some("theirs".into()))
        );
        assert_eq!(
            resolve(named("openai:m", Some("http://h:8080"))),
            ("http://h:8080/v1/".into(), None)
        );
        let file = || ModelSettings {
            key_env: Some("MINE".into()),
            ..named("openai:m", Some("http://h/api/"))
        };
        assert_eq!(
            resolve(named("openai:other", None).or(file())),
            ("http://h/api/".into(), Some("mine".into()))
        );
        assert_eq!(resolve(named("openai:m", Some("http://x")).or(file())).1, None);
        assert_eq!(
            resolve(named("ollama:m:8b", None).or(file())),
            ("http://localhost:11434/v1/".into(), None)
        );
    }

    #[test]
    fn wrong_settings_say_what_to_set() {
        for (settings, cause) in [
            (ModelSettings::default(), "Set ASSIZE_MODEL"),
            (named("gpt", None), "openai:NAME"),
            (named("anthropic:m", None), "set ANTHROPIC_API_KEY"),
            (named("openai:m", Some("localhost:8080")), "http://"),
        ] {
            let error = settings.resolve(&BTreeMap::new()).err().unwrap().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
