//! A client of `assize serve`.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::ACCEPT;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

pub use crate::http::is_loopback;
use crate::http::{self, cause};

/// For a verdict or a read. A host waits three times as long for its hook.
const PROMPT: Duration = Duration::from_secs(10);
/// For a tool, which may ask a model or search the web.
const PATIENT: Duration = Duration::from_secs(15 * 60);

/// One server, and the token that it knows us by.
pub struct Server {
    url: Url,
    token: String,
    http: Client,
}

/// Why a server did not do what it was asked.
#[derive(Debug)]
pub enum Failure {
    /// It found the request malformed, and said so.
    Input(String),
    /// It does not allow that, and said why.
    Refused(String),
    /// It gave no answer to the request itself.
    Closed(String),
}

/// A server's address, if `text` is a scheme, a host and no more.
pub fn origin(text: &str) -> Result<Url, &'static str> {
    let is_origin = |url: &Url| url.as_str() == url.origin().ascii_serialization() + "/";
    http::parse(text)
        .filter(is_origin)
        .ok_or("give a scheme and a host with no path, such as https://assize.example")
}

impl Server {
    /// The server at `url`. Nothing is sent yet.
    pub fn new(url: Url, token: String) -> Result<Self, String> {
        if url.scheme() != "https" && !is_loopback(&url) {
            return Err("plain http is for loopback only; use https".into());
        }
        Ok(Self { http: http::blocking(&url).map_err(|error| cause(&error))?, url, token })
    }

    /// Its address.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Posts one request of the relay.
    pub fn relay<T: DeserializeOwned>(
        &self,
        name: &str,
        request: &impl Serialize,
    ) -> Result<T, Failure> {
        self.send(self.http.post(format!("{}relay/{name}", self.url)).json(request), PROMPT)
    }

    /// Calls one MCP tool. Returns its result.
    pub fn call_tool(&self, params: Value) -> Result<Value, Failure> {
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        let request = self.http.post(format!("{}mcp", self.url)).json(&call);
        let request = request.header(ACCEPT, "application/json, text/event-stream");
        let mut answer: Value = self.send(request, PATIENT)?;
        if let Some(result) = answer.pointer_mut("/result/structuredContent") {
            return Ok(result.take());
        }
        let places = ["/result/content/0/text", "/error/message"];
        let fault = places.iter().find_map(|place| answer.pointer(place)?.as_str());
        Err(fault.map_or_else(|| self.foreign(), |fault| Failure::Refused(fault.into())))
    }

    fn send<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
        patience: Duration,
    ) -> Result<T, Failure> {
        let failed = |error: reqwest::Error| match error.is_timeout() {
            true => self.closed(&format!("did not answer within {} s", patience.as_secs())),
            false => self.closed(&format!("cannot be reached ({})", cause(&error))),
        };
        let answer = request.bearer_auth(&self.token).timeout(patience).send().map_err(failed)?;
        let (status, body) = (answer.status(), answer.bytes().map_err(failed)?);
        if status.is_success() {
            return serde_json::from_slice(&body).map_err(|_| self.foreign());
        }
        let said = serde_json::from_slice::<Value>(&body).ok();
        Err(match (status, said.as_ref().and_then(|said| said.get("error")?.as_str())) {
            (StatusCode::BAD_REQUEST, Some(fault)) => Failure::Input(fault.into()),
            (StatusCode::UNPROCESSABLE_ENTITY, Some(fault)) => Failure::Refused(fault.into()),
            (StatusCode::UNAUTHORIZED, Some(fault)) => {
                self.closed(&format!("refuses the token ({fault})"))
            }
            (_, Some(fault)) => self.closed(&format!("answered {status} ({fault})")),
            (_, None) => self.closed(&format!("answered {status}")),
        })
    }

    fn foreign(&self) -> Failure {
        self.closed("did not answer as Assize does")
    }

    fn closed(&self, how: &str) -> Failure {
        Failure::Closed(format!("the server at {} {how}, so the gate is closed", self.url))
    }
}
