//! Turns shell commands, patches and tool calls into typed effects.
//!
//! A command is parsed (`syntax`) and walked as its shell would run it (`shell`), over values that may
//! be known only in part (`value`) and a view of the files that follows earlier steps (`disk`).
//! Tables say what each program does (`programs`). Nothing is run, and the only contact with the
//! machine is the read-only [`Files`].
//!
//! A command can run another, so the modules of the shell reader call each other: `walk`, `shell`,
//! `glob`, `programs` and `inline`.
#![cfg_attr(test, allow(clippy::disallowed_methods, reason = "tests may read files"))]

mod context;
mod disk;
mod glob;
mod inline;
mod options;
pub mod patch;
mod programs;
mod shell;
mod sql;
mod steps;
mod syntax;
#[cfg(test)]
mod tests;
mod tool;
mod value;
mod walk;
mod wildcard;

use assize_record::organ::{Callee, Nature};
use assize_record::{Action, Effect, Target};

pub use crate::context::{Context, Files, Unclear};
pub use crate::programs::{Format, is_framework};
use crate::walk::{Depth, Walk};

/// Builds the index of programs, which the first command would otherwise wait for.
pub fn warm_up() {
    programs::is_known("sh");
}

/// How much can be told of a call of `callee` with these `arguments`.
pub fn nature(callee: &Callee, arguments: &serde_json::Value, context: &Context<'_>) -> Nature {
    Walk::new(context, Depth::Skim).tool_call(callee, arguments)
}

/// What `action` would do, in order and without repeats.
pub fn effects(action: &Action, context: &Context<'_>) -> Result<Vec<Effect>, Unclear> {
    action.check().map_err(|error| Unclear::Syntax(error.to_string()))?;
    let (effects, skimmed) = Walk::new(context, Depth::Skim).action(action)?;
    // Searching folders and opening files is slow, so it waits until a change depends on it.
    let open = |it: &Effect| matches!(it.target, Target::Unknown(_)) && !it.verb.only_reads();
    if skimmed
        && effects.iter().any(open)
        && let Ok((exact, _)) = Walk::new(context, Depth::Search).action(action)
    {
        return Ok(exact);
    }
    Ok(effects)
}
