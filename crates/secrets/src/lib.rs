//! Finds secrets in text, and masks them.
//!
//! A [`Mask`] knows some `values`, taken from credential files and variables. Other secrets are known
//! by their `shapes`: a vendor's token by the `rules` of gitleaks, and any value by the `names` before
//! it. What an agent reads must be left whole where there is doubt. What is sealed is shown to
//! strangers, so there the `guesses` count too.

mod guesses;
mod mask;
mod names;
mod rules;
mod shapes;
mod shown;
mod stream;
#[cfg(test)]
mod tests;
mod values;

pub use mask::{Found, MASK, Mask, Sort, mask};
pub use names::is_secret_name;
pub use shown::in_shown_file;
pub use stream::Stream;
pub use values::{Secret, every_value, in_credential_file, in_settings, in_variables};
