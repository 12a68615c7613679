//! What a caller tells of the machine, and why no effects may come back.

use std::collections::BTreeMap;

use assize_record::organ::Callee;
use assize_record::{Hash, Kind};

/// Where an action would run.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// The working folder, absolute.
    pub cwd: &'a str,
    /// The user's home, absolute.
    pub home: &'a str,
    /// The environment that the action would get.
    pub env: &'a BTreeMap<String, String>,
    /// The files as they are now.
    pub files: &'a dyn Files,
    /// What is known of the tools that the action calls. Behind a hook, nothing is.
    pub callees: &'a [Callee],
}

/// A read-only view of the machine. Paths are absolute.
pub trait Files {
    /// What is at `path`, without following a last link.
    fn kind(&self, path: &str) -> Kind;
    /// Where the link at `path` points, as it is written.
    fn link(&self, path: &str) -> Option<String>;
    /// The names in `folder`, or none if it cannot be listed in full.
    fn list(&self, folder: &str) -> Option<Vec<String>>;
    /// The text of a small regular file.
    fn read(&self, path: &str) -> Option<String>;
    /// A digest of what these regular files hold.
    fn digest(&self, paths: &[&str]) -> Option<Hash> {
        let texts = paths.iter().map(|path| Some(format!("{path}\0{}\0", self.read(path)?)));
        texts.collect::<Option<String>>().map(Hash::of)
    }
    /// Whether `program` is on the search path.
    fn installed(&self, program: &str) -> bool;
    /// Whether the git work tree at `top` is known to have a branch called `name`.
    fn has_branch(&self, _top: &str, _name: &str) -> bool {
        false
    }
}

/// Why an action's effects cannot be stated.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unclear {
    /// It describes an action and is none.
    #[error("this is prose, or its first word is no installed program; give the exact command")]
    Prose,
    /// It does not parse.
    #[error("it does not parse: {0}")]
    Syntax(String),
    /// It calls a tool that cannot be found.
    #[error("{0}")]
    Call(String),
    /// It is past a stated limit.
    #[error("{0}; split it into smaller actions")]
    Limit(String),
}
