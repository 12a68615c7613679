//! The built-in constitution, parsed ahead, and the way from a rule's condition to a Cedar policy.
//!
//! Parsing TOML and Cedar would be a third of a hook's work, so `parsed.txt` keeps the results. Each
//! is found by the hash of its source, so none can outlive an edit.

use assize_record::Hash;
use cedar_policy::{Policy, PolicySet};

/// On each line the hash of a text, a space, and what it says as JSON.
const PARSED: &str = include_str!("../parsed.txt");

/// The JSON of the built-in constitution, or of one of its conditions.
pub(crate) fn parsed(source: &str) -> Option<&'static str> {
    let hash = Hash::of(source).to_string();
    PARSED.lines().find_map(|line| line.strip_prefix(&hash))
}

pub(crate) fn compile(when: &str) -> Result<PolicySet, Box<dyn std::error::Error>> {
    let policy = match parsed(when) {
        Some(json) => Policy::from_json(None, serde_json::from_str(json)?)?,
        None => parse(when)?,
    };
    Ok(PolicySet::from_policies([policy])?)
}

fn parse(when: &str) -> Result<Policy, Box<dyn std::error::Error>> {
    Ok(Policy::parse(None, format!("forbid (principal, action, resource) when {{\n{when}\n}};"))?)
}

#[cfg(test)]
mod tests {
    use assize_record::body::Charter;

    use super::*;
    use crate::{BUILT_IN, Constitution};

    #[test]
    fn what_is_kept_is_what_the_parser_gives() {
        let built_in = Constitution::new(Charter { base: BUILT_IN.into(), project: None }).unwrap();
        let line =
            |when| format!("{} {}\n", Hash::of(when), parse(when).unwrap().to_json().unwrap());
        let conditions = built_in.rules().iter().filter_map(|rule| rule.when.as_deref());
        let mut whole: serde_json::Value = toml::from_str(BUILT_IN).unwrap();
        whole.sort_all_objects();
        let whole = format!("{} {whole}\n", Hash::of(BUILT_IN));
        let fresh: String = conditions.map(line).chain([whole]).collect();
        if std::env::var_os("ASSIZE_REPARSE").is_some() {
            return std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/parsed.txt"), fresh)
                .unwrap();
        }
        assert!(PARSED == fresh, "parsed.txt is out of date; run this test with ASSIZE_REPARSE=1");
    }
}
