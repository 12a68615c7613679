//! The three wire formats. A model's name goes out as it was given.

use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::settings::Resolved;
use super::{Message, Reply, Request};

pub(super) const TOO_LONG: &str =
    "the evidence does not fit its context; choose a model with a longer one, or ask less at once";
/// JSON and prose take a token for every three or four bytes. Fewer is the safe guess.
const FEWEST_BYTES_A_TOKEN: u64 = 2;
const MOST_BYTES_A_TOKEN: u64 = 4;
/// Ollama loads the model again for each new size of context, so sizes go in such steps.
const CONTEXT_STEP: u64 = 8192;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wire {
    Anthropic,
    OpenAi,
    /// Ollama's own API. On its OpenAI one the context cannot be set, and the excess is dropped.
    Ollama,
}

/// How an answer ended.
pub(super) enum Ended {
    Whole,
    CutOff,
    /// The prompt filled the context, so a part of it may be lost.
    Overflowed,
    Declined,
}

impl Wire {
    pub fn authorise(self, request: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        match (self, key) {
            // A local server takes any key, and some want one.
            (Self::Anthropic, key) => request
                .header("anthropic-version", "2023-06-01")
                .header("x-api-key", key.unwrap_or("none")),
            (_, Some(key)) => request.bearer_auth(key),
            (_, None) => request,
        }
    }

    /// The path and the body of a request. `most` is the model's longest context, if that is known.
    pub fn request(
        self,
        Resolved { name: model, url, output_tokens, .. }: &Resolved,
        Request { system, messages, name, schema }: &Request<'_>,
        most: Option<u64>,
    ) -> Result<(&'static str, Value), String> {
        // Some servers only enforce a schema and do not show it, yet its definitions are the point.
        let system = format!("{system}\nWrite one JSON object that fits this schema:\n{schema}");
        let turns = messages.iter().map(|message| match message {
            Message::Kernel(text) => json!({ "role": "user", "content": text }),
            Message::Model(text) => json!({ "role": "assistant", "content": text }),
        });
        let opening =
            (self != Self::Anthropic).then(|| json!({ "role": "system", "content": system }));
        let messages = Value::from_iter(opening.into_iter().chain(turns));
        Ok(match self {
            Self::Anthropic => (
                "messages",
                json!({
                    "model": model, "system": system, "messages": messages, "max_tokens": output_tokens,
                    "output_config": { "format": { "type": "json_schema", "schema": schema } },
                }),
            ),
            Self::OpenAi => {
                // OpenAI's reasoning models refuse the old name, and other servers pass over the new.
                let family = model.strip_prefix("ft:").unwrap_or(model);
                let is_new = url.host_str().is_some_and(|host| host.contains("openai."))
                    || ["gpt-5", "gpt-6", "o1", "o3", "o4"].iter().any(|it| family.starts_with(it));
                let limit = if is_new { "max_completion_tokens" } else { "max_tokens" };
                let format = json!({ "name": name, "strict": true, "schema": schema });
                (
                    "chat/completions",
                    json!({
                        "model": model, "messages": messages, limit: output_tokens,
                        "response_format": { "type": "json_schema", "json_schema": format },
                    }),
                )
            }
            Self::Ollama => {
                let (bytes, most) = (messages.to_string().len() as u64, most.unwrap_or(u64::MAX));
                if bytes / MOST_BYTES_A_TOKEN >= most {
                    return Err(TOO_LONG.into());
                }
                let needed = bytes / FEWEST_BYTES_A_TOKEN + u64::from(*output_tokens);
                let context = needed.next_multiple_of(CONTEXT_STEP).min(most);
                (
                    "chat",
                    json!({
                        "model": model, "messages": messages, "format": schema, "stream": false,
                        "truncate": false, "shift": false,
                        "options": { "num_ctx": context, "num_predict": output_tokens },
                    }),
                )
            }
        })
    }

    /// What a server answered to `request`.
    pub fn reply(self, answer: &Value, request: &Value) -> (Reply, Ended) {
        let [content, reason, read, written] = match self {
            Self::Anthropic => {
                ["/content", "/stop_reason", "/usage/input_tokens", "/usage/output_tokens"]
            }
            Self::OpenAi => [
                "/choices/0/message/content",
                "/choices/0/finish_reason",
                "/usage/prompt_tokens",
                "/usage/completion_tokens",
            ],
            Self::Ollama => {
                ["/message/content", "/done_reason", "/prompt_eval_count", "/eval_count"]
            }
        }
        .map(|path| answer.pointer(path).unwrap_or(&Value::Null));
        let blocks =
            content.as_array().into_iter().flatten().filter_map(|it| it.get("text")?.as_str());
        let text = String::from_iter(content.as_str().into_iter().chain(blocks));
        // Some models think aloud before they answer.
        let thought =
            text.trim_start().strip_prefix("<think>").and_then(|it| it.split_once("</think>"));
        let text = thought.map_or(&*text, |(_, rest)| rest).to_owned();
        let (input_tokens, output_tokens) = (read.as_u64(), written.as_u64());
        let used = input_tokens.unwrap_or(0) + output_tokens.unwrap_or(0);
        let context = request.pointer("/options/num_ctx").and_then(Value::as_u64);
        let ended = match reason.as_str().unwrap_or_default() {
            _ if context.is_some_and(|context| used >= context) => Ended::Overflowed,
            "model_context_window_exceeded" => Ended::Overflowed,
            "length" | "max_tokens" => Ended::CutOff,
            "content_filter" | "refusal" => Ended::Declined,
            _ => Ended::Whole,
        };
        (Reply { text, input_tokens, output_tokens }, ended)
    }
}

/// The longest context of the model that Ollama's `show` describes.
pub(super) fn context_length(shown: &Value) -> Option<u64> {
    let mut facts = shown.get("model_info")?.as_object()?.iter();
    facts.find(|(name, _)| name.ends_with(".context_length"))?.1.as_u64()
}
