//! The choice of a model, its server and its key.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use url::Url;

use super::Error;
use super::wire::Wire;
use crate::http;

/// A small model on a CPU can take minutes over one answer.
const TIMEOUT_SECONDS: u64 = 600;
/// Ends a model that repeats itself, and leaves room for one that thinks first.
const OUTPUT_TOKENS: u32 = 8192;

/// A way to speak to models, and where its maker serves them.
struct Provider {
    name: &'static str,
    wire: Wire,
    url: &'static str,
    /// The variables that its own tools read.
    url_variable: &'static str,
    key_variable: Option<&'static str>,
}

const PROVIDERS: &[Provider] = &[
    Provider {
        name: "anthropic",
        wire: Wire::Anthropic,
        url: "https://api.anthropic.com",
        url_variable: "ANTHROPIC_BASE_URL",
        key_variable: Some("ANTHROPIC_API_KEY"),
    },
    Provider {
        name: "openai",
        wire: Wire::OpenAi,
        url: "https://api.openai.com",
        url_variable: "OPENAI_BASE_URL",
        key_variable: Some("OPENAI_API_KEY"),
    },
    Provider {
        name: "ollama",
        wire: Wire::Ollama,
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
pub(super) struct Resolved {
    pub wire: Wire,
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

    pub(super) fn resolve(self, env: &BTreeMap<String, String>) -> Result<Resolved, Error> {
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
fn endpoint(text: &str, wire: Wire) -> Result<Url, Error> {
    let mut url = http::parse(text).ok_or_else(|| {
        Error::Settings("the model's URL must start with http:// or https://".into())
    })?;
    let path = url.path().trim_end_matches('/').to_owned();
    if wire == Wire::Ollama {
        url.set_path(&format!("{}/api/", path.trim_end_matches("/v1").trim_end_matches("/api")));
        return Ok(url);
    }
    let bare = path.is_empty() || (wire == Wire::Anthropic && !path.ends_with("/v1"));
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
            ("http://localhost:11434/api/".into(), None)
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
