//! Puts the effects of running code to the gate. All that one command is refused waits in one hold,
//! so that one approval lets the next try through.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use assize_gate::Constitution;
use assize_kernel::{Filed, JudgeAction, Machine, Tag, Use, proposal_key};
use assize_record::body::{Declared, Judgment, Receipt};
use assize_record::error::{Error, Result};
use assize_record::{Case, Effect, Facts, Observed, Place, Target, Verb, Verdict};
use assize_snapshot::Store;
use assize_workspace::Site;

use super::Terms;
use crate::conceal::conceal_effects;
use crate::decision::Decision;
use crate::handle::Runner;
use crate::prepare::{Looker, PreparedAction, SessionWork};

/// The most effects in one hold. A person could not read more.
const MOST_HELD: usize = 100;
/// How long a command that was to read alone waits for its snapshot.
const BEGINNING: Duration = Duration::from_secs(30);

pub(super) enum Outcome {
    Allowed,
    /// A person allowed it, along with the rest of these.
    Approved(Vec<Observed>),
    Refused,
}

pub(super) struct Gate {
    pub runner: Runner,
    pub store: Store,
    constitution: Constitution,
    site: Site,
    terms: Terms,
    own_work: OnceCell<SessionWork>,
    /// What the command was refused on its last try. None until that is needed.
    earlier: Option<Vec<Observed>>,
    approved: Vec<Observed>,
    refused: Vec<Observed>,
    /// The newest verdict on those, and how many of them it is on.
    hold: Option<(Decision, usize)>,
    /// The first refusal that no person can lift.
    void: Option<Decision>,
    has_given_folders: bool,
}

/// Whether to allow or refuse `first` is to do so with `second`.
fn covers(first: &Observed, second: &Observed) -> bool {
    let has_same_secrets = first.facts.destination.settings == second.facts.destination.settings;
    let (first, second) = (&first.effect, &second.effect);
    let paths = first.target.path().zip(second.target.path());
    let holds = paths.is_some_and(|(folder, path)| Path::new(path).starts_with(folder));
    first.verb == second.verb
        && has_same_secrets
        && (first.target == second.target || (holds && first.verb == Verb::Delete))
}

impl Gate {
    pub fn open(machine: &Machine, site: &Site, terms: &Terms) -> Result<Self> {
        let mut runner = Runner::on(machine.clone())?;
        // A supervisor takes each child for the command's, so it starts no tool.
        runner.reaches_servers = false;
        let constitution = runner.constitution_at(site)?;
        let (own_work, earlier, approved, refused, hold, void) = Default::default();
        let (store, site, terms) =
            (runner.store_under(&constitution)?, site.clone(), terms.clone());
        Ok(Self {
            runner,
            store,
            constitution,
            site,
            terms,
            own_work,
            earlier,
            approved,
            refused,
            hold,
            void,
            has_given_folders: false,
        })
    }

