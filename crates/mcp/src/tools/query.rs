//! Read-only questions about the workspace, which need no verdict of their own.

use std::path::Path;

use assize_evidence::keywords;
use assize_kernel::{Caller, Filed, Kernel, Tag, check_sealed, tagged};
use assize_ledger::Query;
use assize_record::body::{Body, Receipt};
use assize_record::error::{Error, Result, within};
use assize_record::{Action, Place, Step, limits};
use assize_runner::{Runner, workspace_at};
use assize_workspace::browse::Browser;

/// How many words of a question are searched for.
const TRIED_WORDS: usize = 6;

/// Answers `list [FOLDER]`, `read FILE [FIRST_LINE]` or `search TEXT`. A bare path is listed or
/// read, and any other text is a question.
pub fn answer_query(runner: &mut Runner, caller: &Caller, query: &str) -> Result<String> {
    within("query", query, limits::NOTE_BYTES)?;
    let query = query.trim();
    let (word, rest) = query.split_once(char::is_whitespace).unwrap_or((query, ""));
    let rest = rest.trim();
    let exists = |path: &str| caller.cwd.join(path).exists();
    let (path, line, text) = match word {
        "list" | "ls" => (if rest.is_empty() { "." } else { rest }, 1, None),
        "read" | "cat" => match rest.rsplit_once(' ').map(|(path, line)| (path, line.parse())) {
            Some((path, Ok(line))) if !exists(rest) => (path, line, None),
            _ => (rest, 1, None),
        },
        "search" | "grep" => (".", 1, Some(rest)),
        _ if exists(query) => (query, 1, None),
        _ => return answer_question(runner, caller, query),
    };

    // The gate still has its say, so that credentials, a stop and a project's rules hold.
    let read = Action::of(Step::Read { path: path.into() });
    let mut prepared = runner.prepare(caller, read)?;
    runner.journal().add_circumstances(&mut prepared.case, &prepared.constitution.limits)?;
    check_sealed(&prepared.constitution.judge(&prepared.case))?;
    let inside = prepared.case.effects.iter().find(|seen| seen.facts.place == Place::Workspace);
    let Some(path) = inside.and_then(|seen| seen.effect.target.path()).map(Path::new) else {
        let fault = format!("{path} is outside the workspace; judge a command to read it");
        return Err(Error::Refused(fault));
    };
    let browser = Browser(&prepared.site);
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
fn answer_question(runner: &mut Runner, caller: &Caller, question: &str) -> Result<String> {
    let found = answer_query(runner, caller, &format!("search {question}"))?;
    if !found.is_empty() {
        return Ok(found);
    }
    let instead =
        |query: &str, answer: &str| format!("[no line has that text; `{query}` gives]\n{answer}");
    let mut words = question.split_whitespace().map(|word| {
        word.trim_end_matches(['?', '!', '.', ',', ':']).trim_matches(['`', '"', '\''])
    });
    if let Some(file) =
        words.find(|word| word.contains(['.', '/']) && caller.cwd.join(word).exists())
    {
        let query = format!("read {file}");
        return Ok(instead(&query, &answer_query(runner, caller, &query)?));
    }
    let mut answers = Vec::new();
    for word in keywords(question).into_iter().take(TRIED_WORDS) {
        let query = format!("search {word}");
        answers.push((answer_query(runner, caller, &query)?, query));
    }
    answers.retain(|(answer, _)| !answer.is_empty());
    match answers.into_iter().min_by_key(|(answer, _)| answer.lines().count()) {
        Some((answer, query)) => Ok(instead(&query, &answer)),
        None => Ok(instead("list", &answer_query(runner, caller, "list")?)),
    }
}

/// The newest receipts in the caller's workspace whose summary or changed paths hold `words`.
pub fn recall_receipts(
    kernel: &Kernel,
    caller: &Caller,
    words: &str,
    limit: usize,
) -> Result<Vec<Filed<Receipt>>> {
    /// How far back a search goes.
    const SEARCHED: usize = 2_000;
    let workspace = workspace_at(kernel.machine(), &caller.cwd)?;
    let (kind, tag) = (Some(Receipt::KIND.into()), Some(Tag::Workspace(&workspace)));
    let found = kernel.scope()?.find(Query { kind, limit: Some(SEARCHED), ..tagged(tag) })?;
    let receipts = found.iter().filter_map(|sealed| kernel.journal().typed(sealed).transpose());
    let receipts = receipts.collect::<Result<Vec<_>>>()?;
    let words = words.to_lowercase();
    let matches = |Filed { body, .. }: &Filed<Receipt>| {
        let paths = body.changes.iter().map(|change| change.path.as_str());
        let text =
            paths.chain([body.summary.as_str()]).collect::<Vec<_>>().join(" ").to_lowercase();
        words.split_whitespace().all(|word| text.contains(word))
    };
    Ok(receipts.into_iter().filter(matches).take(limit).collect())
}
