//! Web and literature search, and the pages that it leads to.

mod engine;
mod fetch;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use assize_record::text;
use assize_secrets as secrets;
use serde::Deserialize;

use crate::limits::{FETCHED, WEB_TIME};
use crate::{Error, Passage, http};
use engine::Service;
pub use engine::{Engine, SearchSettings};
use fetch::{Fetcher, Reach, invalid};

/// The operator's settings for the web. By default nothing is searched.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct WebSettings {
    /// The `[[search]]` tables.
    pub search: Vec<SearchSettings>,
    /// The `[fetch]` table.
    pub fetch: FetchSettings,
}

/// What may be fetched besides the public internet.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FetchSettings {
    /// Hosts and addresses, each with or without a port, and ranges.
    pub allow: Vec<String>,
}

/// What a search brought back.
#[derive(Debug, Default)]
pub struct Found {
    /// Passages of the results and of their pages, not yet ranked.
    pub passages: Vec<Passage>,
    /// Why an engine failed, for each that did. They hold no key.
    pub faults: Vec<String>,
    /// Why a result's page was not read, for each that was not.
    pub unfetched: Vec<String>,
}

/// What must be judged of a URL before it is fetched.
pub struct Address {
    /// The host that would be asked.
    pub host: String,
    /// All of the URL, with its escapes undone.
    pub plain: String,
}

impl Address {
    /// Reads a URL as a fetch would.
    pub fn of(url: &str) -> Result<Self, Error> {
        let host = url::Url::parse(url).map_err(invalid)?.host_str().unwrap_or_default().into();
        // As one name in a form, so that only the percent escapes are undone.
        let name = url.replace('+', "%2B").replace('&', "%26").replace('=', "%3D");
        let plain = url::form_urlencoded::parse(name.as_bytes()).map(|(name, _)| name).collect();
        Ok(Self { host, plain })
    }
}

/// The configured engines, and the guard on what is fetched.
pub struct Web {
    services: Vec<Service>,
    fetcher: Fetcher,
    time: Duration,
}

impl Web {
    /// Checks the settings. Keys and proxies come from `env`. It sends nothing.
    pub fn new(settings: &WebSettings, env: &BTreeMap<String, String>) -> Result<Self, Error> {
        let services = settings.search.iter().map(|engine| Service::new(engine, env));
        let reach = Reach::new(&settings.fetch.allow)?;
        Ok(Self {
            services: services.collect::<Result<_, _>>()?,
            fetcher: Fetcher { reach, resolve: fetch::system_resolver },
            time: WEB_TIME,
        })
    }

    /// Whether any engine is configured.
    pub fn can_search(&self) -> bool {
        !self.services.is_empty()
    }

    /// Asks every engine at once, then fetches the pages of their best results.
    pub fn search(&self, question: &str) -> Found {
        let (mut found, question) = (Found::default(), query(question));
        if question.is_empty() {
            return found;
        }
        // A silent engine must leave time for the pages of the others.
        let start = Instant::now();
        let (half, end) = (start + self.time / 2, start + self.time);
        let ask = |service: &Service| {
            let (service, question) = (service.clone(), question.clone());
            (service.name(), Job::start(half, move || service.search(&question, half)))
        };
        let (mut seen, mut pages) = (BTreeSet::new(), Vec::new());
        for (name, job) in self.services.iter().map(ask).collect::<Vec<_>>() {
            match job.finish() {
                Ok(answer) => {
                    found.passages.extend(answer.passages);
                    let new = answer.pages.into_iter().filter(|url| seen.insert(url.clone()));
                    pages.extend(new.take(FETCHED).map(|url| (self.start_fetch(&url, end), url)));
                }
                Err(error) => found.faults.push(format!("{name} search failed: {error}")),
            }
        }
        for (job, url) in pages {
            match job.finish() {
                Ok(passages) => found.passages.extend(passages),
                Err(error) => found.unfetched.push(format!("{}: {error}", text::line(&url))),
            }
        }
        found
    }

    /// The passages of one page, in their order.
    pub fn fetch(&self, url: &str) -> Result<Vec<Passage>, Error> {
        self.start_fetch(url, Instant::now() + self.time).finish()
    }

    fn start_fetch(&self, url: &str, deadline: Instant) -> Job<Vec<Passage>> {
        let (fetcher, url) = (self.fetcher.clone(), url.to_owned());
        Job::start(deadline, move || fetcher.fetch(&url, deadline))
    }
}

/// `question` without secrets, and within Brave's limits, which are the tightest.
fn query(question: &str) -> String {
    let masked = secrets::mask(question);
    masked.split_whitespace().take(50).collect::<Vec<_>>().join(" ").chars().take(400).collect()
}

/// Work on a thread of its own, so that not even DNS or a parser can overrun the deadline.
struct Job<T> {
    result: Receiver<Result<T, Error>>,
    deadline: Instant,
}

impl<T: Send + 'static> Job<T> {
    fn start(deadline: Instant, work: impl FnOnce() -> Result<T, Error> + Send + 'static) -> Self {
        let (sender, result) = mpsc::channel();
        // A thread that cannot start drops the sender, which `finish` reports.
        let _ = std::thread::Builder::new().stack_size(8 << 20).spawn(move || sender.send(work()));
        Self { result, deadline }
    }

    fn finish(self) -> Result<T, Error> {
        match self.result.recv_timeout(self.deadline.saturating_duration_since(Instant::now())) {
            Ok(result) => result,
            Err(RecvTimeoutError::Timeout) => Err(http::late()),
            Err(RecvTimeoutError::Disconnected) => Err(Error::Network("its thread failed".into())),
        }
    }
}

#[cfg(test)]
mod tests;
