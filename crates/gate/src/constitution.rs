//! The constitution: rules and thresholds, as data.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use assize_record::body::Charter;
use assize_record::{Case, Effect, Facts, Hash, Observed, Target, Verb, canonical};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Acts, Rule, compiled};

/// The text of the constitution that applies until an operator sets another.
pub const BUILT_IN: &str = include_str!("../constitution.toml");

/// The built-in constitution is read, and each of its rules compiled, once for a process.
static SHARED: LazyLock<Option<Constitution>> =
    LazyLock::new(|| Constitution::read(Charter { base: BUILT_IN.into(), project: None }).ok());

/// Reads the built-in constitution, and compiles the rules that nearly every verdict needs.
pub fn warm_up() {
    let target = Target::Named(String::new());
    let effect = Effect { verb: Verb::Read, target, by: "".into(), address: None };
    let case =
        Case { effects: vec![Observed { effect, facts: Facts::default() }], ..Case::default() };
    if let Some(constitution) = &*SHARED {
        constitution.judge(&case);
    }
}

/// A constitution, with the project's own policy folded in.
#[derive(Clone, Debug)]
pub struct Constitution {
    charter: Charter,
    hash: Hash,
    /// Lifetimes.
    pub limits: Limits,
    /// The budget for snapshots.
    pub snapshots: Snapshots,
    /// The floors and weights for reasoning acts.
    pub acts: Acts,
    rules: Arc<[Rule]>,
}

/// Lifetimes, in seconds. The built-in constitution says what each is for.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(missing_docs, reason = "described in constitution.toml")]
pub struct Limits {
    pub verdict_seconds: u32,
    pub approval_seconds: u32,
    pub hold_seconds: u32,
    pub session_seconds: u32,
    pub run_seconds: u32,
    pub max_run_seconds: u32,
    pub cooling_seconds: u32,
}

/// The budget for snapshots. The built-in constitution says what each figure is for.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(missing_docs, reason = "described in constitution.toml")]
pub struct Snapshots {
    pub file_mib: u32,
    pub snapshot_mib: u32,
    pub store_mib: u32,
    pub reserve_mib: u32,
    pub keep_days: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Base {
    limits: Limits,
    snapshots: Snapshots,
    acts: Acts,
    rule: Vec<Rule>,
}

/// A project can add rules, which only forbid, and shorten lifetimes. It cannot loosen anything.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Project {
    limits: Shorter,
    rule: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Shorter {
    verdict_seconds: Option<u32>,
    approval_seconds: Option<u32>,
    session_seconds: Option<u32>,
    max_run_seconds: Option<u32>,
}

/// A constitution that cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It is not the TOML that is expected.
    #[error("{0} is not valid: {1}")]
    Syntax(&'static str, Box<toml::de::Error>),
    /// One rule is wrong.
    #[error("rule `{id}` {fault}")]
    Rule {
        /// The rule.
        id: String,
        /// What is wrong with it.
        fault: String,
    },
    /// A figure for acts is out of range.
    #[error("the constitution's [acts] table is not valid: {0}")]
    Acts(&'static str),
    /// It cannot be hashed.
    #[error(transparent)]
    Canonical(#[from] canonical::Error),
}

impl Constitution {
    /// Reads a constitution. Its Cedar is compiled when a case first needs it.
    pub fn new(charter: Charter) -> Result<Self, Error> {
        let is_built_in = charter.project.is_none() && charter.base == BUILT_IN;
        is_built_in.then(|| SHARED.clone()).flatten().map_or_else(|| Self::read(charter), Ok)
    }

    fn read(charter: Charter) -> Result<Self, Error> {
        let Base { mut limits, snapshots, acts, rule: mut rules } =
            parse("the constitution", &charter.base)?;
        acts.check().map_err(Error::Acts)?;
        if let Some(text) = &charter.project {
            let project: Project = parse("the project's .assize/policy.toml", text)?;
            for (limit, shorter) in [
                (&mut limits.verdict_seconds, project.limits.verdict_seconds),
                (&mut limits.approval_seconds, project.limits.approval_seconds),
                (&mut limits.session_seconds, project.limits.session_seconds),
                (&mut limits.max_run_seconds, project.limits.max_run_seconds),
            ] {
                *limit = shorter.unwrap_or(u32::MAX).min(*limit);
            }
            if let Some(rule) = project.rule.iter().find(|rule| rule.is_about_acts()) {
                let fault = "is about acts, which belong to no project; use `assize policy set`";
                return Err(rule.fault(fault));
            }
            rules.extend(project.rule);
        }
        let mut ids = HashSet::new();
        for rule in &rules {
            if !ids.insert(&rule.id) {
                return Err(rule.fault("is there twice; give each rule its own id"));
            }
            rule.check_form()?;
        }
        Ok(Self {
            hash: canonical::hash(&charter)?,
            charter,
            limits,
            snapshots,
            acts,
            rules: rules.into(),
        })
    }

    /// Compiles every rule and tries it on its examples. Returns how many there were.
    pub fn test(&self) -> Result<usize, Error> {
        self.rules.iter().map(Rule::check_examples).sum()
    }

    /// The hash by which verdicts name it.
    pub fn hash(&self) -> Hash {
        self.hash
    }

    /// Its text.
    pub fn charter(&self) -> &Charter {
        &self.charter
    }

    /// Its rules, the project's last.
    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }
}

fn parse<T: DeserializeOwned>(what: &'static str, text: &str) -> Result<T, Error> {
    let kept = compiled::parsed(text).and_then(|json| serde_json::from_str(json).ok());
    kept.map_or_else(|| toml::from_str(text), Ok).map_err(|error| Error::Syntax(what, error.into()))
}
