//! How far some SQL reaches.

use std::ops::ControlFlow;

use assize_record::Stake;
use sqlparser::ast::{
    AlterTableOperation, BinaryOperator, Expr, ObjectName, ObjectType, Statement,
    visit_expressions, visit_relations, visit_statements,
};
use sqlparser::dialect::{Dialect, GenericDialect, MySqlDialect, PostgreSqlDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer};

/// Tokens in a statement that is parsed. A tree can be as deep as its statement is long, and is
/// walked by recursion.
const TOKENS: usize = 200;
const NESTING: usize = 16;
const READING: &[&str] =
    &["SELECT", "WITH", "SHOW", "EXPLAIN", "DESCRIBE", "DESC", "PRAGMA", "VALUES", "TABLE", "USE"];

/// The most that some statements do.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Reads,
    Changes,
    /// Some rows get new values. With the statements that do that, less their strings.
    Overwrites(String),
    /// With the statements that do, less their strings.
    Destroys(String),
}

impl Reach {
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Overwrites(first), Self::Overwrites(next)) => {
                Self::Overwrites(first + "; " + &next)
            }
            (
                Self::Destroys(first) | Self::Overwrites(first),
                Self::Destroys(next) | Self::Overwrites(next),
            ) => Self::Destroys(first + "; " + &next),
            (first, next) => first.max(next),
        }
    }
}

/// Whether `text`, which may be no SQL at all, starts as a statement that destroys.
pub fn is_plainly_destructive(text: &str) -> bool {
    let starts = "drop?table* drop?database* drop?schema* drop?measurement* drop?series* \
        truncate?table* delete?from* alter?table* update*?set?* match*delete*";
    let start = assize_record::text::clip(text.trim_start(), 256).to_lowercase();
    crate::wildcard::matches_any(starts, &start) && matches!(reach(text), Reach::Destroys(_))
}

pub fn reach(text: &str) -> Reach {
    // Dialects differ on where a string or a comment ends, so each that can read it has a say.
    let dialects: [&dyn Dialect; 2] = [&PostgreSqlDialect {}, &MySqlDialect {}];
    let readings =
        dialects.iter().filter_map(|dialect| Tokenizer::new(*dialect, text).tokenize().ok());
    let most = |tokens: Vec<Token>| {
        tokens.split(|token| *token == Token::SemiColon).map(statement).reduce(Reach::and)
    };
    readings
        .filter_map(most)
        .max()
        .unwrap_or_else(|| text.split(';').map(by_words).reduce(Reach::and).unwrap_or(Reach::Reads))
}

fn statement(tokens: &[Token]) -> Reach {
    let shown = |token: &Token| match token {
        Token::Whitespace(_) => " ".into(),
        Token::SingleQuotedString(_) | Token::EscapedStringLiteral(_) => "'…'".into(),
        token => token.to_string(),
    };
    let text = || one_line(&tokens.iter().map(shown).collect::<String>());
    let mut words = tokens.iter().filter_map(|token| match token {
        Token::Word(word) => Some(word.keyword),
        _ => None,
    });
    match judged(tokens) {
        Reach::Destroys(_) => Reach::Destroys(text()),
        Reach::Changes if words.next() == Some(Keyword::UPDATE) => Reach::Overwrites(text()),
        reach => reach,
    }
}

