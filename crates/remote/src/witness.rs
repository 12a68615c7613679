//! The client of a witness, by `c2sp.org/tlog-witness`. It believes nothing: the caller checks.

use std::io::Read;
use std::time::Duration;

use assize_record::{Hash, text};
use reqwest::blocking::{Client, RequestBuilder};
use url::Url;

use crate::http::{self, cause};

/// For one request, its answer's body included.
const PATIENCE: Duration = Duration::from_secs(10);
/// Room for a hundred of the largest signatures.
const ANSWER_BYTES: u64 = 512 * 1024;

/// A witness at a URL.
pub struct Remote {
    client: Client,
    prefix: String,
}

/// What a witness says to a checkpoint.
pub enum Answer {
    /// Its signature lines.
    Cosigned(String),
    /// It last cosigned this size, and wants the proof from there.
    Stale(u64),
    /// It does not trust the key that signed.
    Untrusted,
    /// The checkpoint does not extend the last that it cosigned.
    Inconsistent,
    /// It does not know the log, or the call.
    Unknown,
}

impl Remote {
    /// An error says what is wrong with `url`.
    pub fn new(url: &str) -> Result<Self, String> {
        let plain = |url: &Url| url.query().is_none() && url.fragment().is_none();
        let url = http::parse(url)
            .filter(plain)
            .ok_or("its URL must be like https://witness.example.com")?;
        let client = http::blocking(&url).map_err(|error| cause(&error))?;
        Ok(Self { client, prefix: url.as_str().trim_end_matches('/').into() })
    }

    /// Sends a checkpoint. An error says why there is no answer that the protocol allows.
    pub fn submit(&self, call: &str, body: String) -> Result<Answer, String> {
        let (status, text) = send(self.client.post(format!("{}/{call}", self.prefix)).body(body))?;
        match (status, text.trim_end().parse()) {
            (200, _) => Ok(Answer::Cosigned(text)),
            (403, _) => Ok(Answer::Untrusted),
            (404 | 405, _) => Ok(Answer::Unknown),
            (409, Ok(size)) => Ok(Answer::Stale(size)),
            (422, _) => Ok(Answer::Inconsistent),
            _ => Err(odd(status, &text)),
        }
    }

    /// The newest checkpoint that it cosigned for the log whose origin has this hash.
    pub fn latest(&self, origin_hash: Hash) -> Result<String, String> {
        match send(self.client.get(format!("{}/{origin_hash}/checkpoint", self.prefix)))? {
            (200, checkpoint) => Ok(checkpoint),
            (404, _) => Err("it has never cosigned this log".into()),
            (status, text) => Err(odd(status, &text)),
        }
    }
}

fn send(request: RequestBuilder) -> Result<(u16, String), String> {
    let silent = |cause: String| format!("it gave no answer: {cause}");
    let response = request.timeout(PATIENCE).send().map_err(|error| silent(cause(&error)))?;
    let (status, mut bytes) = (response.status().as_u16(), Vec::new());
    response.take(ANSWER_BYTES).read_to_end(&mut bytes).map_err(|error| silent(cause(&error)))?;
    Ok((status, String::from_utf8_lossy(&bytes).into()))
}

fn odd(status: u16, text: &str) -> String {
    format!("it answered {status}: {}", text::line(&text::clip(text.trim(), 200)))
}
