//! Actions that were interrupted.
