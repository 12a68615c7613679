//! How far some SQL reaches.

use std::ops::ControlFlow;

use sqlparser::ast::{
    AlterTableOperation, BinaryOperator, Expr, Statement, visit_expressions, visit_statements,
};
use sqlparser::dialect::{Dialect, GenericDialect, MySqlDialect, PostgreSqlDialect};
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
    /// With the statements that do, less their strings.
    Destroys(String),
}

impl Reach {
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Destroys(first), Self::Destroys(next)) => Self::Destroys(first + "; " + &next),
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
    match judged(tokens) {
        Reach::Destroys(_) => destruction(&tokens.iter().map(shown).collect::<String>()),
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
    Reach::Destroys(words.split_whitespace().collect::<Vec<_>>().join(" "))
}
