//! `policy show`, `test` and `set`.

use assize_kernel::Kernel;
use serde_json::json;

use super::args::Policy;
use super::{Console, Result, cwd, operators, render};

pub fn policy(console: &Console, command: Policy) -> Result {
    let mut kernel = Kernel::open()?;
    match command {
        Policy::Show => {
            let constitution = kernel.constitution(&cwd()?)?;
            let charter = constitution.charter();
            if charter.project.is_some() && !console.json {
                console.tell(&["This project's .assize/policy.toml applies too.".into()]);
            }
            let result = json!({ "hash": constitution.hash(), "constitution": charter.base, "project": charter.project });
            console.document(&result, &charter.base)
        }
        Policy::Test { file } => {
            let constitution = match file {
                Some(file) => kernel.draft(&file)?,
                None => kernel.constitution(&cwd()?)?,
            };
            let (rules, examples) = (constitution.rules().len(), constitution.test()?);
            console.result(&json!({ "rules": rules, "examples": examples }), || {
                vec![format!(
                    "{} fit their {}.",
                    render::count(rules, "rule"),
                    render::count(examples, "example")
                )]
            })
        }
        Policy::Set { file, signer, .. } => {
            let draft = file.map(|file| kernel.draft(&file)).transpose()?;
            let change = kernel.amendment(draft.as_ref())?;
            console.need_terminal()?;
            console.tell(&render::quoted(&change));
            let signer = operators::signer(console, &mut kernel, &signer)?;
            let id = kernel.adopt(&signer, draft.as_ref())?;
            console
                .result(&json!({ "id": id }), || vec![format!("Adopted, as entry {}.", id.short())])
        }
    }
}
