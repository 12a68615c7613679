//! Outbound clients. A language model is called cold: each request carries all that it knows.

mod http;
mod model;
pub mod organ;
pub mod server;
mod settings;
pub mod webhook;
pub mod witness;

pub use model::{Message, Model, Reply, Request};
pub use settings::ModelSettings;

/// Why a model gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// None is named.
    #[error(
        "no model is configured. Set ASSIZE_MODEL to anthropic:NAME (with ANTHROPIC_API_KEY), \
         openai:NAME (with OPENAI_API_KEY) or ollama:NAME, and ASSIZE_MODEL_URL for a server of \
         your own such as llama.cpp. To reason without one, use `assize act frame`"
    )]
    Unset,
    /// The settings are wrong.
    #[error("{0}")]
    Settings(String),
    /// The call failed, after any retries.
    #[error("the model {model} gave no answer: {cause}")]
    Call {
        /// The model and its host.
        model: String,
        /// What went wrong, and what to do.
        cause: String,
    },
}
