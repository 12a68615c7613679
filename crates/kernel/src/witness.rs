//! Witnesses of the log.

#[derive(Default, serde::Deserialize)]
pub(crate) struct WitnessSettings {}
