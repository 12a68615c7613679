//! Posts to a webhook, in one form that Slack, Discord and ntfy each accept.

use assize_record::json::merged;
use assize_record::text;
use serde_json::{Value, json};

use crate::http::{TIMEOUT, blocking, parse};

/// Discord refuses more than 2,000 characters.
const CONTENT_BYTES: usize = 1_900;

/// An agent's words as code, in which a chat makes no link and no mention.
pub fn inert(words: &str, bytes: usize) -> String {
    let line = text::line(&text::clip(words, bytes)).replace('`', "'");
    // A word joiner, since ntfy would start a new line at a backslash and an `n`.
    format!("`{}`", line.replace("\\n", "\\\u{2060}n"))
}

/// `text` for Slack or a desktop, which read these three characters as markup.
pub fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Posts `lines` for a person, and `data` for a program. A repeat has the same `key`, so that the
/// receiver can drop it. An error never names the address, which is often the secret.
pub fn post(address: &str, key: &str, lines: &[String], data: Value) -> Result<(), String> {
    let url = parse(address).ok_or("the webhook is no http or https URL")?;
    // Whole lines, so that none is left open as code. The last says where the rest is.
    let mut room = CONTENT_BYTES.saturating_sub(lines.last().map_or(0, String::len));
    let fits = |line: &&String| room.checked_sub(line.len() + 1).map(|left| room = left).is_some();
    let short =
        lines.iter().take(lines.len().saturating_sub(1)).take_while(fits).chain(lines.last());
    let content = Vec::from_iter(short.map(String::as_str)).join("\n");
    let chat = json!({ "text": escaped(&lines.join("\n")), "content": content, "allowed_mentions": { "parse": [] } });
    let send = || {
        let request = blocking(&url)?.post(url).timeout(TIMEOUT).header("Idempotency-Key", key);
        // With these, ntfy shows one field of the JSON.
        let request = request.header("X-Template", "yes").header("X-Message", "{{.content}}");
        request.json(&merged(chat, data)).send()
    };
    Err(match send().map(|answer| answer.status()) {
        Ok(status) if status.is_success() => return Ok(()),
        Ok(status) => format!("the webhook answered {status}"),
        Err(error) if error.is_timeout() => "the webhook timed out".into(),
        Err(error) if error.is_connect() => "the webhook cannot be reached".into(),
        Err(error) => error.without_url().to_string(),
    })
}
