//! What names and values look like: which name holds a secret, and which value was generated.

/// The ends of secrets' names, which may be glued to another word, as in `PGPASSWORD`.
const ENDINGS: &str = "password passwd passphrase secret secrets token credential credentials \
    apikey secretkey accesskey privatekey authorization";
/// Last words that are short for those.
const SHORT: &str = "pass pw pwd pat pin auth";
/// The words that make a secret of a `key` in code. In a variable, any word does but those below.
const SECRET_KEYS: &str = "api access private secret account auth signing encryption master \
    license client app shared subscription";
/// The words before `key` that say it is no secret.
const PLAIN_KEYS: &str = "primary foreign cache sort partition idempotency object unique gpg \
    site";
/// Those before `token`, for one that marks a place or a request.
const PLAIN_TOKENS: &str = "page pagination next continuation cancellation sync resume change lock \
    client request idempotency task export csrf xsrf eos bos pad unk";
/// Words for what is meant to be published.
const PUBLIC: &str = "public publishable pub";
/// The last words of the names of ordinary settings, which share `.env` with the secrets.
const SETTINGS: &str = "algorithm app arn branch bucket cluster commit context database db digest dir domain \
    email env environment file fingerprint hasher host hostname id ids image length level mode model name \
    namespace ns origin path port prefix project queue region release repo revision schema service \
    sha stage table tag timeout title topic ttl type tz user username version zone";
/// The words of values that are there to be replaced, or that guard nothing.
const PLACEHOLDERS: &str = "change changeme changethis dev development dummy example fake insecure \
    local placeholder replace sample test testing todo your";
/// What an example of a token holds.
const EXAMPLES: &[&str] = &["example", "xxxxx"];
/// What a token holds that somebody typed.
const TYPED: &[&str] = &["abcdef", "123456", "000000", "deadbeef"];

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|it| it == word)
}

/// The words of `DB_PASSWORD`, `X-Auth-Key` or `accountKey`, in lower case.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut after_small) = (String::new(), false);
    for c in name.chars() {
        spaced.extend((after_small && c.is_ascii_uppercase()).then_some(' '));
        spaced.push(if c.is_ascii_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
        after_small = c.is_ascii_lowercase();
    }
    spaced.split_whitespace().map(String::from).collect()
}

/// Whether a variable or field of this name holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    let (words, is_variable) = (words(name), !name.contains(char::is_lowercase));
    let Some((last, earlier)) = words.split_last() else { return false };
    let before = earlier.last().map_or("", String::as_str);
    let has = |wanted: &str| earlier.iter().any(|word| is_among(wanted, word));
    match last.as_str() {
        _ if is_setting_name(name) => false,
        "key" if is_among(PLAIN_KEYS, before) => false,
        "token" if is_among(PLAIN_TOKENS, before) && !is_variable => false,
        "key" => is_among(SECRET_KEYS, before) || (is_variable && !before.is_empty()),
        "pwd" | "auth" | "pin" if before.is_empty() => name == "_auth",
        _ if is_among(SHORT, last) => is_variable || !matches!(last.as_str(), "pat" | "pin"),
        "data" => before == "key",
        _ => {
            ENDINGS.split(' ').any(|ending| last.ends_with(ending))
                || (is_variable
                    && (has("secret password token") || (has("key") && has(SECRET_KEYS))))
                || (has("secret") && before == "key")
        }
    }
}

/// Whether the value of this name is no secret, however it looks.
pub(crate) fn is_setting_name(name: &str) -> bool {
    let words = words(name);
    let is_secret_id = words.ends_with(&["secret".into(), "id".into()]);
    words.last().is_some_and(|last| is_among(SETTINGS, last) && !is_secret_id)
        || words.iter().any(|word| is_among(PUBLIC, word))
}

/// Whether a machine chose `value`. People seldom change between digits, capitals and small letters
/// as often as chance does.
pub(crate) fn is_generated(value: &[u8]) -> bool {
    let (mut changes, mut small, mut last) = (0, 0, b' ');
    for &byte in value {
        let is_mixed = byte.is_ascii_alphanumeric() && last.is_ascii_alphanumeric();
        changes += usize::from(is_mixed && byte.is_ascii_digit() != last.is_ascii_digit());
        changes += usize::from(byte.is_ascii_uppercase() && (1..=2).contains(&small));
        small = if byte.is_ascii_lowercase() { small + 1 } else { 0 };
        last = byte;
    }
    changes >= 4.max(value.len() / 10)
}

/// Whether `value` stands in for a secret, as in documents and example files.
pub(crate) fn is_placeholder(value: &[u8]) -> bool {
    let text = String::from_utf8_lossy(value);
    is_example(value)
        || (!is_generated(value) && words(&text).iter().any(|word| is_among(PLACEHOLDERS, word)))
}

/// The same for a text that has a token's shape.
pub(crate) fn is_example(value: &[u8]) -> bool {
    has_any(value, EXAMPLES)
}

/// Whether a token was likely typed for a test.
pub(crate) fn is_typed(value: &[u8]) -> bool {
    has_any(value, TYPED)
}

fn has_any(value: &[u8], parts: &[&str]) -> bool {
    let text = String::from_utf8_lossy(value).to_ascii_lowercase();
    parts.iter().any(|part| text.contains(part))
}

/// The name in `NAME=`, `"name": "` or `Name: Bearer `, if `text` ends in that, and what precedes it.
pub(crate) fn name_before(text: &[u8]) -> Option<(&str, &[u8])> {
    fn without(text: &[u8], most: usize, is_skipped: impl Fn(u8) -> bool) -> (&[u8], &[u8]) {
        let count = text.iter().rev().take(most).take_while(|byte| is_skipped(**byte)).count();
        text.split_at(text.len() - count)
    }
    let filler = |byte| b" \t\"'`\\*]".contains(&byte);
    let (mut text, _) = without(text, 40, filler);
    let (rest, scheme) = without(text, 7, |byte| byte.is_ascii_alphabetic());
    if ["bearer", "basic", "token"].iter().any(|it| scheme.eq_ignore_ascii_case(it.as_bytes())) {
        text = without(rest, 40, filler).0;
    }
    let (text, operator) = without(text, 2, |byte| b"=:>".contains(&byte));
    let (text, _) = without(text, 40, filler);
    let (rest, name) =
        without(text, 80, |byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    let assigns = match operator {
        b">" => rest.ends_with(b"<"),
        // Test runners print `PASS: name`.
        b":" => !name.eq_ignore_ascii_case(b"pass"),
        _ => matches!(operator, b"=" | b":=" | b"=>"),
    };
    let assigns = assigns && !rest.ends_with(b"::");
    Some((str::from_utf8(name).ok().filter(|name| assigns && !name.is_empty())?, rest))
}

/// Whether the value that follows `text` is said to be a secret.
pub(crate) fn announces_secret(text: &[u8]) -> bool {
    name_before(text).is_some_and(|(name, rest)| {
        let in_query = rest.ends_with(b"?") || rest.ends_with(b"&") || rest.ends_with(b"&amp;");
        is_secret_name(name)
            || (in_query && words(name).last().is_some_and(|it| is_among("key sig signature", it)))
    })
}
