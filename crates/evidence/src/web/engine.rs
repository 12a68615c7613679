//! The search engines: how each is asked, and how it answers.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use assize_record::{Hash, text};
use assize_secrets as secrets;
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::{Proxy, StatusCode};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::limits::RESULTS;
use crate::{Error, Passage, http, read};

/// The longest wait that a rate limit may ask for before the one retry.
const PATIENCE: Duration = Duration::from_secs(2);

/// One engine to ask.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SearchSettings {
    /// Its kind.
    pub engine: Engine,
    /// Its address, which may be private. SearXNG needs one.
    pub url: Option<String>,
    /// The environment variable that holds its key.
    pub key_env: Option<String>,
}

/// A kind of search service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    /// A SearXNG instance.
    Searxng,
    /// The Brave Search API.
    Brave,
    /// OpenAlex, the index of scholarly works.
    Openalex,
}

/// What is particular to an engine.
struct Api {
    name: &'static str,
    /// Its address, unless the operator gives one.
    url: Option<&'static str>,
    path: &'static str,
    /// The variable that must hold its key, unless the operator names another.
    key_env: Option<&'static str>,
    /// What to do about a refusal.
    advice: &'static str,
    request: fn(&Client, Url, &str, Option<&str>) -> RequestBuilder,
    results: fn(&Value) -> Result<Vec<Hit>, Error>,
    /// What a result's text is called.
    place: &'static str,
    /// Whether the pages of its results are worth fetching.
    pages: bool,
}

const SEARXNG: Api = Api {
    name: "SearXNG",
    url: None,
    path: "search",
    key_env: None,
    advice: "add json to search.formats in its settings.yml",
    request: |client, mut url, question, key| {
        // A word that starts with one of these would pick engines, a language or a time limit.
        let words = question.split(' ').map(|word| word.trim_start_matches(['!', ':', '<']));
        let question = words.collect::<Vec<_>>().join(" ");
        url.query_pairs_mut().append_pair("q", &question).append_pair("format", "json");
        key.into_iter().fold(client.get(url), RequestBuilder::bearer_auth)
    },
    results: |answer| {
        let results = answer.get("results").and_then(Value::as_array).ok_or_else(strange)?;
        if results.is_empty() && !list(answer, "/unresponsive_engines").is_empty() {
            return Err(Error::Network("its own engines did not answer; retry later".into()));
        }
        let hit = |result| Hit {
            url: string(result, "url").into(),
            texts: vec![string(result, "title").into(), string(result, "content").into()],
        };
        Ok(results.iter().map(hit).collect())
    },
    place: "search result",
    pages: true,
};

const BRAVE: Api = Api {
    name: "Brave",
    url: Some("https://api.search.brave.com"),
    path: "res/v1/web/search",
    key_env: Some("BRAVE_API_KEY"),
    advice: "check its key",
    request: |client, mut url, question, key| {
        let count = RESULTS.to_string();
        let pairs = [("q", question), ("count", &count), ("text_decorations", "false")];
        url.query_pairs_mut().extend_pairs(pairs);
        client.get(url).header("X-Subscription-Token", key.unwrap_or_default())
    },
    results: |answer| {
        // With no results there is no `web`.
        if string(answer, "type") != "search" {
            return Err(strange());
        }
        let hit = |result| Hit {
            url: string(result, "url").into(),
            texts: ["title", "description"].map(|key| read::plain(string(result, key))).into(),
        };
        Ok(list(answer, "/web/results").iter().map(hit).collect())
    },
    place: "search result",
    pages: true,
};

const OPENALEX: Api = Api {
    name: "OpenAlex",
    url: Some("https://api.openalex.org"),
    path: "works",
    key_env: None,
    advice: "check its key",
    request: |client, mut url, question, key| {
        // Punctuation and capitals are query syntax there: `?` is a wildcard, `NOT` an operator.
        let words = question.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        url.query_pairs_mut()
            .append_pair("search", &words.collect::<Vec<_>>().join(" ").to_lowercase())
            .append_pair("per_page", &RESULTS.to_string())
            .append_pair("select", "id,doi,title,is_retracted,abstract_inverted_index")
            .extend_pairs(key.map(|key| ("api_key", key)));
        client.get(url)
    },
    results: |answer| {
        let works = answer.get("results").and_then(Value::as_array).ok_or_else(strange)?;
        let standing = works.iter().filter(|work| work.get("is_retracted") != Some(&true.into()));
        let hit = |work: &Value| Hit {
            url: work.get("doi").and_then(Value::as_str).unwrap_or(string(work, "id")).into(),
            texts: vec![read::plain(string(work, "title")), abstract_of(work)],
        };
        Ok(standing.map(hit).collect())
    },
    place: "abstract",
    pages: false,
};

/// One result: its address, its title and its text.
struct Hit {
    url: String,
    texts: Vec<String>,
}

fn string<'a>(object: &'a Value, key: &str) -> &'a str {
    object.get(key).and_then(Value::as_str).unwrap_or_default()
}

