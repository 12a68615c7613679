//! Makes a table of the gitleaks rules that know a token by itself, so that no process parses them.
#![allow(clippy::disallowed_methods, clippy::disallowed_macros, reason = "it runs at build time")]

use std::error::Error;
use std::fmt::Write;

use secrets_scanner::rules::BUNDLED_RULES;
use secrets_scanner::{RuleConfig, RulesetConfig};

/// Part of each rule that goes by the name before a value. `shapes.rs` does that for all names.
const ASSIGNMENT: &str = "=|>|:{1,3}=";
/// What many rules demand after a token. A token in a URL or a list is followed by other marks.
const ENDING: &str = r#"(?:[\x60'"\s;]|\\[nr]|$)"#;

fn main() -> Result<(), Box<dyn Error>> {
    let mut table = String::from("&[\n");
    for rule in toml::from_str::<RulesetConfig>(BUNDLED_RULES)?.rules {
        let RuleConfig { id, regex: Some(regex), mut keywords, entropy, path: None, .. } = rule
        else {
            continue;
        };
        // Any line of base64 may begin so, since it stands for bytes that are nearly zero.
        keywords.retain(|keyword| keyword != "eaaa");
        // The package adds the rules of other sets, under ids with a dot. A word has no space.
        let needs_more = regex.contains(ASSIGNMENT) || regex.contains(' ') || keywords.is_empty();
        if !id.contains('.') && !needs_more {
            let (pattern, entropy) = (regex.replace(ENDING, ""), entropy.unwrap_or(0.0));
            let fields = format!("id: {id:?}, keywords: &{keywords:?}, pattern: {pattern:?}");
            writeln!(table, "Rule {{ {fields}, entropy: {entropy:?} }},")?;
        }
    }
    let folder = std::path::PathBuf::from(std::env::var("OUT_DIR")?);
    println!("cargo::rerun-if-changed=build.rs");
    Ok(std::fs::write(folder.join("rules.rs"), table + "]")?)
}