    fn looker(&self) -> Looker<'_> {
        let Self { runner, site, store, own_work, .. } = self;
        Looker { runner, site, store, session: &self.terms.case.session, own_work, deadline: None }
    }

    /// The folders beyond the workspace in which the session has changed something. It gives them once.
    pub fn folders_changed_outside(&mut self) -> Result<BTreeSet<PathBuf>> {
        if std::mem::replace(&mut self.has_given_folders, true) {
            return Ok(BTreeSet::new());
        }
        let session = Tag::Session(&self.terms.case.session);
        let receipts = self.runner.journal().all::<Receipt>(session)?;
        let paths = receipts.iter().flat_map(|it| &it.body.changes).map(|it| Path::new(&it.path));
        Ok(paths.filter(|it| it.is_absolute()).filter_map(|it| Some(it.parent()?.into())).collect())
    }

    pub fn is_disposable(&self, path: &Path) -> bool {
        self.looker().is_disposable(path)
    }

    pub fn observe(&self, effect: Effect) -> Result<Observed> {
        self.observe_as(effect, false)
    }

    pub fn observe_as(&self, effect: Effect, is_disposable: bool) -> Result<Observed> {
        self.looker().observe_attempt(effect, is_disposable)
    }

    fn case(&self, effects: &[Observed]) -> Case {
        self.terms.case.of_attempts(self.terms.id, effects.to_vec())
    }

    pub fn judge(&mut self, seen: &Observed) -> Result<Outcome> {
        let alone = std::slice::from_ref(seen);
        match self.constitution.judge(&self.case(alone)).verdict {
            Verdict::Seal => return Ok(Outcome::Allowed),
            Verdict::Hold => {}
            _ if self.void.is_some() => return Ok(Outcome::Refused),
            _ => {
                self.void = Some(Decision::of(&self.seal(alone, Use::Run)?)?);
                return Ok(Outcome::Refused);
            }
        }
        let is_among = |all: &[Observed]| all.iter().any(|it| covers(it, seen));
        if is_among(&self.approved) {
            return Ok(Outcome::Approved(Vec::new()));
        }
        if is_among(&self.refused) || self.refused.len() >= MOST_HELD {
            return Ok(Outcome::Refused);
        }
        let earlier = self.earlier()?;
        let earlier = is_among(&earlier).then(|| self.looker().look_again_at_attempts(earlier));
        // An approval is for all of the last try's, and is spent. A grant is for one, and lasts.
        let tries = earlier.transpose()?.map(|all| (all, Use::Run));
        for (effects, purpose) in tries.into_iter().chain([(alone.to_vec(), Use::Check)]) {
            if self.is_signed_for(&effects)?
                && self.seal(&effects, purpose)?.body.verdict == Verdict::Seal
            {
                self.approved.extend_from_slice(&effects);
                return Ok(Outcome::Approved(effects));
            }
        }
        self.refused.retain(|it| !covers(seen, it));
        self.refused.push(seen.clone());
        // At once, since a server may run all night.
        if self.hold.is_none() {
            self.queue()?;
        }
        Ok(Outcome::Refused)
    }

    fn earlier(&mut self) -> Result<Vec<Observed>> {
        if self.earlier.is_none() {
            let journal = self.runner.journal();
            let hold = journal.last::<Judgment>(Tag::Hold(proposal_key(&self.case(&[]))))?;
            let latest = hold.map(|hold| journal.latest(&hold)).transpose()?;
            self.earlier = Some(latest.map(|it| it.body.case.effects).unwrap_or_default());
        }
        Ok(self.earlier.clone().unwrap_or_default())
    }

    fn is_signed_for(&self, effects: &[Observed]) -> Result<bool> {
        let mut case = self.case(effects);
        self.runner.api.forecast(&mut case, &self.constitution, None)?;
        Ok(!self.constitution.judge(&case).cites.is_empty())
    }

    /// The action once more, with the facts that its text gives now.
    fn prepare(&self) -> Result<PreparedAction> {
        let Terms { action, case, .. } = &self.terms;
        let (caller, calls) = (self.terms.caller(), Ok(case.calls.clone()));
        self.runner.prepare_at(
            &caller,
            self.site.clone(),
            action.clone(),
            calls,
            case.circumstances.runner,
            None,
        )
    }

    fn seal(&mut self, effects: &[Observed], purpose: Use) -> Result<Filed<Judgment>> {
        let (mut prepared, machine) = (self.prepare()?, self.runner.machine().clone());
        prepared.case =
            conceal_effects(&machine, &prepared.mask, &self.constitution, self.case(effects))?;
        let (request, declared) = (prepared.request(&self.terms.caller()), Declared::new());
        let verdict = self.runner.api.send(JudgeAction {
            request,
            purpose,
            declared,
            because: Vec::new(),
            nonce: None,
        })?;
        prepared.keep(&machine, &verdict.body).map(|()| verdict)
    }

    /// Has all that was refused wait for a person. The next try may need again what was approved.
    fn queue(&mut self) -> Result<()> {
        let all = [&*self.approved, &*self.refused].concat();
        let verdict = self.seal(&all, Use::Run)?;
        self.hold = Some((Decision::of(&verdict)?, self.refused.len()));
        Ok(())
    }

    /// What the agent is told of the refusals so far.
    pub fn report(&mut self) -> Result<Option<String>> {
        if self.hold.as_ref().is_some_and(|(_, count)| *count != self.refused.len()) {
            self.queue()?;
        }
        let decisions = self.void.iter().chain(self.hold.iter().map(|(hold, _)| hold));
        let explain =
            |decision: &Decision| decision.explain_as("Assize refused part of this command");
        Ok(decisions.map(explain).reduce(|all, text| all + "\n" + &text))
    }

    /// Judges and begins a host's command anew, as one in which `program` runs code.
    pub fn begin(&mut self, program: &str) -> Result<Option<Terms>> {
        let key = self.terms.call.ok_or_else(|| Error::Other("the action has no start".into()))?;
        if self.void.is_some() {
            return Ok(None);
        }
        let mut prepared = self.prepare()?;
        let target = Target::Named(program.into());
        let effect = Effect { verb: Verb::Execute, target, by: program.into(), address: None };
        // The first verdict has allowed all else, and may have spent an approval on it.
        prepared.case.effects =
            vec![Observed { effect, facts: Facts { place: Place::Elsewhere, ..Facts::default() } }];
        let deadline = Instant::now() + BEGINNING;
        let begun = self.runner.begin_keyed(
            &self.terms.caller(),
            (key, None),
            false,
            deadline,
            prepared,
        )?;
        match begun.terms {
            Some(terms) => self.terms = terms,
            None => self.void = Some(Decision::of(&begun.verdict)?),
        }
        Ok(self.void.is_none().then(|| self.terms.clone()))
    }
}
