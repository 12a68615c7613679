//! Agents' reports to each other and to the operator.

#[derive(Default, serde::Deserialize)]
pub(crate) struct ReportSettings {}
