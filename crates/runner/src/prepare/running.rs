//! Whose the containers are that an action would remove, and the processes that it would signal.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use assize_record::{Case, Effect, Loss, Lost, NEW_CONTAINER, Target, Timestamp, text};
use assize_sandbox::Process;
use assize_snapshot::output_of;

use super::Looker;
use crate::databases::listener::{ENGINE_VARIABLES, folders, label_of};

const PATIENCE: Duration = Duration::from_secs(3);
/// Bytes of a process's command line that are shown.
const COMMAND_BYTES: usize = 80;

/// The names of the containers that `effects` make. One that gets no name has an empty one.
pub(super) fn new_containers<'e>(effects: impl Iterator<Item = &'e Effect>) -> Vec<String> {
    let name = |effect: &Effect| match &effect.target {
        Target::Named(it) => Some(it.strip_prefix(NEW_CONTAINER)?.trim().into()),
        _ => None,
    };
    effects.filter_map(name).collect()
}

impl Looker<'_> {
    fn ask(&self, program: &str, words: &[&str]) -> Option<String> {
        let env = &self.runner.machine().env;
        let folders = folders(env, self.site.workspace.as_deref().unwrap_or(&self.site.cwd));
        let file = folders.iter().map(|it| it.join(program)).find(|it| Path::is_file(it))?;
        let variables = env.iter().filter(|(name, _)| ENGINE_VARIABLES.contains(&name.as_str()));
        let mut command = Command::new(file);
        command.env_clear().env("PATH", std::env::join_paths(&folders).ok()?);
        output_of(command.envs(variables).args(words), PATIENCE)
    }

    /// Whether the session made the container `name`. One that is not there yet is its own if the
    /// same action `makes` it.
    pub(super) fn is_own_container(&self, client: &str, name: &str, makes: &[String]) -> bool {
        let made_one =
            |case: &Case| !new_containers(case.effects.iter().map(|it| &it.effect)).is_empty();
        match self
            .ask(client, &["inspect", "--type", "container", "--format", "{{json .Created}}", name])
        {
            Some(created) => serde_json::from_str::<Timestamp>(&created)
                .is_ok_and(|time| self.ran_at(time.as_second(), |case, _| made_one(case))),
            None => makes.iter().any(|it| it == name) && self.ask(client, &["ps", "-q"]).is_some(),
        }
    }

    /// The processes that `pgrep` finds with these words, and that the session did not start.
    pub(super) fn others_processes(&self, words: &[String]) -> Loss {
        let found = self.ask("pgrep", &Vec::from_iter(words.iter().map(String::as_str)));
        let ids = Vec::from_iter(found.iter().flat_map(|it| it.split_whitespace())).join(",");
        let listed = found.and_then(|_| {
            self.ask("ps", &["-o", "pid=", "-o", "etime=", "-o", "args=", "-p", &ids])
        });
        let (label, now) = (label_of(self.session), self.runner.kernel().now().as_second());
        let callers = Vec::from_iter(Process(self.runner.caller).ancestry());
        let other = |line: &str| {
            let (id, rest) = line.trim().split_once(' ')?;
            let (age, command) = rest.trim().split_once(' ')?;
            let (process, start) = (Process(id.parse().ok()?), now - seconds(age)?);
            // With no sandbox, only the time tells. An age is rounded down.
            let is_own = process.supervised_as().map_or_else(
                || {
                    (start - 1..=start).any(|at| {
                        self.ran_at(at, |_, receipt| !receipt.enforced.files && !receipt.traced)
                    })
                },
                |it| it == label,
            );
            // A shell that is to run the command has the pattern among its own words.
            let is_asker = callers.contains(&process) && command.contains("kill");
            let name = format!("process {id}, {}", text::clip(command.trim(), COMMAND_BYTES));
            (!is_own && !is_asker).then(|| Lost {
                name: self.runner.machine().mask(&name),
                what: "not this session's".into(),
            })
        };
        listed.iter().flat_map(|it| it.lines()).filter_map(other).collect()
    }
}

/// The length of `[[DAYS-]HOURS:]MINUTES:SECONDS`.
fn seconds(age: &str) -> Option<i64> {
    let parts = age.rsplit([':', '-']).zip([1, 60, 3600, 86_400]);
    parts.map(|(count, unit)| Some(count.parse::<i64>().ok()? * unit)).sum()
}
