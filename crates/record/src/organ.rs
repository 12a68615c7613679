//! Organs' tools, calls and routes.
