//! The parts of a report: who could sign, what people decided, what was done, and on what grounds.

use assize_kernel::{Filed, Line};
use assize_ledger::Sealed;
use assize_ledger::excerpt::Page;
use assize_record::act::{self, Act, Attested};
use assize_record::body::*;
use assize_record::custody::{OperatorRecovery, OperatorRemoval, RecoveryCode};
use assize_record::error::{Error, Result};
use assize_record::identity::KeyRevocation;
use assize_record::passkey::{Assertion, PasskeyRemoval};
use assize_record::{Action, Ground, Hash, Reason, Timestamp};
use serde::Serialize;
use serde_json::Value;
use ssh_key::{HashAlg, PublicKey};

use super::{ACTION, AuditReport, pointed_at};

/// Decisions that only tighten, and so have no signature.
const UNSIGNED: [&str; 6] = [
    Denial::KIND,
    Revocation::KIND,
    Stop::KIND,
    Dismissal::KIND,
    PasskeyRemoval::KIND,
    KeyRevocation::KIND,
];

/// Where in a report an entry is told, beside the log.
pub(super) enum Part {
    Decision,
    Action,
    Act,
    /// With this action.
    Receipt(Hash),
    Log,
}

/// An operator, and how they came to be one.
#[derive(Clone, Debug, Serialize)]
pub struct ReportedOperator {
    /// Their name.
    pub name: String,
    /// Their key, as `ssh-keygen -l` shows it.
    pub fingerprint: String,
    /// Each entry in which their recovery code replaced their key, with the new key.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recoveries: Vec<(Line, String)>,
    /// Who signed for them. The first signs for themselves.
    pub enrolled_by: String,
    /// When.
    pub time: Timestamp,
    /// The place of that entry.
    pub seq: u64,
    /// The entry that removed them.
    pub removed: Option<Line>,
}

/// The exact text of an action, with secrets masked.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ActionText {
    /// As it was proposed.
    Exact(Action),
    /// The entry at this place erased it.
    ErasedBy(u64),
}

/// Something that a person decided.
#[derive(Clone, Debug, Serialize)]
pub struct ReportedDecision {
    /// Its entry.
    #[serde(flatten)]
    pub line: Line,
    /// Whether that lies in the window.
    pub within: bool,
    /// Who signed. None where it needs no signature.
    pub operator: Option<String>,
    /// Who enrolled them, who enrolled that one, and so on to the first operator.
    pub enrolled_by: Vec<String>,
    /// Whether they signed with a passkey.
    pub passkey: bool,
    /// The entry that it answers.
    pub about: Option<Line>,
    /// The action of that entry.
    pub action: Option<ActionText>,
    /// What they were shown to be at stake.
    pub shown: Vec<Reason>,
    /// The rest of what they signed.
    pub terms: serde_json::Map<String, Value>,
}

/// An action that was proposed, or a person's undo.
#[derive(Clone, Debug, Serialize)]
pub struct ReportedAction {
    /// Its verdict, or the undo's start.
    #[serde(flatten)]
    pub line: Line,
    /// Whether that lies in the window.
    pub within: bool,
    /// Who proposed it.
    pub agent: String,
    /// In which session.
    pub session: String,
    /// In which folder.
    pub cwd: String,
    /// What they said that it is for.
    pub purpose: Option<String>,
    /// What it is.
    pub action: Option<ActionText>,
    /// Why it got its verdict.
    pub reasons: Vec<Reason>,
    /// The approvals and grants that let it through.
    pub approvals: Vec<Line>,
    /// What it cites, as that stood when it was judged.
    pub grounds: Vec<Ground>,
    /// Those acts.
    pub acts: Vec<ReportedAct>,
    /// How it ended.
    pub receipts: Vec<Filed<Receipt>>,
}

/// An act, with its quotes.
#[derive(Clone, Debug, Serialize)]
pub struct ReportedAct {
    /// Its entry.
    #[serde(flatten)]
    pub line: Line,
    /// Whether that lies in the window.
    pub within: bool,
    /// Whose it is.
    pub agent: String,
    /// The model that framed it blind. None where the caller wrote it.
    pub model: Option<String>,
    /// Who let it through, if the gate alone did not.
    pub attested: Option<Attested>,
    /// Each sub-question, and what was found.
    pub findings: Vec<Finding>,
    /// The earlier claims that it relies on or examines.
    pub cites: Vec<String>,
    /// Its answer and confidence.
    pub outcome: act::Outcome,
}

