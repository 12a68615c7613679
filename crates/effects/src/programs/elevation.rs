//! `sudo` and its kind, which work in no sandbox.

use assize_record::programs::{ELEVATORS, SYSTEM_PACKAGERS};
use assize_record::{Target, Verb};

use super::{Class, Program, find, git, languages, packages, wrappers};
use crate::walk::Walk;

impl Walk<'_> {
    /// Walks a command that runs as another user. Code in it that cannot be read would be unconfined.
    pub(super) fn elevated(&mut self, walk: impl FnOnce(&mut Self)) {
        let (by, start) = (self.by.clone(), self.executed.len());
        walk(self);
        if let Some(code) = self.unread_code(start).filter(|_| !self.is_stored) {
            let target = format!("`{code}` under `{by}`");
            self.by = by;
            self.named(Verb::Unconfine, &target);
        }
    }

    /// Notes that the whole action has to run with no sandbox, and can.
    pub fn note_elevation(&mut self) {
        let elevator = self.executed.iter().find(|by| ELEVATORS.contains(&by.as_str())).cloned();
        let is_unknown = |it: &assize_record::Effect| {
            it.verb == Verb::RunDownload
                || (it.verb.runs_code() && matches!(it.target, Target::Unknown(_)))
        };
        if let Some(elevator) = elevator
            && self.unread_code(0).is_none()
            && !self.effects.iter().any(is_unknown)
        {
            self.by.clone_from(&elevator);
            self.named(Verb::Elevate, &elevator);
        }
    }

    /// The first program from `start` on that runs code which is not its own.
    fn unread_code(&self, start: usize) -> Option<String> {
        let installs = |name| {
            self.effects.iter().any(|it| it.verb == Verb::Install && it.by.program() == name)
        };
        let is_plain = |name: &str| {
            let Some(program) = find(name) else { return false };
            let among = |family: &[Program]| family.iter().any(|it| it.names().eq(program.names()));
            match name {
                _ if ELEVATORS.contains(&name) || SYSTEM_PACKAGERS.contains(&name) => true,
                _ if among(packages::PROGRAMS) => installs(name.to_owned()),
                _ if among(languages::PROGRAMS) || among(wrappers::PROGRAMS) => false,
                // A program that is understood runs code only where it is told to.
                _ => among(git::PROGRAMS) || !matches!(program.class, Class::Understood),
            }
        };
        let programs = self.executed.iter().skip(start).filter_map(|by| by.split(' ').next());
        programs.into_iter().find(|name| !is_plain(name)).map(String::from)
    }
}
