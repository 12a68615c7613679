//! Snapshots, the changes between them, and undo.