fn list<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    object.pointer(pointer).and_then(Value::as_array).map(Vec::as_slice).unwrap_or_default()
}

/// OpenAlex gives an abstract as each word with its positions.
fn abstract_of(work: &Value) -> String {
    let index = work.get("abstract_inverted_index").and_then(Value::as_object);
    let placed = index.into_iter().flatten().flat_map(|(word, positions)| {
        list(positions, "").iter().filter_map(|at| Some((at.as_u64()?, word.as_str())))
    });
    let words = placed.collect::<BTreeMap<_, _>>().into_values();
    words.filter(|word| word.len() <= 200).take(5_000).collect::<Vec<_>>().join(" ")
}

fn strange() -> Error {
    Error::Network("its answer is not what its API sends; check its url".into())
}

/// An engine as the operator configured it.
#[derive(Clone)]
pub(super) struct Service {
    api: &'static Api,
    url: Url,
    /// Its key, if it takes one, or the variable that should have held it.
    key: Result<Option<String>, String>,
    proxy: Option<Proxy>,
}

/// What an engine found.
pub(super) struct Answer {
    pub passages: Vec<Passage>,
    /// The pages worth fetching, best first.
    pub pages: Vec<String>,
}

impl Service {
    pub fn new(settings: &SearchSettings, env: &BTreeMap<String, String>) -> Result<Self, Error> {
        let api = match settings.engine {
            Engine::Searxng => &SEARXNG,
            Engine::Brave => &BRAVE,
            Engine::Openalex => &OPENALEX,
        };
        let url = settings.url.as_deref().or(api.url).and_then(|url| Url::parse(url).ok());
        let mut url =
            url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
                Error::Settings(format!("[[search]] for {} needs an http or https url", api.name))
            })?;
        let base = url.path().trim_end_matches('/').trim_end_matches(&format!("/{}", api.path));
        url.set_path(&format!("{base}/{}", api.path));
        let key = settings.key_env.as_deref().or(api.key_env).map(|name| {
            let key = env.get(name).map(|key| key.trim().to_owned());
            key.filter(|key| !key.is_empty()).ok_or_else(|| name.to_owned())
        });
        Ok(Self { api, proxy: http::proxy(&url, env)?, url, key: key.transpose() })
    }

    pub fn name(&self) -> &'static str {
        self.api.name
    }

    pub fn search(&self, question: &str, deadline: Instant) -> Result<Answer, Error> {
        let bytes = http::body(self.ask(question, deadline)?)?;
        let answer = serde_json::from_slice(&bytes).map_err(|_| strange())?;
        let mut hits = (self.api.results)(&answer)?;
        hits.retain(|hit| Url::parse(&hit.url).is_ok());
        hits.truncate(RESULTS);

        let (document, captured) = (Hash::of(&bytes), read::now());
        let mut passages = Vec::new();
        for hit in &hits {
            let texts: Vec<_> = hit.texts.iter().map(|text| text::clip(text, 16 << 10)).collect();
            let found = read::passages(&secrets::mask(&texts.join("\n\n")), &hit.url, captured);
            let place = || self.api.place.to_owned();
            passages.extend(found.into_iter().map(|p| Passage { place: place(), document, ..p }));
        }
        let pages = hits.into_iter().filter(|_| self.api.pages).map(|hit| hit.url).collect();
        Ok(Answer { passages, pages })
    }

    /// A successful response. No failure quotes the server, which might repeat the key.
    fn ask(&self, question: &str, deadline: Instant) -> Result<Response, Error> {
        let key = self.key.as_ref().map_err(|name| {
            Error::Settings(format!("the variable {name} holds no key; set it, or see key_env"))
        })?;
        let client = self.proxy.iter().cloned().fold(http::direct(&self.url), |c, by| c.proxy(by));
        let client = client.build().map_err(|error| http::failure(&error))?;
        let send = || {
            let request = (self.api.request)(&client, self.url.clone(), question, key.as_deref());
            http::send(request.header("Accept", "application/json"), deadline)
        };
        let mut response = send()?;
        if let Some(wait) = wait(&response).filter(|wait| *wait <= PATIENCE) {
            std::thread::sleep(wait);
            response = send()?;
        }
        let advice = match response.status().as_u16() {
            200..300 => return Ok(response),
            401 | 403 | 422 => self.api.advice,
            429 => "its rate limit is reached, so retry later",
            500.. => "retry later",
            _ => "check its url",
        };
        Err(Error::Network(format!("it answered {}; {advice}", response.status())))
    }
}

/// How long a rate limit asks to wait. Brave lists its windows, the shortest first.
fn wait(response: &Response) -> Option<Duration> {
    let limited = response.status() == StatusCode::TOO_MANY_REQUESTS;
    let names = ["Retry-After", "X-RateLimit-Reset"].into_iter().filter(|_| limited);
    let seconds = names.filter_map(|name| http::header(response, name)).next()?;
    seconds.split(',').next()?.trim().parse().ok().map(Duration::from_secs)
}
