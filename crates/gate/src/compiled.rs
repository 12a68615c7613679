//! The built-in constitution, parsed ahead, and the way from a rule's condition to a Cedar policy.
//!
//! Parsing TOML and Cedar would be half of a hook's work, so `parsed.txt` keeps the results. Each
//! is found by the hash of its source, so none can outlive an edit.

use std::error::Error;

use assize_record::Hash;
use cedar_policy_core::ast::{Effect, Expr, Pattern, Policy, PolicyID, Request, Var};
use cedar_policy_core::entities::Entities;
use cedar_policy_core::evaluator::Evaluator;
use cedar_policy_core::extensions::Extensions;
use cedar_policy_core::{est, parser};
use serde::Deserialize;
use serde_json::Value;

use crate::view::uid;

/// On each line the hash of a text, a space, and what it says as JSON.
const PARSED: &str = include_str!("../parsed.txt");

/// The JSON of the built-in constitution, or of one of its conditions.
pub(crate) fn parsed(source: &str) -> Option<&'static str> {
    let hash = Hash::of(source).to_string();
    PARSED.lines().find_map(|line| line.strip_prefix(&hash))
}

/// The `when` of a rule, ready to evaluate.
#[derive(Debug)]
pub(crate) struct Condition {
    policy: Policy,
    /// Setting up any sets up the parser too. The built-in conditions call none.
    extensions: &'static Extensions<'static>,
}

impl Condition {
    pub fn compile(when: &str) -> Result<Self, Box<dyn Error>> {
        let Some(json) = parsed(when) else {
            let policy = parser::parse_policy(None, &policy(when))?.into();
            return Ok(Self { policy, extensions: Extensions::all_available() });
        };
        let when = expression(&serde_json::from_str(json)?).ok_or("parsed.txt cannot be read")?;
        let policy =
            Policy::from_when_clause(Effect::Forbid, when, PolicyID::from_string(""), None);
        Ok(Self { policy, extensions: Extensions::none() })
    }

    pub fn holds(&self, request: &Request) -> Result<bool, String> {
        let entities = Entities::new();
        let evaluator = Evaluator::new(request.clone(), &entities, self.extensions);
        evaluator.evaluate(&self.policy).map_err(|error| error.to_string())
    }
}

/// Reads as much of Cedar's JSON form as the built-in conditions use. Cedar's own reader would set
/// up the parser. A test checks each result against the parser's.
fn expression(json: &Value) -> Option<Expr> {
    let (operator, operand) = json.as_object()?.iter().next()?;
    let part = |name| expression(operand.get(name)?);
    let binary = |join: fn(Expr, Expr) -> Expr| Some(join(part("left")?, part("right")?));
    match (operator.as_str(), operand) {
        ("Value", Value::String(text)) => Some(Expr::val(text.as_str())),
        ("Value", Value::Number(number)) => number.as_i64().map(Expr::val),
        ("Value", entity) => {
            let field = |name| entity.get("__entity")?.get(name)?.as_str();
            uid(field("type")?, field("id")?).ok().map(Expr::val)
        }
        ("Var", name) => Var::deserialize(name).ok().map(Expr::var),
        ("Set", Value::Array(items)) => {
            items.iter().map(expression).collect::<Option<Vec<_>>>().map(Expr::set)
        }
        (".", _) => Some(Expr::get_attr(part("left")?, operand.get("attr")?.as_str()?.into())),
        ("like", _) => {
            let pattern = Vec::<est::PatternElem>::deserialize(operand.get("pattern")?).ok()?;
            Some(Expr::like(part("left")?, Pattern::from(pattern.as_slice())))
        }
        ("!", _) => part("arg").map(Expr::not),
        ("&&", _) => binary(Expr::and),
        ("||", _) => binary(Expr::or),
        ("==", _) => binary(Expr::is_eq),
        ("!=", _) => binary(Expr::noteq),
        (">", _) => binary(Expr::greater),
        (">=", _) => binary(Expr::greatereq),
        ("contains", _) => binary(Expr::contains),
        _ => None,
    }
}

fn policy(when: &str) -> String {
    format!("forbid (principal, action, resource) when {{\n{when}\n}};")
}

#[cfg(test)]
mod tests {
    use assize_record::body::Charter;

    use super::*;
    use crate::{BUILT_IN, Constitution};

    #[test]
    fn what_is_kept_is_what_the_parser_gives() {
        let built_in = Constitution::new(Charter { base: BUILT_IN.into(), project: None }).unwrap();
        let line = |when| {
            let (json, parsed) = parser::parse_policy_to_est_and_ast(None, &policy(when)).unwrap();
            let json = serde_json::to_value(json).unwrap()["conditions"][0]["body"].take();
            let read = expression(&json).expect("`expression` lacks an operator");
            assert!(read.eq_shape(parsed.non_scope_constraints().unwrap()), "{when}");
            format!("{} {json}\n", Hash::of(when))
        };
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
