//! The record, filtered and paged for a person.
