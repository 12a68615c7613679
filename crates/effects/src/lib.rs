//! Turns shell commands, patches and tool calls into typed effects.
