//! What the record shows: its replay, its witnesses, and the reports that people and agents read.

pub mod agent_reports;
pub mod audit_report;
pub mod failures;
pub mod replay;
pub mod status;
#[cfg(test)]
mod tests;
pub mod timeline;
pub mod witness;
