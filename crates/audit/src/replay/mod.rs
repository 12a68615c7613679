//! Checks a record: its hashes and signatures and, in a replay, its verdicts.

mod acts;
mod signed;

use std::collections::{HashMap, HashSet};
use std::io::BufRead;

use assize_gate::{ClaimRuling, Constitution, judge_claim};
use assize_kernel::{Filed, Kernel, Machine, Roster, is_withheld};
use assize_ledger::{Sealed, Texts};
use assize_reason::encoder::LazyEncoder;
use assize_record::act::{Act, Opinion, Refusal};
use assize_record::body::*;
use assize_record::custody::{OperatorRemoval, Rekey};
use assize_record::error::{Error, Result};
use assize_record::identity::ActorKey;
use assize_record::memory::Memory;
use assize_record::organ::Acceptance;
use assize_record::passkey::Passkey;
use assize_record::upkeep::{Purge, Repair};
use assize_record::{Entry, Hash, Reason, Verdict, canonical};
use serde::Serialize;

use self::acts::ActAuditor;
use self::signed::{KeyAuditor, Rotations, Sanctions};

/// A record to check.
pub enum AuditInput<'a> {
    /// A live ledger.
    Store(&'a Kernel),
    /// An export, and the verifier key that it must match. A home may have what it withholds.
    Export(&'a mut dyn BufRead, &'a str, Option<&'a Machine>),
}

/// A draft, and the constitution whose place it would take.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "the struct describes its fields")]
pub struct Trial<'a> {
    pub draft: &'a Constitution,
    pub in_force: &'a Constitution,
}

/// What a check found. A damaged record is an error instead.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Audit {
    /// The number of entries.
    pub entries: u64,
    /// The root of the Merkle tree.
    pub root: Hash,
    /// How many operators' signatures were checked.
    pub signatures: u64,
    /// How many could not be, since they are erased, or withheld and this home does not have them.
    pub signatures_withheld: u64,
    /// How many verdicts were judged again.
    pub replayed: u64,
    /// How many could not be, since their input was withheld or erased. That is no fault.
    pub not_replayable: u64,
    /// The verdicts that came out otherwise.
    pub mismatches: Vec<Mismatch>,
}

/// A verdict that a replay does not give again.
#[derive(Clone, Debug, Serialize)]
pub struct Mismatch {
    /// Its id.
    pub id: Hash,
    /// The action, in short.
    pub summary: String,
    /// What was sealed or, in a trial, what the rules in force give.
    pub sealed: Verdict,
    /// What the replay gives.
    pub replayed: Verdict,
    /// The replay's reasons.
    pub reasons: Vec<Reason>,
}

/// What is remembered while going through a record.
#[derive(Default)]
pub(crate) struct Auditor<'a> {
    ledger_key: String,
    /// The home that may have what the record withholds. An excerpt is checked without one.
    machine: Option<&'a Machine>,
    /// The encoder could not be had, which says nothing of any entry.
    no_encoder: bool,
    /// Only a replay has one.
    encoder: Option<&'a LazyEncoder>,
    acts: ActAuditor,
    sanctions: Sanctions,
    rotations: Rotations,
    keys: KeyAuditor,
    trial: Option<Trial<'a>>,
    /// In a trial, what the draft makes of each of `constitutions`, which are then those in force.
    drafts: HashMap<Hash, Constitution>,
    roster: Roster,
    constitutions: HashMap<Hash, Constitution>,
    approvals: HashMap<Hash, Statement<Approval>>,
    grants: HashMap<Hash, Statement<Grant>>,
    /// The signed entries whose texts are erased, so that nothing can be checked against them.
    erased: HashSet<Hash>,
    /// The hashes of statements, since one could be sealed twice.
    spent: HashSet<Hash>,
    audit: Audit,
}

