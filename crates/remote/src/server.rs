//! A client of `assize serve`.
