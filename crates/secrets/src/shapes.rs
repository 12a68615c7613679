//! Secrets that nobody has told us of, where their shape leaves little doubt.

use std::ops::Range;

use memchr::{memchr_iter, memchr2, memmem, memrchr};

use crate::mask::{Found, Sort};
use crate::names::{announces_secret, is_generated, is_placeholder, is_typed};
use crate::rules;

/// Every token has this many letters and digits in a row.
const RUN: usize = 10;
/// A shorter value is taken for a secret only if it is known.
const SHORTEST_TOKEN: usize = 16;
/// A longer word is encoded data.
const LONGEST_TOKEN: usize = 4096;
/// The most text between a private key's lines: an encrypted key's headers, or `grep`'s file names.
const KEY_GAP: usize = 200;
/// Parts of a chat's URL, after which its secret comes.
const WEBHOOKS: &[&str] = &["//hooks.", "/webhooks/", "/webhook/", "/IncomingWebhook/"];

const IN_WORD: Class = Class::graphic_but(b"!\"#$%&'()*,:;<>?@[\\]^`{|}");
const IN_VALUE: Class = Class::graphic_but(b"\"'`=:<>(){}[],;&?|\\");
const IN_URL: Class = Class::graphic_but(b"\"'`<>\\");

/// A set of ASCII bytes, a bit for each.
struct Class(u128);

impl Class {
    const fn graphic_but(mut left_out: &[u8]) -> Self {
        let mut bits = (1 << 127) - (1 << b'!');
        while let [byte, rest @ ..] = left_out {
            (bits, left_out) = (bits & !(1 << *byte), rest);
        }
        Self(bits)
    }

    fn has(&self, byte: u8) -> bool {
        self.0 >> byte.min(127) & 1 == 1
    }
}

pub(crate) fn slice(text: &[u8], range: Range<usize>) -> &[u8] {
    text.get(range).unwrap_or_default()
}

/// `range`, with the bytes on both sides of it that `fit`, but for those before `floor`.
fn widened(
    text: &[u8],
    range: &Range<usize>,
    floor: usize,
    fit: impl Fn(u8) -> bool,
) -> Range<usize> {
    let left = slice(text, floor..range.start).iter().rev().take_while(|it| fit(**it)).count();
    let right = slice(text, range.end..text.len()).iter().take_while(|it| fit(**it)).count();
    range.start - left..range.end + right
}

/// The long runs of letters and digits that are no words. It looks at few of the other bytes.
pub(crate) fn odd_runs(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        loop {
            let window = text.get(start..start + RUN)?;
            if let Some(gap) = window.iter().rposition(|it| !it.is_ascii_alphanumeric()) {
                start += gap + 1;
                continue;
            }
            let run = widened(text, &(start..start + RUN), start, |it| it.is_ascii_alphanumeric());
            start = run.end + 1;
            let bytes = slice(text, run.clone());
            let capitals = bytes.iter().filter(|it| it.is_ascii_uppercase()).count();
            if capitals * 4 > bytes.len() || bytes.iter().any(u8::is_ascii_digit) {
                return Some(run);
            }
        }
    })
}

/// Follows the odd runs of one text, in their order.
#[derive(Default)]
pub(crate) struct Tokens {
    word_end: usize,
    value_end: usize,
}

impl Tokens {
    /// Finds the token that `run` is a part of.
    pub fn around(&mut self, text: &[u8], run: &Range<usize>, found: &mut Vec<Found>) {
        if run.start >= self.word_end {
            let in_word = |byte: u8| IN_WORD.has(byte);
            let word = widened(text, run, self.word_end, in_word);
            self.word_end = word.end;
            if (SHORTEST_TOKEN..LONGEST_TOKEN).contains(&word.len()) {
                in_words(text, word, found);
            }
        }
        if run.start >= self.value_end {
            let in_value = |byte: u8| IN_VALUE.has(byte);
            let value = widened(text, run, self.value_end, in_value);
            self.value_end = value.end;
            let (before, bytes) = (slice(text, 0..value.start), slice(text, value.clone()));
            if bytes.len() >= SHORTEST_TOKEN
                && !matches!(bytes, [b'$' | b'%' | b'~' | b'.', ..] | [b'/', b'/', ..])
                && text.get(value.end) != Some(&b'(')
                && is_generated(bytes)
                && (announces_secret(before) || is_in_cookie(before))
                && !is_placeholder(bytes)
                && !is_typed(bytes)
            {
                let padding = widened(text, &(value.end..value.end), value.end, |it| it == b'=');
                found.push(Found { range: value.start..padding.end, sort: Sort::Likely });
            }
        }
    }
}

