//! A client that gathers facts, and the server that judges them.
