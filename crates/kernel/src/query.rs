//! Read-only questions about the workspace, which need no verdict of their own.

use std::path::Path;

use assize_forge::browse::Browser;
use assize_record::{Action, Place, Step, Verdict, limits};

use crate::error::within;
use crate::gather::forge_runner;
use crate::{Caller, Error, Kernel, Result};

impl Kernel {
    /// Answers `list [FOLDER]`, `read FILE [FIRST_LINE]` or `search TEXT`. A bare path is listed or
    /// read, and any other text is searched for.
    pub fn query(&mut self, caller: &Caller, query: &str) -> Result<String> {
        within("query", query, limits::NOTE_BYTES)?;
        let query = query.trim();
        let (word, rest) = query.split_once(char::is_whitespace).unwrap_or((query, ""));
        let rest = rest.trim();
        let exists = |path: &str| caller.cwd.join(path).exists();
        let (path, line, text) = match word {
            "list" | "ls" => (if rest.is_empty() { "." } else { rest }, 1, None),
            "read" | "cat" => {
                match rest.rsplit_once(' ').map(|(path, line)| (path, line.parse())) {
                    Some((path, Ok(line))) if !exists(rest) => (path, line, None),
                    _ => (rest, 1, None),
                }
            }
            "search" | "grep" => (".", 1, Some(rest)),
            _ if exists(query) => (query, 1, None),
            _ => (".", 1, Some(query)),
        };

        // The gate still has its say, so that credentials, a stop and a project's rules hold.
        let read = Action::of(Step::Read { path: path.into() });
        let mut matter = self.gather(caller, read, forge_runner(), None)?;
        self.journal().add_circumstances(&mut matter.case, &matter.constitution.limits)?;
        let ruling = matter.constitution.judge(&matter.case);
        if let (false, Some(reason)) = (ruling.verdict == Verdict::Seal, ruling.reasons.first()) {
            return Err(Error::Refused(format!("{}. {reason}", ruling.verdict)));
        }
        let inside = matter.case.effects.iter().find(|seen| seen.facts.place == Place::Workspace);
        let Some(path) = inside.and_then(|seen| seen.effect.target.path()).map(Path::new) else {
            return Err(Error::Refused(format!(
                "{path} is outside the workspace; judge a command to read it"
            )));
        };
        let browser = Browser(&matter.site);
        let answer = match text {
            Some("") => return Err(Error::Input("say what to search for: `search TEXT`".into())),
            Some(text) => browser.search(path, text),
            None if path.is_dir() => browser.list(path),
            None => browser.read(path, line),
        };
        answer.map_err(Error::io(path))
    }
}
