//! One JSON post to an address that the operator chose.

use std::time::Duration;

use reqwest::blocking::Client;
use reqwest::redirect::Policy;
use serde_json::Value;
use url::Url;

/// The time for one post, from the first byte to the answer's status.
pub const TIMEOUT: Duration = Duration::from_secs(10);

/// Why a post failed. It never names the address, which is often the secret.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Undelivered(String);

/// Posts `body`. A repeat has the same `key`, so that the receiver can drop it.
pub fn post(address: &str, key: &str, body: &Value) -> Result<(), Undelivered> {
    let url = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| Undelivered("the webhook is no http or https URL".into()))?;
    // A redirect would turn the post into a get, and lose the message.
    let client = Client::builder().redirect(Policy::none()).timeout(TIMEOUT);
    // Plain HTTP must work on a system with no certificates.
    let client = if url.scheme() == "https" { client } else { client.tls_certs_only([]) };
    let send = || client.build()?.post(url).header("Idempotency-Key", key).json(body).send();
    match send().map(|answer| answer.status()) {
        Ok(status) if status.is_success() => Ok(()),
        Ok(status) => Err(Undelivered(format!("the webhook answered {status}"))),
        Err(error) if error.is_timeout() => Err(Undelivered("the webhook timed out".into())),
        Err(error) if error.is_connect() => {
            Err(Undelivered("the webhook cannot be reached".into()))
        }
        Err(error) => Err(Undelivered(error.without_url().to_string())),
    }
}
