//! What the gate must know of secrets: whether a read is masked, and whether an action would write
//! a mask over one, commit one or send one away.

use std::cell::OnceCell;
use std::fs;
use std::path::Path;
use std::time::Instant;

use assize_kernel::Machine;
use assize_record::programs::ENCODERS;
use assize_record::{
    Action, Effect, Facts, Kind, Observed, Place, Role, Step, Target, Verb, limits,
};
use assize_secrets::{Found, MASK, Mask, Secret, Sort, in_credential_file};
use assize_workspace::look::{Outgoing, Spotted, would_be_committed};
use assize_workspace::{Site, paths};

use super::known::{Known, LARGEST_CREDENTIAL};

/// One look at the secrets of a site. It reads none until it must.
pub(crate) struct Secrets<'a> {
    machine: &'a Machine,
    site: &'a Site,
    known: OnceCell<Mask>,
}

impl<'a> Secrets<'a> {
    pub fn new(machine: &'a Machine, site: &'a Site) -> Self {
        Self { machine, site, known: OnceCell::new() }
    }

    fn known(&self) -> &Mask {
        self.known.get_or_init(|| Known::at(self.machine, self.site).secrets().collect())
    }

    /// Adds the secrets that would leave with `effect`, or be committed by it. `by_git` is what
    /// its address came to.
    pub fn add_outgoing(
        &self,
        (effect, facts): (&Effect, &mut Facts),
        by_git: Vec<Outgoing>,
        deadline: Option<Instant>,
    ) {
        let other = match (effect.verb, &effect.target) {
            (Verb::Publish, _) => self.site.workspace.clone().map(Outgoing::Project),
            (Verb::Send, Target::Path(path)) if facts.role == Role::Ordinary => {
                Some(Outgoing::Path(path.into()))
            }
            _ => None,
        };
        // No person can lift a SABAR, so a commit is stopped only by what is sure to be a secret.
        let find = |path: &Path, bytes: &[u8]| self.spot(path, bytes, effect.verb != Verb::Write);
        for outgoing in by_git.into_iter().chain(other) {
            facts.add_secrets(&outgoing.secrets(&find, deadline));
        }
    }

    /// The known secrets in a file and, `by_shape`, the tokens in one that is no test's.
    fn spot(&self, path: &Path, bytes: &[u8], by_shape: bool) -> Vec<Spotted> {
        let (mask, by_shape) = (self.known(), by_shape && !paths::is_fixture(path));
        let spotted = |name: &str, value: &[u8]| {
            let name = if name.is_empty() { "key" } else { name };
            Spotted { name: name.into(), value: value.into() }
        };
        let found = if by_shape { mask.find(bytes) } else { mask.find_known(bytes) };
        let found = found.into_iter().filter_map(|Found { range, sort }| {
            let name = match sort {
                Sort::Known(index) => &mask.secrets().get(index).filter(|it| it.is_real())?.name,
                Sort::Token(rule) => rule,
                Sort::Likely | Sort::Example => return None,
            };
            Some(spotted(name, bytes.get(range)?))
        });
        // Once such a file is committed, its values no longer count as known.
        let is_credential = by_shape && paths::is_named_as_credential(path);
        let own = in_credential_file(
            str::from_utf8(bytes).ok().filter(|_| is_credential).unwrap_or_default(),
        );
        let own =
            own.into_iter().filter(|it| it.is_real() && assize_secrets::is_secret_name(&it.name));
        found
            .chain(own.map(|Secret { name, value, .. }| spotted(&name, value.as_bytes())))
            .collect()
    }

    /// Adds what the text of `action` shows of the files that it writes.
    pub fn add_written(&self, action: &Action, effects: &mut [Observed]) {
        let written = String::from_iter(action.steps.iter().map(written_by));
        for Observed { effect, facts } in effects {
            let (Verb::Write, Target::Path(path)) = (effect.verb, &effect.target) else { continue };
            let (path, has_mask) = (Path::new(path), written.contains(MASK));
            if !matches!(facts.kind, Kind::File | Kind::Absent)
                || !(has_mask || facts.place == Place::Workspace)
            {
                continue;
            }
            let known = self.known().find_known(written.as_bytes());
            if !has_mask && known.is_empty() {
                continue;
            }
            let is_small = path
                .metadata()
                .is_ok_and(|it| it.is_file() && it.len() <= limits::ACTION_BYTES as u64);
            let now = is_small.then(|| fs::read(path).ok()).flatten().unwrap_or_default();
            let now = String::from_utf8_lossy(&now);
            facts.writes_mask = written.matches(MASK).count() > now.matches(MASK).count()
                && (facts.role == Role::Credential || self.stands_for_secret(&written, &now));
            let mut new = self.spot(path, written.as_bytes(), false);
            new.retain(|it| !now.contains(&*String::from_utf8_lossy(&it.value)));
            if !new.is_empty() && facts.place == Place::Workspace && would_be_committed(path) {
                let name = self.site.workspace.as_ref().and_then(|top| path.strip_prefix(top).ok());
                let places = new
                    .iter()
                    .map(|it| format!("{} in {}", it.name, name.unwrap_or(path).display()));
                facts.add_secrets(&Vec::from_iter(places));
            }
        }
    }

    /// Whether a mask in `written` is likely to have come from us: the file has a secret `now`, or the
    /// mask follows a known secret's name.
    fn stands_for_secret(&self, written: &str, now: &str) -> bool {
        let is_its_value = |secret: &Secret| {
            let mut after_name = written.split(&secret.name).skip(1);
            secret.name.len() > 3
                && !secret.name.contains(char::is_lowercase)
                && after_name.any(|rest| {
                    rest.trim_start_matches([' ', '=', ':', '"', '\'']).starts_with(MASK)
                })
        };
        !self.known().find(now.as_bytes()).is_empty()
            || self.known().secrets().iter().any(is_its_value)
    }
}

/// The text that a step may put in a file.
fn written_by(step: &Step) -> &str {
    match step {
        Step::Run(text) | Step::Start(text) | Step::Patch(text) => text,
        Step::Write { content: text, .. } | Step::Replace { new: text, .. } => text,
        Step::Read { .. } | Step::Commit { .. } | Step::Call { .. } | Step::Undo(_) => "",
    }
}

/// Marks each read of a credential whose values the agent will not see. `masks` says whether the
/// output of the action's commands is masked at all.
pub(crate) fn mark_masked(action: &Action, effects: &mut [Observed], masks: impl Fn() -> bool) {
    let is_maskable = |Observed { effect, facts }: &&mut Observed| {
        let is_text = |path: &str| {
            let is_small = fs::metadata(path).is_ok_and(|it| it.len() <= LARGEST_CREDENTIAL);
            is_small && fs::read_to_string(path).is_ok_and(|text| !text.contains('\0'))
        };
        (effect.verb, facts.role) == (Verb::Read, Role::Credential)
            && matches!(facts.place, Place::Workspace | Place::Scratch)
            && !ENCODERS.contains(&effect.by.program())
            && (facts.kind == Kind::Absent
                || (facts.kind == Kind::File && effect.target.path().is_some_and(is_text)))
    };
    // An organ's answer does not pass a supervisor, and a host's own tool may show a file again later.
    let is_shown_otherwise = |step: &Step| matches!(step, Step::Read { .. } | Step::Call { .. });
    let reads = Vec::from_iter(effects.iter_mut().filter(is_maskable));
    if !reads.is_empty() && !action.steps.iter().any(is_shown_otherwise) && masks() {
        reads.into_iter().for_each(|seen| seen.facts.masked = true);
    }
}
