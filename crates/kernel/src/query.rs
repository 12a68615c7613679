//! Read-only questions about the workspace, which need no verdict of their own.

use std::path::Path;

use assize_evidence::keywords;
use assize_record::{Action, Place, Step, limits};
use assize_workspace::browse::Browser;

use crate::error::{check_sealed, within};
use crate::{Caller, Error, Kernel, Result};

/// How many words of a question are searched for.
const TRIED_WORDS: usize = 6;

impl Kernel {
    /// Answers `list [FOLDER]`, `read FILE [FIRST_LINE]` or `search TEXT`. A bare path is listed or
    /// read, and any other text is a question.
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
            _ => return self.answer_question(caller, query),
        };

        // The gate still has its say, so that credentials, a stop and a project's rules hold.
        let read = Action::of(Step::Read { path: path.into() });
        let mut matter = self.gather(caller, read)?;
        self.journal().add_circumstances(&mut matter.case, &matter.constitution.limits)?;
        check_sealed(&matter.constitution.judge(&matter.case))?;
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

    /// The first that gives anything: the lines with that very text, a file that it names, the lines
    /// with its rarest word, the list of files. A first line says which stands in for the text.
    fn answer_question(&mut self, caller: &Caller, question: &str) -> Result<String> {
        let found = self.query(caller, &format!("search {question}"))?;
        if !found.is_empty() {
            return Ok(found);
        }
        let instead = |query: &str, answer: &str| {
            format!("[no line has that text; `{query}` gives]\n{answer}")
        };
        let mut words = question.split_whitespace().map(|word| {
            word.trim_end_matches(['?', '!', '.', ',', ':']).trim_matches(['`', '"', '\''])
        });
        if let Some(file) =
            words.find(|word| word.contains(['.', '/']) && caller.cwd.join(word).exists())
        {
            let query = format!("read {file}");
            return Ok(instead(&query, &self.query(caller, &query)?));
        }
        let mut answers = Vec::new();
        for word in keywords(question).into_iter().take(TRIED_WORDS) {
            let query = format!("search {word}");
            answers.push((self.query(caller, &query)?, query));
        }
        answers.retain(|(answer, _)| !answer.is_empty());
        match answers.into_iter().min_by_key(|(answer, _)| answer.lines().count()) {
            Some((answer, query)) => Ok(instead(&query, &answer)),
            None => Ok(instead("list", &self.query(caller, "list")?)),
        }
    }
}
