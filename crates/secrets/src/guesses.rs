//! What may be a secret, by where it stands in a command or a setting. In source code much of that
//! is none, so these are masked only in what is sealed.

use std::ops::Range;
use std::sync::OnceLock;

use memchr::memchr3_iter;
use regex_lite::Regex;

use crate::names::announces_secret;
use crate::shapes::{cookies_start, is_reference, slice, url_passwords};

/// A way in which a command is given a secret.
struct Argument {
    /// Lower-case text without which the pattern cannot match. Most text has none, so most
    /// processes compile no pattern at all.
    clues: &'static [&'static str],
    /// Its last group that matched is the secret.
    pattern: &'static str,
}

const ARGUMENTS: [Argument; 11] = [
    Argument {
        clues: &["curl"],
        pattern: r#"\bcurl\b[^\n|;]*? (?:-b *|--cookie[ =])(?:"[\w-]+=([^"\n$`]+)|'[\w-]+=([^'\n]+)|[\w-]+=([^\s'"$`]+))"#,
    },
    Argument { clues: &["/bot"], pattern: r"/bot\d{5,}:([\w-]{30,})" },
    Argument {
        clues: &["curl"],
        pattern: r#"\bcurl\b[^\n|;]*? (?:-u *|--user[ =])["']?[^\s:]+:([^\s'"$`]+)"#,
    },
    Argument {
        clues: &["mysql", "mariadb"],
        pattern: r#"\b(?:mysql|mariadb)[\w-]*\b[^\n|;]*? -p["']?([^\s'"$`]+)"#,
    },
    Argument {
        clues: &["sshpass", "redis-cli", "login"],
        pattern: r#"(?:\bsshpass +-p *|\bredis-cli\b[^\n|;]*? -a +| login\b[^\n|;]*? -p +)["']?([^\s'"$`]+)"#,
    },
    Argument {
        clues: &["-stdin", "with-token", "passwd", "sudo -s", "secret "],
        pattern: concat!(
            r#"\b(?:echo(?: +-[ne]+)?|printf(?: +["']?%s(?:\\n)?["']?)?) +"#,
            r#"(?:"([^"\n$`]+)"|'([^'\n]+)'|([^\s'"$`|]+)) *\| *(?:(?:sudo +)?(?:ch)?passwd\b|"#,
            r"[^\n|;&]*(?:--password-stdin|--with-token|sudo -S|secret (?:set|put|create)))",
        ),
    },
    Argument {
        clues: &["-stdin", "with-token", "passwd"],
        pattern: concat!(
            r"(?:--password-stdin|--with-token|\bchpasswd\b)[^\n|;&<]*<<< *",
            r#"(?:"([^"\n$`]+)"|'([^'\n]+)'|([^\s'"$`;&|]+))"#,
        ),
    },
    Argument {
        clues: &["pass:", "openssl", "secret", "config set", "mongo", "ldap", "sqlcmd"],
        pattern: concat!(
            r"(?:\bopenssl\b[^\n|;]*? -k +|\bsecret set\b[^\n|;]*? (?:-b|--body|--value)[ =]+|",
            r"--secret-string[ =]+|\bconfig set +\S*(?:_auth|[tT]oken|[pP]assword)\S* +|",
            r"\bmongo\w* (?:[^\n|;]*? )?-p +|\bldap\w+ (?:[^\n|;]*? )?-w +|",
            r"\bsqlcmd (?:[^\n|;]*? )?-P +| -pass(?:in|out|word)? +pass:)",
            r#"(?:"([^"\n$`]+)"|'([^'\n]+)'|([^\s'"$`;&|-][^\s'"`;&|]*))"#,
        ),
    },
    Argument { clues: &["pass:"], pattern: r#" -pass(?:in|out|word)? +["']pass:([^'"\n$`]+)"# },
    Argument {
        clues: &["password", "identified by"],
        pattern: r"(?i)\b(?:password|identified by) +'([^'\n]+)'",
    },
    Argument {
        clues: &["password", "passphrase", "secret", "token", "api-key"],
        pattern: concat!(
            r"(?i)(?:--[\w-]*(?:password|passphrase|secret|token|api-key)|secret_access_key) +",
            r#"(?:"([^"\n$`\\]+)"|'([^'\n]+)'|([^\s'"$`;&|<>(){}\[\],=\\-][^\s'"`;&|<>(),\\]{3,}))"#,
        ),
    },
];

/// All of them in `text`.
pub(crate) fn guesses(text: &str) -> Vec<Range<usize>> {
    static PATTERNS: [OnceLock<Option<Regex>>; ARGUMENTS.len()] = [const { OnceLock::new() }; _];
    let (mut found, mut start, mut key) = (Vec::new(), 0, None);
    for line in text.split_inclusive('\n') {
        let (lower, bytes) = (line.to_ascii_lowercase(), line.as_bytes());
        let mut ranges = Vec::from_iter(url_passwords(bytes).chain(cookies(bytes)));
        // Whatever stands between the two marks of a private key.
        match (line.contains("PRIVATE KEY").then(|| line.contains("-----END ")), &mut key) {
            (Some(false), _) => key = line.contains("-----BEGIN ").then(Vec::new),
            (Some(true), _) => found.extend(key.take().unwrap_or_default()),
            (None, Some(lines)) => lines.push(start..start + line.trim_end().len()),
            (None, None) => {}
        }
        for operator in memchr3_iter(b'=', b':', b'>', bytes) {
            ranges.extend(assigned(bytes, operator + 1));
        }
        for (Argument { clues, pattern }, compiled) in ARGUMENTS.iter().zip(&PATTERNS) {
            if clues.iter().any(|clue| lower.contains(clue)) {
                let pattern = compiled.get_or_init(|| Regex::new(pattern).ok());
                let matches = pattern.iter().flat_map(|pattern| pattern.captures_iter(line));
                ranges.extend(matches.filter_map(|it| Some(it.iter().flatten().last()?.range())));
            }
        }
        found.extend(ranges.into_iter().map(|it| start + it.start..start + it.end));
        start += line.len();
    }
    found
}

/// The value after the operator that ends at `at`, if a secret's name stands before that.
fn assigned(line: &[u8], at: usize) -> Option<Range<usize>> {
    if matches!(line.get(at), Some(b'=' | b':' | b'>')) || !announces_secret(slice(line, 0..at)) {
        return None;
    }
    let rest = |at: usize| slice(line, at..line.len());
    let mut start = at + rest(at).iter().take_while(|it| b" \t*\\".contains(it)).count();
    let quote = line.get(start).filter(|it| b"\"'".contains(it));
    start += usize::from(quote.is_some());
    let mut schemes = ["bearer ", "basic ", "token "].into_iter().map(str::as_bytes);
    let scheme = schemes.find(|it| slice(line, start..start + it.len()).eq_ignore_ascii_case(it));
    start += scheme.map_or(0, <[u8]>::len);
    let ends = |byte: &u8| match quote {
        Some(quote) => byte == quote || b"\\\r\n".contains(byte),
        None => byte.is_ascii_whitespace() || b"'\"`;&|<>(),\\".contains(byte),
    };
    let value = rest(start).split(ends).next()?;
    let is_long = value.len() >= if quote.is_some() { 1 } else { 4 };
    let is_value = !is_reference(value) && !matches!(value, [b'-' | b'`', ..] | b"$");
    (is_long && is_value).then_some(start..start + value.len())
}

/// The value of each cookie in a header.
fn cookies(line: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let start = cookies_start(line).unwrap_or(line.len());
    let header = slice(line, start..line.len());
    let lead = header.iter().take_while(|it| b" \"'".contains(it)).count();
    let header = slice(header, lead..header.len()).split(|it| b"\"'\r\n".contains(it)).next();
    let pairs = header.unwrap_or_default().split(|it| *it == b';');
    let places = pairs.scan(start + lead, |at, pair| {
        let value = pair.iter().position(|it| *it == b'=').map_or(0, |equals| equals + 1);
        let range = *at + value..*at + pair.len();
        *at = range.end + 1;
        Some(range)
    });
    places.filter(|it| it.len() >= 8 && !is_reference(slice(line, it.clone())))
}
