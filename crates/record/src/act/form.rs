//! Reading ADS as models and people really type it, within bounds.

use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::{Number, NumberError, Standard};
use crate::{Floor, Reason, text};

/// Bytes in one framing or completion.
pub const DOCUMENT_BYTES: usize = 128 * 1024;
/// Bytes in one text of an act.
pub const TEXT_BYTES: usize = 8 * 1024;
/// Items in one list: sub-questions, findings, examinations or claims relied on.
pub const LIST_ITEMS: usize = 32;

/// Bytes of an error that are shown, since it may repeat the input.
const SHOWN_BYTES: usize = 400;

/// The fields that belong to the framing, and so fix the test.
const FRAMING_FIELDS: &[&str] = &["logic", "sub_questions", "rollup", "standard", "op", "value"];

/// Rewrites a loose spelling as the grammar's, or leaves it alone.
type Respelling = fn(&Json) -> Option<Json>;

/// The fields that have loose spellings.
const RESPELLINGS: &[(&[&str], Respelling)] = &[
    (&["subject", "direction", "autonomy", "target", "valuation", "proximity"], upper_case),
    (&["rollup", "basis"], upper_case),
    (&["op"], |json| Some(json.as_str()?.trim().to_lowercase().into())),
    (&["holds", "agent_valuates", "at_least"], unquoted),
    (&["operational_coordinates", "casualty_figures", "weapons_effects"], unquoted),
    (&["aimpoint_data", "lethality_thresholds"], unquoted),
    (&["id", "sub_question", "signal", "finding"], |json| {
        Some(json.as_number()?.to_string().into())
    }),
    (&["signal", "quote", "observed", "established", "probe"], |json| {
        json.as_str()?.trim().is_empty().then_some(Json::Null)
    }),
    (&["examinations", "relies_on", "also", "search"], |json| {
        json.is_null().then(|| Json::Array(Vec::new()))
    }),
    (&["argument"], |json| json.is_null().then(|| "".into())),
    (&["established"], |json| {
        Some(serde_json::from_value::<Standard>(json.clone()).ok()?.to_string().into())
    }),
];

/// A framing or completion that does not fit the grammar.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{fault}", if path.is_empty() { String::new() } else { format!("{path}: ") })]
pub struct FormError {
    /// The field, as in `findings[1].holds`. Empty if the fault is in the whole.
    pub path: String,
    /// What is wrong with it.
    pub fault: String,
}

impl FormError {
    fn new(path: &str, fault: impl ToString) -> Self {
        let shown = |whole: &str| text::line(&text::clip(whole, SHOWN_BYTES)).into_owned();
        Self { path: shown(path.trim_start_matches('.')), fault: shown(&fault.to_string()) }
    }

    /// The same, as the reason for a SABAR.
    pub fn reason(&self) -> Reason {
        Reason {
            floor: Floor::F10,
            rule: "grammar".into(),
            fact: format!("The act does not fit the grammar: {self}."),
            lost: Vec::new(),
            next: "Mend that and send the whole JSON object again.".into(),
        }
    }
}

/// The JSON object in `text`, within bounds and with loose spellings made regular.
pub(super) fn read(text: &str) -> Result<Json, FormError> {
    if text.len() > DOCUMENT_BYTES {
        let fault = format!("it has {} bytes, and the limit is {DOCUMENT_BYTES}", text.len());
        return Err(FormError::new("", fault));
    }
    let text = unfenced(text);
    let mut json: Json = serde_json::from_str(text)
        .map_err(|error| FormError::new("", format!("it is not JSON: {error}")))?;
    if !json.is_object() {
        return Err(FormError::new("", "it must be one JSON object"));
    }
    tidy(&mut json, "", &mut numerals(text))?;
    Ok(json)
}

/// `json` as a `T`, or the path at which it is not one.
pub(super) fn typed<T: DeserializeOwned>(json: Json) -> Result<T, FormError> {
    serde_path_to_error::deserialize(json)
        .map_err(|error| FormError::new(&error.path().to_string(), error.inner()))
}

/// Refuses a completion that restates its test. One that copies the whole intent to declare it
/// again only loses the statement, for which the framing's stands.
pub(super) fn without_framing(mut json: Json) -> Result<Json, FormError> {
    if let Some(Json::Object(intent)) = json.get_mut("intent") {
        intent.shift_remove("statement");
    }
    let findings = json.get("findings").and_then(Json::as_array).into_iter().flatten();
    let findings = findings.enumerate().map(|(n, finding)| (format!("findings[{n}]"), finding));
    let judgment = json.get("judgment").map(|judgment| ("judgment".into(), judgment));
    for (path, part) in findings.chain(judgment).chain([(String::new(), &json)]) {
        if let Some(field) = FRAMING_FIELDS.iter().find(|field| part.get(field).is_some()) {
            let fault = "a completion cannot restate a standard or the rollup, which the framing \
                         fixed; leave this field out";
            return Err(FormError::new(&format!("{path}.{field}"), fault));
        }
    }
    Ok(json)
}

/// `text` without a byte-order mark or a Markdown fence around it.
fn unfenced(text: &str) -> &str {
    let text = text.trim_start_matches('\u{feff}').trim();
    let fenced = text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    fenced.map_or(text, |inside| inside.trim_start_matches(char::is_alphabetic))
}

/// The numbers of valid JSON as they are spelled, which the parser would round unseen.
fn numerals(json: &str) -> impl Iterator<Item = &str> {
    let (mut quoted, mut escaped) = (false, false);
    let outside_number = move |c: char| {
        quoted ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        quoted || !matches!(c, '0'..='9' | '-' | '+' | '.' | 'e' | 'E')
    };
    json.split(outside_number).filter(|run| run.contains(|c: char| c.is_ascii_digit()))
}

fn tidy<'a>(
    json: &mut Json,
    path: &str,
    numerals: &mut impl Iterator<Item = &'a str>,
) -> Result<(), FormError> {
    match json {
        Json::Number(_) if numerals.next().is_some_and(|n| n.parse::<Number>().is_err()) => {
            Err(FormError::new(path, NumberError::Inexact))
        }
        Json::String(text) if text.len() > TEXT_BYTES => {
            let fault = format!("it has {} bytes, and the limit is {TEXT_BYTES}", text.len());
            Err(FormError::new(path, fault))
        }
        Json::Array(items) if items.len() > LIST_ITEMS => {
            let fault = format!("it has {} items, and the limit is {LIST_ITEMS}", items.len());
            Err(FormError::new(path, fault))
        }
        Json::Array(items) => (items.iter_mut().enumerate())
            .try_for_each(|(n, item)| tidy(item, &format!("{path}[{n}]"), numerals)),
        Json::Object(fields) => fields.iter_mut().try_for_each(|(name, field)| {
            tidy(field, &format!("{path}.{}", text::clip(name, SHOWN_BYTES)), numerals)?;
            let mut rows = RESPELLINGS.iter().filter(|(names, _)| names.contains(&name.as_str()));
            if let Some(regular) = rows.find_map(|(_, respell)| respell(field)) {
                *field = regular;
            }
            Ok(())
        }),
        _ => Ok(()),
    }
}

fn upper_case(json: &Json) -> Option<Json> {
    Some(json.as_str()?.trim().to_uppercase().replace([' ', '-'], "_").into())
}

fn unquoted(json: &Json) -> Option<Json> {
    json.as_str()?.to_lowercase().parse().ok()
}
