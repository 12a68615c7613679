//! Runs an action, confined by the operating system.
