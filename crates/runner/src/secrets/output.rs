//! The mask for what one call shows its agent.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use assize_kernel::Machine;
use assize_record::{Action, Case, Observed, Role, Step, Verb, lock};
use assize_secrets::{Mask, Secret};
use assize_workspace::{Site, paths};

use super::known::{Known, in_file, in_shown};

/// It knows the secrets that are there when it is first asked, and those of each file that it learns of.
pub(crate) struct OutputMask {
    machine: Machine,
    site: Site,
    /// The credential files that the call is to show, of which all is masked that may be a secret.
    shown: Vec<PathBuf>,
    /// Its commands. Of a variable that they name, even a short or common value is masked.
    commands: String,
    found: OnceLock<Known>,
    /// What it has learnt, and the mask if that is up to date.
    learnt: Mutex<(Known, Option<Arc<Mask>>)>,
}

impl OutputMask {
    /// For a call with no verdict at hand.
    pub fn new(machine: &Machine, site: &Site) -> Self {
        let (shown, commands, found, learnt) = Default::default();
        Self { machine: machine.clone(), site: site.clone(), shown, commands, found, learnt }
    }

    /// For the action of `case`. None if that has leave to show a credential as it is.
    pub fn of(machine: &Machine, site: &Site, case: &Case, action: &Action) -> Option<Self> {
        let mut mask = Self::new(machine, site);
        for Observed { effect, facts } in &case.effects {
            if effect.verb == Verb::Read && facts.role == Role::Credential {
                mask.shown.push(effect.target.path().filter(|_| facts.masked)?.into());
            }
        }
        for step in &action.steps {
            if let Step::Run(command) | Step::Start(command) = step {
                mask.commands.extend([command, "\n"]);
            }
        }
        Some(mask)
    }

    /// The call is about to read `path`.
    pub fn learn(&self, path: &Path) {
        if !paths::is_named_as_credential(path)
            || path.ancestors().any(|up| up.ends_with("node_modules"))
        {
            return;
        }
        let secrets = in_file(path);
        let (learnt, mask) = &mut *lock(&self.learnt);
        let known = learnt.0.entry(path.into()).or_default();
        for secret in secrets {
            if !known.contains(&secret) {
                known.push(secret);
                *mask = None;
            }
        }
    }

    /// The mask as it is now.
    pub fn get(&self) -> Arc<Mask> {
        let found = self.found.get_or_init(|| {
            let mut found = Known::at(&self.machine, &self.site);
            for path in &self.shown {
                found.0.insert(path.clone(), in_shown(path));
            }
            found
        });
        let (learnt, mask) = &mut *lock(&self.learnt);
        let is_named = |secret: &Secret| {
            let mut words = self.commands.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            !secret.name.contains(char::is_lowercase)
                && words.any(|it| !it.is_empty() && it == secret.name)
        };
        let all = found.0.iter().chain(&learnt.0).flat_map(|(path, secrets)| {
            let is_expected = |it: &Secret| !self.shown.contains(path) && is_named(it);
            let each = secrets.iter().cloned();
            Vec::from_iter(each.map(|it| if is_expected(&it) { it.expected() } else { it }))
        });
        Arc::clone(mask.get_or_insert_with(|| Arc::new(all.collect())))
    }
}
