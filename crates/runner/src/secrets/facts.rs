//! What the gate must know of secrets: whether a read is masked, and whether an action would write
//! a mask over one, commit one or send one away.

use std::cell::{LazyCell, OnceCell};
use std::fs;
use std::path::Path;
use std::time::Instant;

use assize_kernel::Machine;
use assize_record::programs::ENCODERS;
use assize_record::{
    Action, Effect, Facts, Kind, Observed, Place, Role, Step, Target, Verb, limits,
};
use assize_secrets::{Found, MASK, Mask, Secret, Sort, in_settings};
use assize_workspace::look::{Outgoing, Spotted, would_be_committed};
use assize_workspace::{Site, paths};

use super::known::{Known, LARGEST_CREDENTIAL, in_file, read_small};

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
        // Such a file may be gone from the disk, or its values known only by their names.
        let is_credential = by_shape && paths::is_named_as_credential(path);
        let own =
            in_settings(str::from_utf8(bytes).ok().filter(|_| is_credential).unwrap_or_default());
        let own = own.into_iter().filter(Secret::is_real);
        found
            .chain(own.map(|Secret { name, value, .. }| spotted(&name, value.as_bytes())))
            .collect()
    }

    /// Adds what the text of `action` shows of the files that it writes.
    pub fn add_written(&self, action: &Action, effects: &mut [Observed]) {
        self.add_copied(effects);
        let written = String::from_iter(action.steps.iter().map(written_by));
        let has_mask = written.contains(MASK);
        let has_known = LazyCell::new(|| !self.known().find_known(written.as_bytes()).is_empty());
        for Observed { effect, facts } in effects {
            let (Verb::Write, Target::Path(path)) = (effect.verb, &effect.target) else { continue };
            let path = Path::new(path);
            if !matches!(facts.kind, Kind::File | Kind::Absent)
                || !(has_mask || facts.place == Place::Workspace)
            {
                continue;
            }
            if !has_mask && !*has_known {
                continue;
            }
            let is_small = path
                .metadata()
                .is_ok_and(|it| it.is_file() && it.len() <= limits::ACTION_BYTES as u64);
            let now = is_small.then(|| fs::read(path).ok()).flatten().unwrap_or_default();
            let now = String::from_utf8_lossy(&now);
            facts.writes_mask = written.matches(MASK).count() > now.matches(MASK).count()
                && (facts.role == Role::Credential || self.stands_for_secret(&written, &now));
            if *has_known && facts.place == Place::Workspace && would_be_committed(path) {
                let new = |path: &Path, bytes: &[u8]| {
                    let mut found = self.spot(path, bytes, false);
                    found.retain(|it| !now.contains(&*String::from_utf8_lossy(&it.value)));
                    found
                };
                let text = Outgoing::Text(path.into(), written.clone().into());
                facts.add_secrets(&text.secrets(&new, None));
            }
        }
    }

    /// An action that reads a credential file, writes another file and commits may carry a secret from
    /// one to the other. What it would commit cannot be searched before it is written.
    fn add_copied(&self, effects: &mut [Observed]) {
        let stages = |it: &Observed| matches!(it.effect.by.git_command(), Some("add" | "commit"));
        let has_secret = |seen: &&Observed| {
            (seen.effect.verb, seen.facts.role) == (Verb::Read, Role::Credential)
                && seen
                    .effect
                    .target
                    .path()
                    .is_some_and(|it| in_file(it.as_ref()).iter().any(Secret::is_real))
        };
        let source = effects.iter().any(stages).then(|| effects.iter().find(has_secret)).flatten();
        let name =
            |target: &Target| Some(Path::new(target.path()?).file_name()?.display().to_string());
        let Some(source) = source.and_then(|it| name(&it.effect.target)) else { return };
        for Observed { effect, facts } in
            effects.iter_mut().filter(|it| it.effect.verb == Verb::Write)
        {
            if let Target::Path(path) = &effect.target
                && would_be_committed(path.as_ref())
                && let Some(name) = name(&effect.target)
            {
                facts.add_secrets(&[format!("of {source} that may be copied to {name}")]);
            }
        }
    }

    /// Takes a file that holds a known secret for a credential, where a host's own tool is to read it
    /// and the host may show it unmasked.
    pub fn mark_reads(&self, action: &Action, effects: &mut [Observed]) {
        if !action.steps.iter().all(|step| matches!(step, Step::Read { .. })) {
            return;
        }
        let is_file =
            |it: &&mut Observed| (it.facts.kind, it.facts.role) == (Kind::File, Role::Ordinary);
        for Observed { effect, facts } in effects.iter_mut().filter(is_file) {
            let Some(path) = effect.target.path().map(Path::new) else { continue };
            let text = read_small(path).unwrap_or_default();
            if !self.spot(path, text.as_bytes(), false).is_empty() {
                facts.role = Role::Credential;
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
