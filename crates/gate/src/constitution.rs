//! The constitution: rules and thresholds, as data.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use assize_record::act::WHOLE;
use assize_record::body::Charter;
use assize_record::{Case, Hash, Verdict, canonical};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::view::View;
use crate::{Error, Rule, compiled};

/// The text of the constitution that applies until an operator sets another.
pub const BUILT_IN: &str = include_str!("../constitution.toml");

/// The built-in constitution is read, and each of its rules compiled, once for a process.
static SHARED: LazyLock<Option<Constitution>> =
    LazyLock::new(|| Constitution::read(Charter { base: BUILT_IN.into(), project: None }).ok());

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
    #[serde(default = "usual_database_mib")]
    pub database_mib: u32,
    pub snapshot_mib: u32,
    pub store_mib: u32,
    pub reserve_mib: u32,
    pub keep_days: u32,
}

/// For a constitution that does not say.
fn usual_database_mib() -> u32 {
    256
}

/// The figures for reasoning acts. The built-in constitution says what each is for.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(missing_docs, reason = "described in constitution.toml")]
pub struct Acts {
    pub attempts: u32,
    pub turn_seconds: u32,
    pub work_floor: i32,
    pub coherence_floor: i32,
    pub rai_floor: i32,
    #[serde(default = "usual_ceiling")]
    pub contradiction_ceiling: i32,
    pub rai_weights: Weights,
}

/// For a constitution that does not say.
fn usual_ceiling() -> i32 {
    700_000
}

/// What each part counts for in RAI, in millionths that add up to one whole.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(missing_docs, reason = "each is named for its metric")]
pub struct Weights {
    pub completeness: u32,
    pub grounding: u32,
    pub resolution: u32,
    pub coherence: u32,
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

    /// A draft, with those rules of a project that it has not taken over.
    pub fn with_project(&self, project: Option<&str>) -> Result<Self, Error> {
        let Some(text) = project.filter(|_| self.charter.project.is_none()) else {
            return Ok(self.clone());
        };
        let mut own = parse::<Project>("the project's .assize/policy.toml", text)?.rule;
        own.retain(|rule| self.rules.iter().all(|it| it.id != rule.id));
        let rules = parse::<Base>("the constitution", &self.charter.base)?.rule;
        Ok(Self { rules: rules.into_iter().chain(own).collect(), ..self.clone() })
    }

    /// What a person must know before this takes the place of `old`, a sentence each.
    pub fn cautions(&self, old: &Self) -> Vec<String> {
        let mut stopped = Case::default();
        stopped.circumstances.stopped = true;
        let mut cautions = Vec::from_iter(
            (self.judge(&stopped).verdict != Verdict::Void)
                .then(|| "`assize stop` would no longer stop agents.".to_owned()),
        );
        let (limits, kept) = (self.limits, self.snapshots);
        let figures = [
            (
                limits.verdict_seconds,
                "verdict_seconds is 0, so no action that is sealed could run.",
            ),
            (limits.approval_seconds, "approval_seconds is 0, so no approval could be used."),
            (limits.hold_seconds, "hold_seconds is 0, so no hold would wait for you."),
            (limits.session_seconds, "session_seconds is 0, so no MCP session could act."),
            (
                limits.run_seconds.min(limits.max_run_seconds),
                "An action would get 0 seconds to run.",
            ),
            (kept.keep_days, "keep_days is 0, so no snapshot would be kept for undo."),
            (
                kept.file_mib.min(kept.snapshot_mib).min(kept.store_mib),
                "Snapshots would have no room.",
            ),
        ];
        cautions.extend(
            figures.iter().filter(|(value, _)| *value == 0).map(|(_, text)| (*text).into()),
        );
        let is_kept = |rule: &Rule| {
            self.rules.iter().any(|it| it.id == rule.id && it.verdict >= rule.verdict)
        };
        let weakened = old.rules.iter().filter(|it| it.verdict == Verdict::Void && !is_kept(it));
        cautions.extend(
            weakened.map(|it| format!("Rule {} would no longer refuse what it does now.", it.id)),
        );
        cautions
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

    /// The rules that fire on `view`. One that cannot be evaluated counts, and comes with its error.
    pub(crate) fn fired(&self, view: &View) -> Vec<(&Rule, Option<String>)> {
        let request = LazyCell::new(|| view.request().map_err(|error| error.to_string()));
        let fired = self.rules.iter().filter(|rule| rule.concerns(view)).filter_map(|rule| {
            let fires = request.as_ref().map_err(String::clone).and_then(|it| rule.fires(it));
            (fires != Ok(false)).then(|| (rule, fires.err()))
        });
        fired.collect()
    }
}

impl Acts {
    fn check(&self) -> Result<(), &'static str> {
        let floors =
            [self.work_floor, self.coherence_floor, self.rai_floor, self.contradiction_ceiling];
        if self.attempts == 0 || self.turn_seconds == 0 {
            Err("attempts and turn_seconds must be at least 1")
        } else if !floors.iter().all(|floor| (0..=WHOLE).contains(floor)) {
            Err("each floor and ceiling must be from 0 to 1000000")
        } else if self.rai_weights.sum_of([1; 4]) != i64::from(WHOLE) {
            Err("rai_weights must add up to 1000000")
        } else {
            Ok(())
        }
    }
}

impl Weights {
    pub(crate) fn sum_of(&self, parts: [i32; 4]) -> i64 {
        let weights = [self.completeness, self.grounding, self.resolution, self.coherence];
        weights.into_iter().zip(parts).map(|(w, part)| i64::from(w) * i64::from(part)).sum()
    }
}

fn parse<T: DeserializeOwned>(what: &'static str, text: &str) -> Result<T, Error> {
    let kept = compiled::parsed(text).and_then(|json| serde_json::from_str(json).ok());
    kept.map_or_else(|| toml::from_str(text), Ok).map_err(|error| Error::Syntax(what, error.into()))
}