/// One sub-question of an act.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// Its id in the act.
    pub id: String,
    /// What was asked.
    pub prompt: String,
    /// The standard.
    pub standard: String,
    /// The words of the evidence.
    pub quote: Option<String>,
    /// Where they stand.
    pub source: Option<String>,
    /// Whether the standard is met. None is unsettled.
    pub holds: Option<bool>,
}

impl Part {
    pub fn of(sealed: &Sealed, signed: bool, within: bool) -> Result<Self> {
        Ok(match sealed.entry.kind.as_str() {
            Judgment::KIND => Self::Action,
            Start::KIND if pointed_at(sealed).next().is_none() => Self::Action,
            Receipt::KIND => Self::Receipt(Filed::<Receipt>::of(sealed)?.body.action),
            Act::KIND => Self::Act,
            // An earlier one is told among the operators.
            Signed::<Enrolment>::KIND if !within => Self::Log,
            Signed::<RecoveryCode>::KIND | Signed::<OperatorRecovery>::KIND if !within => Self::Log,
            kind if signed || UNSIGNED.contains(&kind) => Self::Decision,
            _ => Self::Log,
        })
    }
}

impl ReportedOperator {
    /// Brings `operators` up to date with the next entry.
    pub(super) fn follow(operators: &mut Vec<Self>, sealed: &Sealed) -> Result<()> {
        if let Some(Filed { body, .. }) = Filed::<Signed<OperatorRemoval>>::if_kind(sealed)?
            && let Some(gone) = operators.iter_mut().find(|it| it.name == body.statement.says.name)
        {
            gone.removed = Some(Line::of(sealed)?);
        }
        if let Some(Filed { body, .. }) = Filed::<Signed<OperatorRecovery>>::if_kind(sealed)?
            && let Some(owner) = operators.iter_mut().find(|it| it.name == body.statement.operator)
        {
            owner.recoveries.push((Line::of(sealed)?, fingerprint(&body.statement.says.key)?));
        }
        let Some(Filed { seq, time, body, .. }) = Filed::<Signed<Enrolment>>::if_kind(sealed)?
        else {
            return Ok(());
        };
        let Statement { operator: enrolled_by, says: Enrolment { name, key }, .. } = body.statement;
        let (fingerprint, recoveries) = (fingerprint(&key)?, Vec::new());
        operators.push(Self {
            name,
            fingerprint,
            recoveries,
            enrolled_by,
            time,
            seq,
            removed: None,
        });
        Ok(())
    }
}

fn fingerprint(key: &str) -> Result<String> {
    let key = PublicKey::from_openssh(key).map_err(Error::other)?;
    Ok(key.fingerprint(HashAlg::Sha256).to_string())
}

impl ActionText {
    fn of(page: &Page) -> Option<Self> {
        let exact = page.texts.get(ACTION).and_then(|text| serde_json::from_str(text).ok());
        exact.map(Self::Exact).or(page.erased.get(ACTION).copied().map(Self::ErasedBy))
    }
}

impl AuditReport {
    /// What people decided: in the window, or before it where the window rests on that.
    pub fn decisions(&self) -> impl ExactSizeIterator<Item = Result<ReportedDecision>> {
        self.decisions.iter().map(|&(id, signed)| self.decision(id, signed))
    }

    /// The actions of the window, and the earlier holds that it answers.
    pub fn actions(&self) -> impl ExactSizeIterator<Item = Result<ReportedAction>> {
        self.actions.iter().map(|id| self.action(*id))
    }

    /// The acts of the window, and all those that it rests on.
    pub fn acts(&self) -> impl ExactSizeIterator<Item = Result<ReportedAct>> {
        self.acts.iter().map(|id| self.act(*id))
    }