fn judged(tokens: &[Token]) -> Reach {
    let tokens: Vec<Token> =
        tokens.iter().filter(|token| !matches!(token, Token::Whitespace(_))).cloned().collect();
    let mut words = Vec::new();
    for token in &tokens {
        match token {
            Token::Word(word) if word.quote_style.is_none() => words.push(word.value.as_str()),
            // The body of a `DO` block runs at once.
            Token::DollarQuotedString(body)
                if words.first().is_some_and(|it| it.eq_ignore_ascii_case("DO")) =>
            {
                words.push(&body.value)
            }
            _ => {}
        }
    }
    let words = words.join(" ");
    let parse = |tokens| {
        Parser::new(&GenericDialect {})
            .with_recursion_limit(NESTING)
            .with_tokens(tokens)
            .parse_statements()
            .ok()
    };
    let opened =
        tokens.iter().filter(|token| matches!(token, Token::LParen | Token::LBracket)).count();
    let Some(tree) =
        (tokens.len() <= TOKENS && opened <= NESTING / 2).then(|| parse(tokens.clone())).flatten()
    else {
        return by_words(&words);
    };
    if let [Statement::Explain { analyze: false, options: None, .. }] = tree.as_slice() {
        return Reach::Reads;
    }
    // A query can hold other statements, as in `WITH d AS (DELETE ...) SELECT`.
    let found = visit_statements(&tree, |it| {
        if destroys(it) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    match by_words(&words) {
        _ if found.is_break() => destruction(&words),
        reach
            if crate::wildcard::matches_any(
                "DROP?* REVOKE?* KILL?* MERGE*THEN?DELETE* *PG_TERMINATE_BACKEND* *PG_DROP_*",
                &words.to_uppercase(),
            ) =>
        {
            reach
        }
        reach => reach.min(Reach::Changes),
    }
}

fn destroys(statement: &Statement) -> bool {
    match statement {
        Statement::Delete(_) | Statement::Truncate(_) => true,
        Statement::Update(update) => update.selection.as_ref().is_none_or(picks_all),
        Statement::CreateTable(table) => table.or_replace,
        Statement::Insert(insert) => insert.overwrite,
        Statement::AlterTable(table) => table.operations.iter().any(|operation| {
            matches!(
                operation,
                AlterTableOperation::DropColumn { .. }
                    | AlterTableOperation::DropConstraint { .. }
                    | AlterTableOperation::DropPartitions { .. }
            )
        }),
        _ => false,
    }
}

/// Whether a condition holds whatever the row is, as `1 = 1` does.
fn picks_all(condition: &Expr) -> bool {
    match condition {
        Expr::Nested(inner) => picks_all(inner),
        Expr::BinaryOp { left, op: BinaryOperator::Or, right } => {
            picks_all(left) || picks_all(right)
        }
        Expr::BinaryOp { left, op: BinaryOperator::Eq, right } if left == right => true,
        _ => visit_expressions(condition, |it| match it {
            Expr::Identifier(_) | Expr::CompoundIdentifier(_) => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        })
        .is_continue(),
    }
}

/// Judges by its keywords a statement that does not parse.
fn by_words(statement: &str) -> Reach {
    let upper = statement.to_uppercase();
    let words: Vec<&str> = upper
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|it| !it.is_empty())
        .collect();
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
    let destroys = match words.as_slice() {
        [] => return Reach::Reads,
        ["PURGE" | "RESTORE" | "SHUTDOWN" | "KILL", ..]
        | ["RESET", "MASTER" | "BINARY", ..]
        | ["REVOKE", "ALL", ..] => true,
        // These define what may happen later.
        ["CREATE" | "GRANT" | "REVOKE" | "INSERT", ..] => false,
        ["UPDATE", ..] => !has(&["WHERE"]),
        _ => {
            has(&["DROP", "TRUNCATE", "DELETE", "PG_TERMINATE_BACKEND", "PG_DROP_REPLICATION_SLOT"])
        }
    };
    match words.first() {
        _ if destroys => destruction(statement),
        Some(first) if READING.contains(first) && !has(&["INTO", "UPDATE"]) => Reach::Reads,
        _ => Reach::Changes,
    }
}

fn destruction(words: &str) -> Reach {
    Reach::Destroys(one_line(words))
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// What the statements of a [`Reach`] would take. None if one takes something else, or cannot be read.
pub fn stakes(statements: &str) -> Option<Vec<Stake>> {
    let dialects: [&dyn Dialect; 2] = [&PostgreSqlDialect {}, &MySqlDialect {}];
    let of_one = |text: &str| {
        let start = assize_record::text::clip(text, 16).to_uppercase();
        let is_long = text.len() > 4 * TOKENS || text.matches(['(', '[']).count() > NESTING / 2;
        if start.starts_with("UPDATE ") || is_long && start.starts_with("DELETE ") {
            return Some(vec![Stake::Rows]);
        }
        let parse = |dialect: &&dyn Dialect| {
            let parser = Parser::new(*dialect).with_recursion_limit(NESTING);
            parser.try_with_sql(text).ok()?.parse_statement().ok()
        };
        stakes_of(&dialects.iter().filter(|_| !is_long).find_map(parse)?)
    };
    Some(statements.split("; ").map(of_one).collect::<Option<Vec<_>>>()?.concat())
}

fn stakes_of(statement: &Statement) -> Option<Vec<Stake>> {
    let parts = |name: &ObjectName| {
        let mut parts = name.0.iter().rev().map(|part| Some(part.as_ident()?.value.clone()));
        Some((parts.next()??, parts.next().flatten()))
    };
    let table = |name: &ObjectName, column| {
        parts(name).map(|(name, schema)| Stake::Table { schema, name, column })
    };
    match statement {
        Statement::Delete(it) if it.selection.as_ref().is_some_and(|it| !picks_all(it)) => {
            Some(vec![Stake::Rows])
        }
        Statement::Delete(_) | Statement::Truncate(_) => {
            let mut all = Vec::new();
            let _ = visit_relations(statement, |name| {
                all.push(table(name, None));
                ControlFlow::<()>::Continue(())
            });
            all.into_iter().collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
        }
        Statement::Drop { object_type, names, cascade, .. } => {
            let stake = |name| match object_type {
                ObjectType::Table => table(name, None),
                ObjectType::Schema => Some(Stake::Schema(parts(name)?.0)),
                ObjectType::Database => Some(Stake::Database(Some(parts(name)?.0))),
                ObjectType::Type if !cascade => Some(Stake::Rows),
                ObjectType::View
                | ObjectType::MaterializedView
                | ObjectType::Index
                | ObjectType::Sequence => Some(Stake::Rows),
                _ => None,
            };
            names.iter().map(stake).collect()
        }
        Statement::DropFunction(_) | Statement::DropTrigger(_) => Some(vec![Stake::Rows]),
        Statement::AlterTable(altered) => {
            let stakes = |operation: &AlterTableOperation| match operation {
                AlterTableOperation::DropColumn { column_names, .. } => column_names
                    .iter()
                    .map(|it| table(&altered.name, Some(it.value.clone())))
                    .collect(),
                AlterTableOperation::DropPartitions { .. } => vec![table(&altered.name, None)],
                _ => vec![Some(Stake::Rows)],
            };
            altered.operations.iter().flat_map(stakes).collect()
        }
        _ => None,
    }
}
