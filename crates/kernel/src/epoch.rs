//! Long working windows, each closed by a checkpoint.
