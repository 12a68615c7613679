//! Calls that show a stored secret, such as `get_secret_value`.
//!
//! What counts is the thing that is asked for, which in English is the last noun of a name. So
//! `get_api_key` counts, and `get_secret_scanning_alert` and `get_token_price` do not.

use serde_json::Value as Json;

use super::{ACTIONS, head};
use crate::programs::convention::{has, split};
use crate::wildcard::matches_any;

/// Verbs that show what they name. `list` and `describe` give only names and dates.
const SHOWS: &str = "get read fetch retrieve show view reveal display print export dump download \
    load lookup resolve access decrypt unwrap";
/// With one of these, `access` and its like are nouns, as in `create_access_key`.
const OTHER_VERBS: &str = "list describe count search create add set put update delete remove \
    revoke rotate grant check validate verify";
/// Words that end the name of the thing, as in `get_secret_by_name`.
const PREPOSITIONS: &str = "by for from in of with as to";
/// Words that may follow it and still mean the thing itself.
const CONTENTS: &str = "value values string content contents data plaintext version bundle tool";
/// Words that name a secret on their own.
const SECRETS: &str = "secret secrets password passwords passphrase credential credentials creds \
    apikey apikeys totp kubeconfig";
/// Words that make a key, or several tokens, a secret.
const SECRET_KINDS: &str = "api access secret private signing encryption master account auth \
    oauth bearer refresh session";
/// Words that make one token a piece of text, a coin or a place in a list.
const PLAIN_TOKENS: &str = "next page pagination continuation sync design color theme erc* nft";
/// Servers that keep nothing but secrets, by a word of their name or of the tool's.
const STORES: &str = "1password onepassword bitwarden lastpass keepass* keychain keyring keyvault \
    secretsmanager doppler infisical";
/// What those call a secret.
const ITEMS: &str = "item items entry field key note";
/// Arguments that say what kind of thing is asked for, by the last word of their name.
const KINDS: &str = "kind type resource object";

/// Whether a call of the tool whose `name` has these words shows a secret. A general tool is told
/// what to do by an argument: `"operation": "get_secret_value"`, or `"kind": "Secret"`.
pub fn is_shown(organ: &str, name: &[String], arguments: &Json) -> bool {
    let is_store = has(&split(organ), STORES) || has(name, STORES);
    let given = arguments.as_object().into_iter().flatten();
    let mut given = given.filter_map(|(key, value)| Some((split(key), split(value.as_str()?))));
    asks_for_secret(name, is_store)
        || given.any(|(key, value)| {
            (has(&key, ACTIONS) || matches_any(KINDS, head(&key)))
                && asks_for_secret(&[name, value.as_slice()].concat(), is_store)
        })
}

fn asks_for_secret(words: &[String], is_store: bool) -> bool {
    let phrase = words.split(|word| matches_any(PREPOSITIONS, word)).next().unwrap_or_default();
    if !has(phrase, SHOWS) || has(phrase, OTHER_VERBS) {
        return false;
    }
    // The verb may come last, as in `secrets_get`.
    let trails = |word: &&String| matches_any(SHOWS, word) || matches_any(CONTENTS, word);
    let mut nouns = phrase.iter().rev().skip_while(trails).map(String::as_str);
    let (noun, before) = (nouns.next(), nouns.next().unwrap_or_default());
    match noun {
        Some(noun) if is_store && (matches_any(ITEMS, noun) || matches_any(STORES, noun)) => true,
        Some("key" | "keys" | "tokens") => matches_any(SECRET_KINDS, before),
        Some("connection") => has(phrase, "string"),
        Some("token") => !matches_any(PLAIN_TOKENS, before),
        Some(noun) => matches_any(SECRETS, noun),
        None => is_store,
    }
}
