//! `allow` and `revoke`.

use std::path::PathBuf;

use assize_kernel::{Filed, spell};
use assize_mcp::duration;
use assize_record::body::{Grant, Statement};
use assize_record::{Lifted, Verdict};
use assize_runner::{Runner, open_kernel, resolve_paths, workspace_at};
use jiff::SignedDuration;
use serde_json::json;

use super::args::Who;
use super::operators;
use crate::console::{Console, Result, cwd};
use crate::render;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("lifted").multiple(true)))]
pub struct Allow {
    /// What this program does, such as `terraform` or 'git push'
    #[arg(long, value_name = "NAME", group = "lifted")]
    program: Option<String>,
    /// What this rule holds; `assize holds` names it
    #[arg(long, value_name = "ID", group = "lifted")]
    rule: Option<String>,
    /// What is done in this file or folder, or to the host, database or container of this name
    #[arg(long, value_name = "PATH|NAME", group = "lifted")]
    target: Option<String>,
    /// In every workspace, and not only in this one
    #[arg(long, requires = "lifted")]
    everywhere: bool,
    /// For this long, such as 12h or 30d; by default until you revoke it
    #[arg(long = "for", value_name = "TIME", value_parser = duration, requires = "lifted")]
    lifetime: Option<SignedDuration>,
    #[command(flatten)]
    signer: Who,
}

pub fn allow(
    console: &Console,
    Allow { program, rule, target, everywhere, lifetime, signer }: Allow,
) -> Result {
    let (mut runner, here) = (Runner::open()?, cwd()?);
    if [&program, &rule, &target]
        .iter()
        .any(|it| it.as_ref().is_some_and(|text| text.trim().is_empty()))
    {
        return Err("an empty name allows nothing; name a program, a rule or a target".into());
    }
    let place = |text: String| match text.starts_with(['/', '.'])
        || text.ends_with('/')
        || here.join(&text).exists()
    {
        true => spell(&resolve_paths(&here, &[PathBuf::from(text)]).pop().unwrap_or_default()),
        false => Ok(text),
    };
    let at_home = |text: String| match text.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => {
            format!("{}{rest}", runner.machine().home.display())
        }
        _ => text,
    };
    let program = program.map(|it| Vec::from_iter(it.split_whitespace()).join(" "));
    let lifted = Lifted {
        program,
        rule,
        within: target.map(at_home).map(place).transpose()?,
        ..Lifted::default()
    };
    if lifted == Lifted::default() {
        let grants = runner.journal().grants()?;
        let none = "No grant is in force. `assize allow --help` says how to make one.";
        return console
            .result(&json!({ "grants": grants }), || render::list(grants.iter().map(line), none));
    }
    let constitution = runner.constitution(&here)?;
    let holding = Vec::from_iter(
        constitution
            .rules()
            .iter()
            .filter(|it| it.verdict == Verdict::Hold)
            .map(|it| it.id.as_str()),
    );
    if let Some(rule) = lifted.rule.as_deref().filter(|it| !holding.contains(it)) {
        return Err(format!(
            "{rule} is no rule that holds, and only those can be lifted: {}",
            holding.join(", ")
        )
        .into());
    }
    let workspace = (!everywhere).then(|| workspace_at(runner.machine(), &here)).transpose()?;
    let expires = lifetime.map(|it| runner.kernel().now().checked_add(it)).transpose()?;
    let grant = Grant { hold: None, lifted, workspace, expires };
    console.need_terminal()?;
    console.tell(&[format!("This lifts {}.", render::grant(&grant))]);
    if grant.lifted.rule.is_none() {
        let rest =
            "The rules on secrets, downloads, start-up files and the gate itself still hold.";
        console.tell(&[rest.into()]);
    }
    if let Some(name) = grant.lifted.within.as_ref().filter(|it| !it.starts_with('/')) {
        console.tell(&[format!("There is no path `{name}` here, so it names a remote place.")]);
    }
    let signer = operators::signer(console, runner.kernel_mut(), &signer)?;
    let grant = runner.kernel_mut().allow(&signer, grant)?;
    console.line(&grant, format!("Granted. To end it: assize revoke {}", grant.id.short()))
}

pub fn line(grant: &Filed<Statement<Grant>>) -> String {
    format!("Grant {}: {}", grant.id.short(), render::grant(&grant.body.says))
}

pub fn revoke(console: &Console, id: &str) -> Result {
    let grant = open_kernel()?.revoke(id)?;
    console.line(&json!({ "revoked": grant }), format!("Revoked {}.", grant.short()))
}
