//! Modes of thinking over the record, and plans.
