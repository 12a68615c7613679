//! A report as one JSON object, with each item on a line of its own.

use std::io::Write;

use assize_audit::audit_report::AuditReport;
use serde::Serialize;

use super::Form;
use crate::console::Result;

pub const FORM: Form = Form {
    opening: r#"{"report":"assize-audit","#,
    words,
    before: r#""evidence":["#,
    quote: "\"",
    comma: ",",
    after: "]}",
};

fn words(dossier: &AuditReport, out: &mut dyn Write) -> Result {
    writeln!(out, "\n\"heading\":{},", serde_json::to_string(&dossier.heading)?)?;
    list(out, "flags", dossier.flags.iter().map(Ok))?;
    list(out, "operators", dossier.operators.iter().map(Ok))?;
    list(out, "decisions", dossier.decisions())?;
    list(out, "actions", dossier.deeds())?;
    list(out, "acts", dossier.acts())?;
    list(out, "entries", dossier.log())
}

fn list(
    out: &mut dyn Write,
    name: &str,
    items: impl Iterator<Item = assize_record::error::Result<impl Serialize>>,
) -> Result {
    write!(out, "\"{name}\":[")?;
    for (place, item) in items.enumerate() {
        let comma = if place == 0 { "" } else { "," };
        write!(out, "{comma}\n{}", serde_json::to_string(&item?)?)?;
    }
    Ok(writeln!(out, "],")?)
}
