//! What can be wrong with a constitution.

use assize_record::canonical;

/// A constitution that cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It is not the TOML that is expected.
    #[error("{0} is not valid: {1}")]
    Syntax(&'static str, Box<toml::de::Error>),
    /// One rule is wrong.
    #[error("rule `{id}` {fault}")]
    Rule {
        /// The rule.
        id: String,
        /// What is wrong with it.
        fault: String,
    },
    /// A figure for acts is out of range.
    #[error("the constitution's [acts] table is not valid: {0}")]
    Acts(&'static str),
    /// It cannot be hashed.
    #[error(transparent)]
    Canonical(#[from] canonical::Error),
}

impl From<Error> for assize_record::error::Error {
    fn from(error: Error) -> Self {
        Self::Policy(error.to_string())
    }
}
