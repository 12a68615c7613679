//! What the targets of an action hold now.