fn in_words(text: &[u8], Range { mut start, end }: Range<usize>, found: &mut Vec<Found>) {
    while let Ok(word) = str::from_utf8(slice(text, start..end)) {
        let Some((range, sort)) = rules::token_in(word) else {
            let is_hook = word.starts_with("//")
                && word.contains("hook")
                && WEBHOOKS.iter().any(|it| word.contains(it));
            let mut at = start;
            for part in is_hook.then(|| word.split('/')).into_iter().flatten() {
                let is_secret = part.len() >= 20 && !part.contains('.');
                if is_secret && is_generated(part.as_bytes()) && !is_placeholder(part.as_bytes()) {
                    found.push(Found { range: at..at + part.len(), sort: Sort::Token("webhook") });
                }
                at += part.len() + 1;
            }
            return;
        };
        found.push(Found { range: start + range.start..start + range.end, sort });
        start += range.end;
    }
}

/// Whether `before` ends in a cookie's name.
fn is_in_cookie(before: &[u8]) -> bool {
    before.ends_with(b"=") && {
        let near = slice(before, before.len().saturating_sub(1024)..before.len());
        cookies_start(slice(near, memrchr(b'\n', near).unwrap_or(0)..near.len())).is_some()
    }
}

/// Where the cookies begin, if `line` has such a header.
pub(crate) fn cookies_start(line: &[u8]) -> Option<usize> {
    let is_header = |colon: &usize| {
        let name = slice(line, 0..*colon);
        let name = name.strip_suffix(b"\"").or(name.strip_suffix(b"'")).unwrap_or(name);
        name.last_chunk::<6>().is_some_and(|end| end.eq_ignore_ascii_case(b"cookie"))
    };
    memchr_iter(b':', line).find(is_header).map(|colon| colon + 1)
}

/// The password of each URL or, where one has none, a user that is a token.
pub(crate) fn url_passwords(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    memmem::find_iter(text, b"://").filter_map(|scheme_end| {
        let start = scheme_end + 3;
        let in_url = |byte: &&u8| IN_URL.has(**byte);
        let rest = slice(text, start..text.len().min(start + 512));
        // Most URLs have none.
        memchr2(b'@', b' ', rest).filter(|at| rest.get(*at) == Some(&b'@'))?;
        let user = rest.iter().take_while(in_url).position(|it| b":@/".contains(it))?;
        let rest = slice(rest, 0..rest.iter().take_while(in_url).count());
        let first_at = rest.iter().position(|it| *it == b'@')?;
        let host = slice(rest, first_at..rest.len()).split(|it| b"/,".contains(it)).next()?;
        let end = first_at + memrchr(b'@', host)?;
        let password = slice(rest, user + 1..end);
        let digits = password.iter().take_while(|it| it.is_ascii_digit()).count();
        let is_port = matches!(password.get(digits), Some(b'/' | b',' | b'?')) && digits <= 5;
        match rest.get(user)? {
            b'@' if user >= SHORTEST_TOKEN && is_generated(slice(rest, 0..user)) => {
                Some(start..start + user)
            }
            b':' if !is_port && !is_reference(password) => Some(start + user + 1..start + end),
            _ => None,
        }
    })
}

/// Whether `value` only says where the secret comes from, as `$TOKEN` and `{password}` do.
pub(crate) fn is_reference(value: &[u8]) -> bool {
    let is_name = |byte: &u8| byte.is_ascii_uppercase() || *byte == b'_';
    match value {
        [] | [b'{' | b'[' | b'<' | b'*', ..] | [b'%', b'(' | b's', ..] => true,
        [b'$', rest @ ..] if rest.iter().all(|it| is_name(it) || it.is_ascii_lowercase()) => true,
        [b'$', rest @ ..] if rest.first().is_some_and(is_name) && !is_generated(rest) => true,
        _ => value.windows(2).any(|pair| matches!(pair, b"${" | b"$(" | b"#{")),
    }
}

/// Finds the lines of private keys. Gives the start of one that may go on after `text`.
pub(crate) fn private_keys(text: &[u8], found: &mut Vec<Found>) -> Option<usize> {
    let (mut open, mut at) = (None, 0);
    for mark in memmem::find_iter(text, b"PRIVATE KEY") {
        let near = mark.saturating_sub(40);
        let header = memmem::rfind(slice(text, near..mark), b"-----BEGIN ");
        let Some(header) = header.filter(|_| mark >= at) else { continue };
        let (mut last, mut shortest) = (mark, 20);
        at = mark + "PRIVATE KEY".len();
        while at < text.len().min(last + KEY_GAP)
            && !slice(text, at..text.len()).starts_with(b"-----END")
        {
            let is_escape = text.get(at) == Some(&b'\\');
            let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);
            let run = widened(text, &(at..at), at, is_base64);
            at = run.end.max(at + 1 + usize::from(is_escape));
            let bytes = slice(text, run.clone());
            let capitals = bytes.iter().filter(|it| it.is_ascii_uppercase()).count();
            let has_small = bytes.iter().any(u8::is_ascii_lowercase);
            if bytes.len() >= shortest && capitals * 6 > bytes.len() && (has_small || shortest < 20)
            {
                (last, shortest) = (run.end, 8);
                found.push(Found { range: run, sort: Sort::Token("private-key") });
            }
        }
        open = (at >= text.len()).then_some(near + header);
    }
    open
}