    fn decision(&self, id: Hash, signed: bool) -> Result<ReportedDecision> {
        let sealed = self.page(id)?.sealed;
        let about = pointed_at(&sealed).next().map(|id| self.page(id)).transpose()?;
        let part = |pointer| sealed.entry.body.pointer(pointer).filter(|_| signed);
        let text = |pointer| part(pointer).and_then(Value::as_str);
        let mut terms =
            part("/statement/says").and_then(Value::as_object).cloned().unwrap_or_default();
        let shown = terms.get("shown").and_then(|it| serde_json::from_value(it.clone()).ok());
        terms.retain(|name, _| name != "shown" || shown.is_none());
        let operator = text("/statement/operator");
        Ok(ReportedDecision {
            line: Line::of(&sealed)?,
            within: self.is_within(sealed.entry.seq),
            operator: operator.map(str::to_owned),
            enrolled_by: operator.map(|name| self.sponsors(name)).unwrap_or_default(),
            passkey: text("/signature").and_then(Assertion::of).is_some(),
            action: about.as_ref().and_then(ActionText::of),
            about: about.map(|page| Line::of(&page.sealed)).transpose()?,
            shown: shown.unwrap_or_default(),
            terms,
        })
    }

    /// A sponsor was enrolled before the one that they signed for, so one walk back finds them all.
    fn sponsors(&self, operator: &str) -> Vec<String> {
        let mut chain: Vec<String> = Vec::new();
        for ReportedOperator { name, enrolled_by, .. } in self.operators.iter().rev() {
            if name == chain.last().map_or(operator, String::as_str) && enrolled_by != name {
                chain.push(enrolled_by.clone());
            }
        }
        chain
    }

    fn action(&self, id: Hash) -> Result<ReportedAction> {
        let page = self.page(id)?;
        let (mut purpose, mut reasons, mut cites, mut grounds) = (None, vec![], vec![], vec![]);
        let (agent, session, cwd) = match Filed::<Judgment>::if_kind(&page.sealed)? {
            Some(Filed { body, .. }) => {
                (purpose, reasons, cites) = (Some(body.purpose), body.reasons, body.cites);
                let folder = body.case.folder();
                grounds = body.case.grounds;
                (body.case.agent, body.case.session, folder)
            }
            None => {
                let Start { agent, session, cwd, .. } = Filed::<Start>::of(&page.sealed)?.body;
                (agent, session, cwd)
            }
        };
        let mut acts: Vec<Hash> = grounds.iter().filter_map(Ground::act).collect();
        acts.dedup();
        acts.retain(|id| self.page(*id).is_ok_and(|page| page.sealed.entry.kind == Act::KIND));
        let sealed = |id: &Hash| self.page(*id).map(|page| page.sealed);
        let receipts = self.receipts.get(&id).into_iter().flatten();
        Ok(ReportedAction {
            line: Line::of(&page.sealed)?,
            within: self.is_within(page.sealed.entry.seq),
            action: ActionText::of(&page),
            approvals: cites.iter().map(|id| Line::of(&sealed(id)?)).collect::<Result<_>>()?,
            acts: acts.into_iter().map(|id| self.act(id)).collect::<Result<_>>()?,
            receipts: receipts.map(|id| Filed::of(&sealed(id)?)).collect::<Result<_>>()?,
            agent,
            session,
            cwd,
            purpose,
            reasons,
            grounds,
        })
    }

    fn act(&self, id: Hash) -> Result<ReportedAct> {
        let sealed = self.page(id)?.sealed;
        let line = Line::of(&sealed)?;
        let Act { reasoning, agent, model, attested, .. } = Filed::<Act>::of(&sealed)?.body;
        let act::Reasoning { framing, signals, completion } = reasoning;
        let findings = framing.logic.sub_questions.into_iter().map(|asked| {
            let found = completion.finding(&asked.id);
            let signal = found.and_then(|found| found.signal.as_ref());
            let source = signals.iter().find(|cited| Some(&cited.id) == signal);
            Finding {
                standard: asked.standard.to_string(),
                quote: found.and_then(|found| found.quote.clone()),
                source: source.map(|cited| format!("{}, {}", cited.source, cited.place)),
                holds: found.and_then(|found| found.holds),
                id: asked.id,
                prompt: asked.prompt,
            }
        });
        Ok(ReportedAct {
            within: self.is_within(line.seq),
            findings: findings.collect(),
            cites: completion.cited().map(str::to_owned).collect(),
            outcome: completion.outcome,
            line,
            agent,
            model,
            attested,
        })
    }
}
