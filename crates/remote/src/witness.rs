//! A client of witnesses.
