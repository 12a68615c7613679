//! Agents' reports.