impl AuditInput<'_> {
    /// Checks every hash, the ledger's signatures and the operators'.
    pub fn verify(self) -> Result<Audit> {
        self.verify_each(&mut |_| {})
    }

    /// The same, and shows `also` each entry.
    pub(crate) fn verify_each(self, also: &mut dyn FnMut(&Sealed)) -> Result<Audit> {
        self.audit(Auditor::default(), also)
    }

    /// Verifies, and judges each sealed case again: under its own constitution or, to see what a
    /// draft would change, under that and under the rules in force.
    pub fn replay(self, trial: Option<Trial<'_>>, encoder: &LazyEncoder) -> Result<Audit> {
        let mut auditor = Auditor { encoder: Some(encoder), trial, ..Auditor::default() };
        auditor.acts.said = Some(HashMap::new());
        self.audit(auditor, &mut |_| {})
    }

    pub(crate) fn key(&self) -> Result<String> {
        Ok(match self {
            Self::Store(kernel) => kernel.ledger().verifier_key()?,
            Self::Export(_, key, _) => key.trim().into(),
        })
    }

    fn audit(self, auditor: Auditor<'_>, also: &mut dyn FnMut(&Sealed)) -> Result<Audit> {
        let machine = match self {
            Self::Store(kernel) => Some(kernel.machine()),
            Self::Export(.., machine) => machine,
        };
        let mut auditor = Auditor { ledger_key: self.key()?, machine, ..auditor };
        let mut fault = None;
        let mut each = |sealed: &Sealed, texts: &Texts| {
            also(sealed);
            if fault.is_none()
                && let Err(error) = auditor.take(sealed, texts)
            {
                let (seq, id) = (sealed.entry.seq, sealed.id.short());
                fault = Some(match auditor.no_encoder {
                    true => error,
                    false => Error::Refused(format!("entry {seq} ({id}) is bad: {error}")),
                });
            }
        };
        let verified = match self {
            Self::Store(kernel) => kernel.ledger().verify(&mut each),
            Self::Export(input, key, _) => assize_ledger::verify_export(input, key, &mut each),
        };
        let verified = fault.map_or_else(|| Ok(verified?), Err)?;
        Ok(Audit { entries: verified.size, root: verified.root, ..auditor.audit })
    }
}

