//! `arif_think`.

use assize_kernel::Error;

use super::Verb;

pub const VERB: Verb = Verb {
    name: "arif_think",
    description: "Not built yet.",
    acts: false,
    destructive: false,
    input: &[],
    also: &[],
    output: &[],
    call: |_| Err(Error::Input("this tool is not built yet".into())),
};
