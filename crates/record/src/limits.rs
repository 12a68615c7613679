//! The bounds on input. Each is far above real use; past one, the answer is a quick refusal.

/// Bytes in one shell command. Linux passes at most 128 KiB in one argument.
pub const COMMAND_BYTES: usize = 128 * 1024 - 1;
/// Bytes in one action, file contents included.
pub const ACTION_BYTES: usize = 4 * 1024 * 1024;
/// Steps in one action.
pub const STEPS: usize = 256;
/// Levels of shell nesting: groups, substitutions, `sh -c` and the like.
pub const NESTING: usize = 32;
/// Effects of one action, after globs and loops are expanded.
pub const EFFECTS: usize = 10_000;
/// Bytes in one MCP message or hook event.
pub const MESSAGE_BYTES: usize = 16 * 1024 * 1024;
/// JSON values in one MCP message or in a tool's input. Each takes far more memory than its text.
pub const MESSAGE_VALUES: usize = 100_000;
/// Bytes in a purpose, a note or a session's context.
pub const NOTE_BYTES: usize = 16 * 1024;
/// Bytes in a name, an id or a nonce.
pub const NAME_BYTES: usize = 256;
/// Bytes in a record sealed through `arif_seal`, and in a policy file.
pub const RECORD_BYTES: usize = 1024 * 1024;
/// Bytes in one memory.
pub const MEMORY_BYTES: usize = 64 * 1024;
/// Bytes of a command's output that are kept, for each stream: its start and its end.
pub const OUTPUT_BYTES: usize = 32 * 1024;
/// Changes listed in a receipt. `diff` and `undo` see all of them.
pub const LISTED_CHANGES: usize = 1_000;
/// Things named in one loss. The count and the digest cover all of them.
pub const LISTED_LOSSES: usize = 20;
