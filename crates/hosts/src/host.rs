//! The programs that run agents, and the events that each sends to a hook.

use clap::ValueEnum;

/// An agent's host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Host {
    /// Claude Code
    Claude,
    /// Codex
    Codex,
    /// Gemini CLI
    Gemini,
    /// Cursor
    Cursor,
}

/// Where in an agent's work an event falls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// A tool is about to run. Only here can a hook refuse.
    Before,
    /// A tool has run, or failed.
    After,
    /// A turn is over, so no call of it is still to end.
    TurnEnd,
}

use Moment::{After, Before, TurnEnd};

/// Claude Code is about to run a command that stands in a skill or a slash command. It announces
/// all of them, then runs them at the same time, and reports the end of none.
pub(super) const INLINE_COMMAND: &str = "PreSkillShellCommand";

/// For a skill that runs in a subagent, this is the first event after its commands.
pub(super) const SUBAGENT_START: &str = "SubagentStart";

/// Some of Cursor's reads send only this event, and others send it after `preToolUse`.
pub(super) const CURSOR_READ: &str = "beforeReadFile";

/// Only these events of Cursor's name the server of an MCP tool.
pub(super) const CURSOR_MCP: [&str; 2] = ["beforeMCPExecution", "afterMCPExecution"];

/// Cursor's events for shell commands alone. They are understood, and not registered, since its
/// events for all tools cover the same commands.
pub(super) const CURSOR_SHELL: &[(&str, Moment)] =
    &[("beforeShellExecution", Before), ("afterShellExecution", After)];

impl Host {
    /// Its name on the command line, which is also the agent's name in the ledger.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Cursor => "cursor",
        }
    }

    /// The events for which the hook is registered. A turn that is interrupted may send no event
    /// of its own, so the next prompt and the session's end count as its end too.
    pub fn events(self) -> &'static [(&'static str, Moment)] {
        match self {
            Self::Claude => &[
                ("PreToolUse", Before),
                (INLINE_COMMAND, Before),
                ("PostToolUse", After),
                ("PostToolUseFailure", After),
                (SUBAGENT_START, After),
                ("UserPromptSubmit", TurnEnd),
                ("Stop", TurnEnd),
                ("SessionEnd", TurnEnd),
            ],
            Self::Codex => &[
                ("PreToolUse", Before),
                ("PostToolUse", After),
                ("UserPromptSubmit", TurnEnd),
                ("Stop", TurnEnd),
                ("SessionEnd", TurnEnd),
            ],
            Self::Gemini => &[
                ("BeforeTool", Before),
                ("AfterTool", After),
                ("BeforeAgent", TurnEnd),
                ("AfterAgent", TurnEnd),
                ("SessionEnd", TurnEnd),
            ],
            Self::Cursor => &[
                ("preToolUse", Before),
                (CURSOR_READ, Before),
                (CURSOR_MCP[0], Before),
                (CURSOR_MCP[1], After),
                ("postToolUse", After),
                ("postToolUseFailure", After),
                ("beforeSubmitPrompt", TurnEnd),
                ("stop", TurnEnd),
                ("sessionEnd", TurnEnd),
            ],
        }
    }
}
