//! One JSON post to an address that the operator chose.

use std::time::Duration;

use serde_json::Value;

use crate::http;

/// The time for one post, from the first byte to the answer's status.
const TIMEOUT: Duration = Duration::from_secs(10);

/// Why a post failed. It never names the address, which is often the secret.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Undelivered(String);

/// Posts `body`. A repeat has the same `key`, so that the receiver can drop it.
pub fn post(address: &str, key: &str, body: &Value) -> Result<(), Undelivered> {
    let url = http::parse(address)
        .ok_or_else(|| Undelivered("the webhook is no http or https URL".into()))?;
    let send = || {
        let request = http::blocking(&url)?.post(url).timeout(TIMEOUT);
        request.header("Idempotency-Key", key).json(body).send()
    };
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
