//! What every route of one server shares, and what it counts for Prometheus. No label holds anything
//! that a caller chose.

use std::sync::Arc;
use std::time::Duration;

use assize_mcp::{Bearer, lend_to};
use assize_record::Verdict;
use assize_record::error::Result;
use assize_runner::{Pool, Runner};
use axum::http::HeaderValue;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

/// One running server.
#[derive(Clone)]
pub struct Node {
    /// Where people and agents reach it.
    pub url: Arc<Url>,
    pub metrics: Arc<Metrics>,
    pool: Pool,
}

impl Node {
    pub fn new(url: Url, pool: Pool) -> Self {
        Self { url: url.into(), metrics: Metrics::new().into(), pool }
    }

    /// Lends `work` a runner that acts for no agent, on a thread that may block.
    pub async fn runner<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Runner) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.runner_of(Bearer(None), work).await
    }

    /// The same, with a runner that acts for whoever bears this token.
    pub async fn runner_of<T: Send + 'static>(
        &self,
        bearer: Bearer,
        work: impl FnOnce(&mut Runner) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        lend_to(self.pool.clone(), Some(bearer), work).await
    }
}

/// The token in an `Authorization` header.
pub fn bearer_token(header: &HeaderValue) -> Option<String> {
    let (scheme, token) = header.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().into())
}

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram, fn() -> Histogram>,
    calls: Family<Labels<2>, Counter>,
    verdicts: Family<Labels<1>, Counter>,
    failed_tasks: Family<Labels<1>, Counter>,
    entries: Gauge,
    waiting: Gauge,
}

fn register<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, about: &str) -> M {
    let metric = M::default();
    registry.register(name, about, metric.clone());
    metric
}

impl Metrics {
    pub fn new() -> Self {
        let from_a_millisecond = || Histogram::new(exponential_buckets(0.001, 2.0, 16));
        let durations: Family<_, _, fn() -> Histogram> =
            Family::new_with_constructor(from_a_millisecond);
        let mut registry = Registry::with_prefix("assize");
        let all = &mut registry;
        let requests = register(all, "http_requests", "Requests answered");
        all.register("http_request_duration_seconds", "Time to answer", durations.clone());
        Self {
            requests,
            durations,
            calls: register(all, "tool_calls", "Calls of MCP tools"),
            verdicts: register(all, "verdicts", "Verdicts given to agents"),
            failed_tasks: register(all, "chore_failures", "Periodic tasks that failed"),
            entries: register(all, "ledger_entries", "Entries in the ledger"),
            waiting: register(all, "holds_waiting", "Holds that wait for a person"),
            registry,
        }
    }

    pub fn count_request(&self, route: &str, status: u16, took: Duration) {
        let route = ("route", route.to_owned());
        self.requests.get_or_create(&[route.clone(), ("status", status.to_string())]).inc();
        self.durations.get_or_create(&[route]).observe(took.as_secs_f64());
    }

    /// Counts a call with its result, or with none as refused.
    pub fn count_call(&self, tool: &str, result: Option<&Value>) {
        let outcome = if result.is_some() { "ok" } else { "refused" };
        self.calls.get_or_create(&[("tool", tool.into()), ("outcome", outcome.into())]).inc();
        result.into_iter().for_each(|result| self.count_verdict_in(result));
    }

    /// Counts the verdict that an answer gives, if it gives one.
    pub fn count_verdict_in(&self, answer: &Value) {
        if let Some(Ok(verdict)) = answer.get("verdict").map(Verdict::deserialize) {
            self.verdicts.get_or_create(&[("verdict", verdict.to_string())]).inc();
        }
    }

    pub fn count_failed_task(&self, task: &str) {
        self.failed_tasks.get_or_create(&[("chore", task.into())]).inc();
    }

    pub fn set_ledger(&self, entries: u64, waiting: usize) {
        self.entries.set(entries.try_into().unwrap_or(i64::MAX));
        self.waiting.set(waiting.try_into().unwrap_or(i64::MAX));
    }

    /// All of them, in the OpenMetrics text format.
    pub fn text(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        prometheus_client::encoding::text::encode(&mut text, &self.registry).ok();
        text
    }
}
