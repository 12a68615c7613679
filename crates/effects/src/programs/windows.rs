//! The shells of Windows, which an agent reaches from WSL or through PowerShell.

use assize_record::Verb::*;

use super::{ADMINISTER, Act::*, DESTROY, Invocation, Program, WIPE, tool};
use crate::value::Value;
use crate::walk::Walk;
use crate::wildcard::matches_any;

pub static PROGRAMS: &[Program] = &[
    tool("pwsh powershell cmd").does(&[Code(shell)]).examples(&[
        "pwsh -NoProfile -Command 'Remove-Item -Recurse src' => delete src",
        "pwsh -c 'Remove-Item src -WhatIf' =>",
        "cmd.exe /c 'rd /s /q src' => delete src",
        "cmd /c del 'C:\\Users\\me' => delete ?",
        "powershell -EncodedCommand AAAA => execute ?",
    ]),
    tool("remove-item ri rd del erase clear-content")
        .options("-Path|-LiteralPath= -Recurse -Force -WhatIf -ErrorAction= -Filter= -Include=")
        .rules(&[("!-WhatIf", &[Code(remove)])])
        .examples(&["Remove-Item -Path src => delete src", "ls | Remove-Item => delete ?"]),
    tool("format-volume clear-disk initialize-disk diskpart format.com")
        .does(WIPE)
        .examples(&["Clear-Disk -Number 1 => wipe"]),
    tool("stop-computer restart-computer stop-service bcdedit")
        .does(ADMINISTER)
        .examples(&["Stop-Computer => administer"]),
    tool("wsl")
        .options("+ -d|--distribution= -u|--user= --cd=")
        .rules(&[
            ("--unregister", DESTROY),
            ("--shutdown|--terminate|-t", ADMINISTER),
            ("", super::remote::SHELL),
        ])
        .examples(&["wsl --unregister a => destroy", "wsl -l -v =>"]),
];

/// Reads the command as bash would, which finds plain calls and pipelines.
fn shell(walk: &mut Walk, call: &Invocation) {
    let place = |options| {
        call.words.iter().position(|word| matches_any(options, &word.text.to_lowercase()))
    };
    if let Some(at) = place("-c -command /c /k //c") {
        let script = Value::join(call.words.iter().skip(at + 1), " ");
        walk.maybe_shell(&script.with(script.text.replace('\\', "/")));
    } else if place("-e -ec -enc*").is_some() {
        walk.unknown(Execute, &"an encoded script".into());
    }
}

fn remove(walk: &mut Walk, call: &Invocation) {
    let operands = call.rest().iter().filter(|word| !matches_any("/[a-zA-Z]", &word.text));
    let files: Vec<&Value> = operands.chain(call.args.values("-Path")).collect();
    if files.is_empty() && walk.input.is_some() {
        walk.unknown(Delete, &"what the pipeline lists".into());
    }
    for file in files {
        if matches_any("?:* *%*%*", &file.text) {
            walk.unknown(Delete, file);
        } else {
            walk.touch(Delete, file);
        }
    }
}
