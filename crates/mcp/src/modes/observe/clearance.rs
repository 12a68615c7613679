//! An observation reads and downloads under the same constitution as any action.

use std::path::Path;

use assize_evidence::{Address, Guard, Passage};
use assize_kernel::{Caller, Mask, check_sealed, spell};
use assize_record::error::{Error, Result};
use assize_record::{Action, Case, Effect, Step, Target, Verb};
use assize_runner::{PreparedAction, Runner, find_site, mask_for_output, own_executor};

/// Asks the gate about single reads and downloads in one workspace.
pub(super) struct Clearance<'a> {
    runner: &'a Runner,
    pub prepared: PreparedAction,
    mask: Mask,
}

impl<'a> Clearance<'a> {
    pub fn of(runner: &'a Runner, caller: &Caller) -> Result<Self> {
        // Each question brings its own effect, so this action has none.
        let (site, nothing) =
            (find_site(runner.machine(), &caller.cwd)?, Action::of(Step::Run(":".into())));
        let mut prepared =
            runner.prepare_at(caller, site, nothing, Ok(Vec::new()), own_executor(), None)?;
        runner.journal().add_circumstances(&mut prepared.case, &prepared.constitution.limits)?;
        // To observe is what the least authority is for.
        prepared.case.circumstances.authority = None;
        let mask = mask_for_output(runner.machine(), &prepared.site, &[]);
        Ok(Self { runner, prepared, mask })
    }

    pub fn workspace(&self) -> &str {
        &self.prepared.case.workspace
    }

    /// Refuses a read that the gate would not seal. Links must be resolved.
    pub fn read(&self, path: &Path) -> Result<()> {
        self.judge(Verb::Read, Target::Path(spell(path)?))
    }

    /// Refuses a use of the network that the gate would not seal.
    pub fn connect(&self, host: &str) -> Result<()> {
        self.judge(Verb::Connect, Target::Named(host.into()))
    }

    /// Refuses a download that the gate would not seal, or whose address carries a secret.
    pub fn download(&self, url: &str) -> Result<()> {
        let Address { host, plain } = Address::of(url)?;
        if [url, &plain].iter().any(|text| self.masked(text) != *text) {
            let fault = "that address holds a secret, which would leave this machine";
            return Err(Error::Refused(format!("F12 Injection: {fault}; fetch one without it")));
        }
        self.connect(&host)
    }

    pub fn masked(&self, text: &str) -> String {
        self.mask.text(text)
    }

    /// A passage as it may be served and sealed.
    pub fn cleaned(&self, passage: Passage) -> Passage {
        let [text, source, place] =
            [&passage.text, &passage.source, &passage.place].map(|it| self.masked(it));
        Passage { text, source, place, ..passage }
    }

    fn judge(&self, verb: Verb, target: Target) -> Result<()> {
        let PreparedAction { site, store, constitution, case, .. } = &self.prepared;
        let effect = Effect { verb, target, by: "arif_observe".into(), address: None };
        let effects = self.runner.observe(site, store, &case.session, vec![effect], None)?;
        let mut case = Case { effects, ..case.clone() };
        case.grants = self.runner.journal().waivers(&case)?;
        // A grant may let an action read a credential, since its output is then not sealed. What is
        // observed is sealed, so no grant counts for a read.
        case.grants.retain(|_| verb != Verb::Read);
        check_sealed(&constitution.judge(&case))
    }
}

impl Guard for Clearance<'_> {
    fn refusal(&self, path: &Path) -> Option<String> {
        self.read(path).err().map(|refusal| refusal.to_string())
    }

    fn mask(&self, text: &str) -> String {
        self.masked(text)
    }
}
