//! The tables of programs keep to their own examples.

use std::collections::BTreeSet;

use super::check;
use crate::programs::{FAMILIES, Program, SUBCOMMANDS};

pub fn rows() -> impl Iterator<Item = &'static Program> {
    FAMILIES.iter().copied().flatten().chain(SUBCOMMANDS)
}

#[test]
fn every_row_has_examples_and_keeps_to_them() {
    for row in rows() {
        assert!(!row.examples.is_empty(), "{} has no example", row.names);
    }
    check(rows().flat_map(|row| row.examples));
}

#[test]
fn no_program_has_two_rows() {
    let mut seen = BTreeSet::new();
    let names = FAMILIES.iter().copied().flatten().flat_map(|row| row.names.split_whitespace());
    assert_eq!(names.filter(|name| !seen.insert(*name)).collect::<Vec<_>>(), [""; 0]);
}
