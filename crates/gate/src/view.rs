//! What a rule sees: one effect and its facts, or the proposal, as a Cedar request.

use std::path::Path;
use std::sync::Arc;

use assize_record::act::Bearing;
use assize_record::organ::{Callee, Nature, Pin};
use assize_record::{
    Case, Executor, Form, GitPart, Ground, Kind, Observed, Place, Role, Target, Verb,
};
use cedar_policy_core::FromNormalizedStr;
use cedar_policy_core::ast::{
    self, Context, Eid, EntityUID, EntityUIDEntry, Name, Request, UnreservedId,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What a rule is about: one kind of effect, the proposal as a whole, a call of an organ's tool,
/// or a citation in an act.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "unknown verb; docs/reference/constitution.md lists them")]
pub(crate) enum Subject {
    Effect(Verb),
    Whole(Propose),
    Tool(ToolVerb),
    Citation(Cite),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ToolVerb {
    Call,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cite {
    Rely,
    Hold,
    Defeat,
    Supersede,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Propose {
    Propose,
}

/// The `context` of a request. A rule's examples give only the fields that differ from the default.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct View {
    pub verb: Option<Subject>,
    pub target: String,
    pub by: String,
    place: Place,
    role: Role,
    kind: Kind,
    git: String,
    lost: u32,
    uncovered: bool,
    disposable: bool,
    unleased: bool,
    kept: bool,
    masked: bool,
    writes_mask: bool,
    secrets: u32,
    running: bool,
    agent: String,
    workspace: String,
    form: String,
    runner: Executor,
    runs_code: bool,
    changes: bool,
    stopped: bool,
    alarm: bool,
    failures: u32,
    cooling: bool,
    escalated: bool,
    grounds: u32,
    affirmed: bool,
    fallen: bool,
    undermined: bool,
    unsettled: bool,
    author: String,
    organ: String,
    pin: Pin,
    nature: Nature,
    destructive: bool,
    trusted: bool,
}

impl Default for View {
    fn default() -> Self {
        let blank = Self::of_proposal(&Case::default());
        Self { verb: None, ..blank }
    }
}

impl View {
    pub fn of_proposal(case: &Case) -> Self {
        let (state, grounds) = (&case.circumstances, &case.grounds);
        let form = match case.form {
            Form::Exact => "exact",
            Form::Prose => "prose",
            Form::Unparsed(_) => "unparsed",
        };
        Self {
            verb: Some(Subject::Whole(Propose::Propose)),
            target: String::new(),
            by: String::new(),
            place: Place::Workspace,
            role: Role::Ordinary,
            kind: Kind::Absent,
            git: String::new(),
            lost: 0,
            uncovered: false,
            disposable: false,
            unleased: false,
            kept: false,
            masked: false,
            writes_mask: false,
            secrets: 0,
            running: state.during.is_some(),
            agent: case.agent.clone(),
            workspace: case.workspace.clone(),
            form: form.into(),
            runner: state.runner,
            runs_code: case.runs_code(),
            changes: case.may_change(),
            stopped: state.stopped,
            alarm: state.alarm,
            failures: state.failures,
            cooling: state.cooling,
            escalated: state.escalated,
            grounds: grounds.len().try_into().unwrap_or(u32::MAX),
            affirmed: !grounds.is_empty()
                && grounds.iter().all(|ground| ground.is_sound() && ground.holds == Some(true)),
            fallen: grounds.iter().any(|ground| ground.standing.has_fallen()),
            undermined: grounds.iter().any(|ground| ground.undermined),
            unsettled: grounds.iter().any(|ground| ground.holds.is_none()),
            author: String::new(),
            organ: String::new(),
            pin: Pin::Pinned,
            nature: Nature::Opaque,
            destructive: false,
            trusted: false,
        }
    }

    /// The view of an act's examination of a claim or, with no bearing, its reliance on it.
    pub fn of_citation(agent: &str, claim: &Ground, bearing: Option<Bearing>) -> Self {
        let verb = match bearing {
            None => Cite::Rely,
            Some(Bearing::Upheld) => Cite::Hold,
            Some(Bearing::Defeated) => Cite::Defeat,
            Some(Bearing::Superseded) => Cite::Supersede,
        };
        let case = Case { agent: agent.into(), grounds: vec![claim.clone()], ..Case::default() };
        Self {
            verb: Some(Subject::Citation(verb)),
            target: claim.id.clone(),
            author: claim.author.clone(),
            ..Self::of_proposal(&case)
        }
    }

    /// The view of one effect of this proposal.
    pub fn of_effect(&self, Observed { effect, facts }: &Observed) -> Self {
        let target = match &effect.target {
            Target::Path(path) if facts.place == Place::Workspace => self.relative(path),
            other => other.to_string(),
        };
        let git = match &effect.target {
            Target::Git { part, .. } => part_name(part),
            _ => "",
        };
        Self {
            verb: Some(Subject::Effect(effect.verb)),
            target,
            by: effect.by.to_string(),
            place: facts.place,
            role: facts.role,
            kind: facts.kind,
            git: git.into(),
            lost: facts.loss.count.try_into().unwrap_or(u32::MAX),
            uncovered: facts.uncovered,
            disposable: facts.disposable,
            unleased: facts.destination.unleased,
            kept: facts.kept,
            masked: facts.masked,
            writes_mask: facts.writes_mask,
            secrets: facts.secrets,
            ..self.clone()
        }
    }

    /// The view of one call that this proposal makes.
    pub fn of_call(&self, callee: &Callee) -> Self {
        Self {
            verb: Some(Subject::Tool(ToolVerb::Call)),
            target: callee.name(),
            by: callee.tool.clone(),
            place: Place::Elsewhere,
            organ: callee.organ.clone(),
            pin: callee.pin,
            nature: callee.nature,
            destructive: callee.destructive == Some(true),
            trusted: callee.trusted,
            ..self.clone()
        }
    }

    pub fn request(&self) -> Result<Request, Box<dyn std::error::Error>> {
        let Value::Object(fields) = serde_json::to_value(self)? else {
            return Err("a view is a record".into());
        };
        let verb = fields.get("verb").and_then(Value::as_str).unwrap_or_default();
        let action = uid("Action", verb)?;
        let context = fields.into_iter().filter_map(|(name, value)| {
            let value: ast::Value = match value {
                Value::Bool(flag) => flag.into(),
                Value::Number(number) => number.as_i64()?.into(),
                Value::String(text) => text.into(),
                _ => return None,
            };
            Some((name.into(), value))
        });
        let context = Context::Value(Arc::new(context.collect()));
        let (agent, target) = (uid("Agent", &self.agent)?, uid("Target", &self.target)?);
        let [agent, action, target] =
            [agent, action, target].map(|it| EntityUIDEntry::known(it, None));
        Ok(Request::new_unchecked(agent, action, target, Some(context)))
    }

    fn relative(&self, path: &str) -> String {
        match Path::new(path).strip_prefix(&self.workspace).ok().and_then(Path::to_str) {
            Some("") => ".".into(),
            inside => inside.unwrap_or(path).into(),
        }
    }
}

pub(crate) fn uid(kind: &str, id: &str) -> Result<EntityUID, Box<dyn std::error::Error>> {
    // Unlike `parse`, this does not set up Cedar's parser.
    let kind = Name::unqualified_name(UnreservedId::from_normalized_str(kind)?);
    Ok(EntityUID::from_components(kind.into(), Eid::new(id), None))
}

fn part_name(part: &GitPart) -> &'static str {
    match part {
        GitPart::Repository => "repository",
        GitPart::Edits { .. } | GitPart::Submodules { .. } | GitPart::Resolutions { .. } => "edits",
        GitPart::Untracked { .. } | GitPart::Ignored(_) => "untracked",
        GitPart::Stash(_) => "stash",
        GitPart::Branch { .. } => "branch",
        GitPart::Tag(_) => "tag",
        GitPart::History => "history",
    }
}