impl Auditor<'_> {
    /// For some of the entries of the ledger with this key.
    pub(crate) fn of_excerpt(key: &str) -> Self {
        Self { ledger_key: key.into(), ..Self::default() }
    }

    /// Checks what an excerpt can show of an entry, and says whether an operator signed it.
    /// `grounded` is whether all that it refers to could be read.
    pub(crate) fn vouch(&mut self, sealed: &Sealed, grounded: bool) -> Result<bool> {
        let before = self.audit.signatures;
        self.take_signature(sealed)?;
        self.rotations.take(sealed, &self.ledger_key)?;
        // A memory's sanction may lie long before the excerpt.
        if sealed.entry.kind != Memory::KIND {
            self.sanctions.check(sealed)?;
        }
        if grounded
            && !sealed.erased
            && let Some(verdict) = Filed::<Judgment>::if_kind(sealed)?
        {
            self.check_signatures(&verdict.body)?;
        }
        Ok(self.audit.signatures > before)
    }

    fn take_signature(&mut self, sealed: &Sealed) -> Result<()> {
        // Before it takes effect, since an operator can remove themselves.
        self.signed::<OperatorRemoval>(sealed)?;
        self.roster.take(sealed)?;
        self.signed::<Enrolment>(sealed)?;
        self.signed::<Passkey>(sealed)?;
        self.signed::<Commission>(sealed)?;
        self.signed::<Rekey>(sealed)?;
        self.signed::<Acceptance>(sealed)?;
        self.signed::<Resume>(sealed)?;
        self.signed::<Adoption>(sealed)?;
        self.signed::<Purge>(sealed)?;
        self.signed::<Repair>(sealed)?;
        if let Some(Statement { says, .. }) = self.signed::<ActorKey>(sealed)? {
            self.keys.0.insert(sealed.id, says);
        }
        if let Some(approval) = self.signed(sealed)? {
            self.approvals.insert(sealed.id, approval);
        }
        if let Some(grant) = self.signed(sealed)? {
            self.grants.insert(sealed.id, grant);
        }
        if let Some(entry) = Filed::<Revocation>::if_kind(sealed)? {
            self.grants.remove(&entry.body.grant);
        }
        if let Some(attestation) = self.signed(sealed)? {
            self.acts.attestations.insert(sealed.id, attestation);
        }
        if let Some(Statement { says, .. }) = self.signed(sealed)? {
            self.sanctions.promotions.insert(sealed.id, says);
        }
        if let Some(Statement { says, .. }) = self.signed(sealed)? {
            self.sanctions.orders.insert(sealed.id, says);
        }
        Ok(())
    }

    fn take(&mut self, sealed: &Sealed, texts: &Texts) -> Result<()> {
        let revealed = self.machine.map(|machine| machine.reveal(sealed)).transpose()?;
        self.take_signature(revealed.as_deref().unwrap_or(sealed))?;
        if is_withheld(&sealed.entry) {
            self.pass_over(&sealed.entry);
            return Ok(());
        }
        self.keys.take(sealed)?;
        self.sanctions.check(sealed)?;
        let act = self.acts.take(sealed)?;
        self.rotations.take(sealed, &self.ledger_key)?;
        let Some(encoder) = self.encoder else { return Ok(()) };
        if let Some(act) = act {
            self.audit.not_replayable += u64::from(sealed.erased);
            return if sealed.erased { Ok(()) } else { self.replay_act(act, texts, encoder) };
        }
        if let Some(opinion) = Filed::<Opinion>::if_kind(sealed)? {
            self.replay_claim(opinion, texts);
        }
        self.audit.not_replayable += u64::from(sealed.entry.kind == Refusal::KIND);
        if let Some(Filed { body: charter, .. }) = Filed::<Charter>::if_kind(sealed)? {
            let hash = canonical::hash(&charter)?;
            let constitution = match self.trial {
                Some(Trial { draft, in_force }) => {
                    self.drafts.insert(hash, draft.with_project(charter.project.as_deref())?);
                    in_force.with_project(charter.project.as_deref())?
                }
                None => Constitution::new(charter)?,
            };
            self.constitutions.insert(hash, constitution);
        }
        match Filed::if_kind(sealed)? {
            Some(verdict) if !sealed.erased => return self.replay(verdict),
            erased => self.audit.not_replayable += u64::from(erased.is_some()),
        }
        Ok(())
    }

    /// Of a session that opted out a stranger has only hashes, so no home replays it.
    fn pass_over(&mut self, entry: &Entry) {
        if entry.kind == Act::KIND {
            self.acts.pass_over(&entry.chain);
        }
        let judged = [Judgment::KIND, Act::KIND, Refusal::KIND, Opinion::KIND];
        let counts = self.encoder.is_some() && judged.contains(&entry.kind.as_str());
        self.audit.not_replayable += u64::from(counts);
    }

    fn signed<T: Serialize>(&mut self, sealed: &Sealed) -> Result<Option<Statement<T>>>
    where
        Signed<T>: Body,
    {
        let Some(entry) = Filed::<Signed<T>>::if_kind(sealed)?.filter(|_| !sealed.erased) else {
            self.erased.extend(
                (sealed.erased && sealed.entry.kind == Signed::<T>::KIND).then_some(sealed.id),
            );
            self.audit.signatures_withheld += u64::from(sealed.entry.kind == Signed::<T>::KIND);
            return Ok(None);
        };
        let statement = self.roster.check(entry.body)?;
        self.roster.check_not_removed(&statement.operator)?;
        if statement.ledger != self.ledger_key {
            return Err(Error::Refused("it was signed for another ledger".into()));
        }
        self.audit.signatures += 1;
        Ok(Some(statement))
    }

    fn replay(&mut self, verdict: Filed<Judgment>) -> Result<()> {
        self.check_signatures(&verdict.body)?;
        let Judgment { summary, case, constitution, verdict: sealed, reasons, cites, .. } =
            verdict.body;
        let ruling = self.constitution(constitution)?.judge(&case);
        let (sealed, ruling) = match self.drafts.get(&constitution) {
            Some(draft) => (ruling.verdict, draft.judge(&case)),
            None => (sealed, ruling),
        };
        self.audit.replayed += 1;
        // The wording of a reason may improve; the rules that fired may not differ.
        let same_rules = reasons.iter().map(|r| &r.rule).eq(ruling.reasons.iter().map(|r| &r.rule));
        let same_grounds = self.trial.is_some() || (same_rules && cites == ruling.cites);
        if ruling.verdict != sealed || !same_grounds {
            let (id, replayed, reasons) = (verdict.id, ruling.verdict, ruling.reasons);
            self.audit.mismatches.push(Mismatch { id, summary, sealed, replayed, reasons });
        }
        Ok(())
    }

    fn replay_act(
        &mut self,
        Filed { id, body: act, .. }: Filed<Act>,
        texts: &Texts,
        encoder: &LazyEncoder,
    ) -> Result<()> {
        let judge = |constitution| self.acts.replay(&act, texts, constitution, encoder);
        let rulings = judge(self.constitution(act.constitution)?).and_then(|ruling| {
            Ok((ruling, self.drafts.get(&act.constitution).map(judge).transpose()?.flatten()))
        });
        let (Some(ruling), drafted) = rulings.inspect_err(|_| self.no_encoder = true)? else {
            self.audit.not_replayable += 1;
            return Ok(());
        };
        self.audit.replayed += 1;
        let sealed = if drafted.is_some() { ruling.verdict } else { Verdict::Seal };
        let ruling = drafted.unwrap_or(ruling);
        if ruling.verdict != sealed || (self.trial.is_none() && ruling.metrics != Some(act.metrics))
        {
            let summary = act.reasoning.framing.logic.question;
            let (replayed, reasons) = (ruling.verdict, ruling.reasons);
            self.audit.mismatches.push(Mismatch { id, summary, sealed, replayed, reasons });
        }
        Ok(())
    }

    /// A verdict on a draft has no case: it is replayed as its act, if it became one.
    fn replay_claim(&mut self, Filed { id, body, .. }: Filed<Opinion>, texts: &Texts) {
        let Some(case) = texts.get("case").and_then(|case| serde_json::from_str(case).ok()) else {
            self.audit.not_replayable += u64::from(body.turn.is_none());
            return;
        };
        let ClaimRuling { verdict: replayed, reasons, .. } = judge_claim(&case);
        self.audit.replayed += 1;
        if replayed != body.verdict {
            let (summary, sealed) = (body.summary, body.verdict);
            self.audit.mismatches.push(Mismatch { id, summary, sealed, replayed, reasons });
        }
    }

    fn constitution(&self, hash: Hash) -> Result<&Constitution> {
        let unsealed =
            || Error::Refused("the constitution that it names is not in the record".into());
        self.constitutions.get(&hash).ok_or_else(unsealed)
    }

    /// A case may count only signatures that were given, for it, and an approval only once.
    fn check_signatures(&mut self, Judgment { case, cites, expires, .. }: &Judgment) -> Result<()> {
        let approved = case.approvals.iter().all(|consent| {
            let Some(statement) = self.approvals.get(&consent.entry) else {
                return self.erased.contains(&consent.entry);
            };
            let Statement { operator, says, .. } = statement;
            let signed = (operator, says.stakes, says.action, &says.cwd)
                == (&consent.operator, consent.stakes, case.action, &case.folder());
            let spends = expires.is_some() && cites.contains(&consent.entry);
            let mut spend = || canonical::hash(statement).is_ok_and(|it| self.spent.insert(it));
            signed && !self.roster.has_removed(operator) && (!spends || spend())
        });
        let granted = case.grants.iter().all(|waiver| {
            self.erased.contains(&waiver.entry)
                || self.grants.get(&waiver.entry).is_some_and(
                    |Statement { operator, says, .. }| {
                        (operator, &says.lifted) == (&waiver.operator, &waiver.lifted)
                            && says.workspace.as_ref().is_none_or(|it| *it == case.place())
                            && !self.roster.has_removed(operator)
                    },
                )
        });
        if approved && granted {
            return Ok(());
        }
        Err(Error::Refused(
            "it counts an approval or grant that nobody signed for it, or that had ended".into(),
        ))
    }
}
