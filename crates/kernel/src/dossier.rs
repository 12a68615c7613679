//! The report for an auditor.
