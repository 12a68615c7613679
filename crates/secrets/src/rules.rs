//! The tokens that vendors issue, by the rules of gitleaks.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use regex_lite::Regex;

use crate::names::is_made_up;

pub(crate) struct Rule {
    pub id: &'static str,
    /// The pattern is tried only on a word that has one of these, in any case.
    keywords: &'static [&'static str],
    /// Its first group, or else all of it, is the token.
    pub pattern: &'static str,
    /// The bits that each byte of a real token has at least.
    entropy: f64,
}

pub(crate) const RULES: &[Rule] = include!(concat!(env!("OUT_DIR"), "/rules.rs"));

/// The rules fix each vendor's lengths, which change. Assize's own tokens are in none.
const OURS: Rule = Rule {
    id: "api-token",
    keywords: &["assize_", "sk-", "ghp_", "gho_", "ghs_", "github_pat_", "xox"],
    pattern: r"\b((?:assize_[sa]t_|sk-|gh[pos]_|github_pat_|xox[a-z]-)[\w-]*[A-Za-z0-9]{20}[\w-]*)",
    entropy: 0.0,
};

/// Each keyword's rule, whose pattern is compiled when it is first needed.
struct Index {
    keywords: Option<AhoCorasick>,
    rules: Vec<(&'static Rule, OnceLock<Option<Regex>>)>,
}

static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let pairs = RULES.iter().chain([&OURS]).flat_map(|it| it.keywords.iter().map(move |k| (k, it)));
    let (keywords, rules): (Vec<&&str>, _) =
        pairs.map(|(k, it)| (k, (it, OnceLock::new()))).unzip();
    Index {
        keywords: AhoCorasick::builder().ascii_case_insensitive(true).build(keywords).ok(),
        rules,
    }
});

/// The token in `word`, and the id of its rule.
pub(crate) fn token_in(word: &str) -> Option<(Range<usize>, &'static str)> {
    let continues = |at: Option<usize>| {
        let byte = at.and_then(|at| word.as_bytes().get(at));
        byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'+')
    };
    let hits = INDEX.keywords.as_ref()?.find_overlapping_iter(word);
    // Chance puts a short keyword in the middle of most long hashes.
    let hits = hits.filter(|hit| hit.len() > 4 || !continues(hit.start().checked_sub(1)));
    let tokens = hits.take(8).filter_map(|hit| {
        let (rule, pattern) = INDEX.rules.get(hit.pattern().as_usize())?;
        let groups =
            pattern.get_or_init(|| Regex::new(rule.pattern).ok()).as_ref()?.captures(word)?;
        let whole = groups.get(0)?;
        let token = groups.get(1).filter(|it| it.len() * 2 > whole.len()).unwrap_or(whole);
        let is_alone = !continues(token.start().checked_sub(1)) && !continues(Some(token.end()));
        let bytes = token.as_str().as_bytes();
        let is_real = entropy(bytes) >= rule.entropy && !is_made_up(bytes);
        (is_alone && is_real).then(|| (token.range(), rule.id))
    });
    // Of two that are as long, the first rule says more.
    tokens.min_by_key(|(range, id)| (std::cmp::Reverse(range.len()), *id == OURS.id))
}

fn entropy(bytes: &[u8]) -> f64 {
    let mut sorted = bytes.to_vec();
    sorted.sort_unstable();
    let shares = sorted.chunk_by(|a, b| a == b).map(|same| same.len() as f64 / bytes.len() as f64);
    shares.map(|share| -share * share.log2()).sum()
}
