//! The operator's webhook.
