//! The tokens that vendors issue, by the rules of gitleaks.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex_lite::Regex;

use crate::mask::Sort;
use crate::names::{is_example, is_typed};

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
    keywords: &[
        "assize_",
        "sk-",
        "k_live_",
        "k_test_",
        "ghp_",
        "gho_",
        "ghs_",
        "github_pat_",
        "glpat-",
        "xox",
        "npm_",
        "hf_",
        "pypi-",
        "aiza",
        "akia",
        "eyj",
    ],
    pattern: concat!(
        r"\b((?:assize_(?:[sa]t|rc)_|sk-|[sr]k_(?:live|test)_|gh[pos]_|github_pat_|glpat-|xox[a-z]-|npm_|hf_|",
        r"pypi-Ag|AIza)[\w-]*[A-Za-z0-9]{20}[\w-]*|AKIA[A-Z0-9]{16}|eyJ[\w-]{8,}\.eyJ[\w-]{5,}\.[\w-]+)",
    ),
    entropy: 2.0,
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
        keywords: AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .kind(Some(AhoCorasickKind::DFA))
            .build(keywords)
            .ok(),
        rules,
    }
});

/// The token in `word`.
pub(crate) fn token_in(word: &str) -> Option<(Range<usize>, Sort)> {
    let is_letter = |at: usize| word.as_bytes().get(at).is_some_and(u8::is_ascii_alphanumeric);
    // A plus sign is a digit of base64, unless a diff has put it before a line.
    let continues = |at: Option<usize>| {
        at.is_some_and(|at| is_letter(at) || (at > 0 && word.as_bytes().get(at) == Some(&b'+')))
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
        let sort = match token.as_str().as_bytes() {
            bytes if entropy(bytes) < rule.entropy || is_example(bytes) => Sort::Example,
            bytes if is_typed(bytes) => Sort::Likely,
            _ => Sort::Token(rule.id),
        };
        is_alone.then(|| (token.range(), sort))
    });
    // Of two that are as long, the vendor's own rule says more.
    tokens.max_by_key(|(range, sort)| {
        (range.len(), *sort != Sort::Example, *sort != Sort::Token(OURS.id))
    })
}

fn entropy(bytes: &[u8]) -> f64 {
    let mut sorted = bytes.to_vec();
    sorted.sort_unstable();
    let shares = sorted.chunk_by(|a, b| a == b).map(|same| same.len() as f64 / bytes.len() as f64);
    shares.map(|share| -share * share.log2()).sum()
}
