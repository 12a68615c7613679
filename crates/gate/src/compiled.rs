//! From a rule's condition to a Cedar policy.
//!
//! Starting Cedar's parser is a quarter of a hook's work, so the built-in conditions are kept parsed
//! in `parsed.txt`. Each line is found by the hash of its condition, so none can outlive an edit.

use assize_record::Hash;
use cedar_policy::{Policy, PolicySet};

/// On each line the hash of a condition, a space, and its policy in Cedar's JSON form.
const PARSED: &str = include_str!("../parsed.txt");

pub(crate) fn compile(when: &str) -> Result<PolicySet, Box<dyn std::error::Error>> {
    let hash = Hash::of(when).to_string();
    let policy = match PARSED.lines().find_map(|line| line.strip_prefix(&hash)) {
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
        let fresh: String =
            built_in.rules().iter().filter_map(|rule| rule.when.as_deref()).map(line).collect();
        if std::env::var_os("ASSIZE_REPARSE").is_some() {
            return std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/parsed.txt"), fresh)
                .unwrap();
        }
        assert!(PARSED == fresh, "parsed.txt is out of date; run this test with ASSIZE_REPARSE=1");
    }
}
