//! The settings with which a host skips hooks that are in order.

use std::path::Path;

use serde_json::Value;

use Off::{Is, Names, Set};

/// The value at which a setting switches our hooks off.
#[derive(Clone, Copy, Debug)]
pub enum Off {
    /// This flag.
    Is(bool),
    /// True, or a list with this word.
    Names(&'static str),
    /// What a variable says yes with.
    Set,
}

/// A host, the name of one of its settings, and its value. `*` stands for any key.
pub type Switch = (&'static str, &'static str, Off);

/// Settings that count in any of a host's files.
pub const SETTINGS: &[Switch] = &[
    ("claude", "disableAllHooks", Is(true)),
    ("claude", "env.CLAUDE_CODE_SIMPLE", Set),
    ("claude", "env.CLAUDE_CODE_SAFE_MODE", Set),
    ("codex", "features.hooks", Is(false)),
    ("codex", "features.codex_hooks", Is(false)),
    ("codex", "profiles.*.features.hooks", Is(false)),
    ("codex", "profiles.*.features.codex_hooks", Is(false)),
    ("gemini", "hooksConfig.enabled", Is(false)),
    ("gemini", "hooksConfig.disabled", Names("assize")),
    ("qwen", "hooks.disabled", Names("assize")),
];

/// Those that count only in an administrator's files.
pub const MANAGED_SETTINGS: &[Switch] = &[
    ("claude", "allowManagedHooksOnly", Is(true)),
    ("claude", "strictPluginOnlyCustomization", Names("hooks")),
    ("codex", "allow_managed_hooks_only", Is(true)),
];

impl Off {
    /// Whether `value` switches the hooks off.
    pub fn fits(self, value: &Value) -> bool {
        let text = value.as_str().map_or_else(|| value.to_string(), |it| it.trim().to_lowercase());
        match self {
            Is(flag) => text == flag.to_string(),
            Names(word) => {
                text == "true" || value.as_array().is_some_and(|all| all.contains(&word.into()))
            }
            Set => ["1", "true", "yes", "on"].contains(&text.as_str()),
        }
    }

    /// At how many places in `settings` the setting `name` switches the hooks off.
    pub fn count(self, settings: &Value, name: &str) -> usize {
        let values = name.split('.').fold(vec![settings], |found, part| {
            let fields = found.into_iter().filter_map(Value::as_object).flatten();
            fields.filter(|(key, _)| part == "*" || *key == part).map(|(_, value)| value).collect()
        });
        values.into_iter().filter(|value| self.fits(value)).count()
    }
}

/// Whether the change of the settings at `path` throws one of `switches`.
pub(crate) fn are_thrown(switches: &[Switch], path: &Path, before: &[u8], after: &[u8]) -> bool {
    let [before, after] = [before, after].map(String::from_utf8_lossy);
    let parse = |text: &str| -> Option<Value> {
        let text = text.trim_start_matches('\u{feff}');
        match path.extension().is_some_and(|end| end == "toml") {
            true => toml::from_str(text).ok(),
            false => jsonc_parser::parse_to_serde_value(text, &Default::default()).ok(),
        }
    };
    let (old, new) = (parse(&before).unwrap_or_default(), parse(&after));
    switches.iter().any(|(_, name, off)| match &new {
        Some(new) => off.count(new, name) > off.count(&old, name),
        // A host may read what we cannot, so a new mention of the setting counts.
        None => {
            let mentions =
                |text: &str| text.matches(name.rsplit('.').next().unwrap_or(name)).count();
            mentions(&after) > mentions(&before)
        }
    })
}
