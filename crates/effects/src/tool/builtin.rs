//! Tools of the hosts themselves that have no step of their own, and whose names would mislead.

use assize_record::Verb::{self, Destroy, Execute, Send, Write};
use serde_json::Value as Json;

use crate::disk;
use crate::programs::convention;
use crate::value::strings;
use crate::walk::Walk;
use crate::wildcard::matches_any;

struct Tool {
    host: &'static str,
    names: &'static str,
    /// Arguments that name files on this machine, at any depth, and what is done to those.
    files: &'static [(&'static str, Verb)],
    /// It talks to a service. An `action` or `method` that deletes, and `force`, destroy there.
    is_remote: bool,
}

const TOOLS: &[Tool] = &[
    Tool {
        host: "claude",
        names: "NotebookEdit",
        files: &[("notebook_path", Write)],
        is_remote: false,
    },
    Tool {
        host: "claude",
        names: "Artifact ArtifactData",
        files: &[("file_path file_paths files", Send), ("out_dir", Write)],
        is_remote: true,
    },
    Tool {
        host: "claude",
        names: "SendUserFile SendUserMessage",
        files: &[("files attachments file_path", Send)],
        is_remote: true,
    },
    Tool { host: "claude", names: "Projects", files: &[("local_path", Send)], is_remote: true },
    Tool {
        host: "qwen",
        names: "notebook_edit",
        files: &[("notebook_path", Write)],
        is_remote: false,
    },
    Tool {
        host: "codex",
        names: "imagegen",
        files: &[("referenced_image_paths", Send)],
        is_remote: true,
    },
];

impl Walk<'_> {
    /// Notes what such a tool does, and tells whether `name` is one.
    pub(super) fn builtin_tool(&mut self, host: &str, name: &str, arguments: &Json) -> bool {
        let Some(tool) = TOOLS.iter().find(|it| it.host == host && matches_any(it.names, name))
        else {
            return false;
        };
        let text = |key| arguments.get(key).and_then(Json::as_str);
        self.begin(name);
        if tool.is_remote {
            self.named(Execute, &format!("{host}/{name}"));
            let deletes = |action: &&str| convention::of_name(action) == Some(Destroy);
            let is_forced = arguments.get("force").is_some_and(|it| *it == true || *it == "true");
            if is_forced || text("action").or(text("method")).filter(deletes).is_some() {
                let what = text("url").or(text("path")).unwrap_or("its target");
                self.named(Destroy, &format!("{what} in {name}"));
            }
        }
        for (keys, verb) in tool.files {
            let mut given = Vec::new();
            for value in keys.split(' ').filter_map(|key| arguments.get(key)) {
                strings("", value, 0, &mut given);
            }
            for file in given.into_iter().map(|(_, file)| file.trim()) {
                // An artifact's further files lie below its `root`.
                let rooted = text("root").map(|root| disk::join(root, file));
                for name in [file].into_iter().chain(rooted.as_deref()) {
                    for path in self.tool_paths(*verb, name) {
                        self.touch(*verb, &path.into());
                    }
                }
            }
        }
        true
    }
}
