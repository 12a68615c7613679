//! Paths on a disk that ignores case, as a Mac's does.

use super::*;

/// Files whose stored names are all in lower case, and which any spelling finds.
struct Caseless(Memory);

impl Files for Caseless {
    fn kind(&self, path: &str) -> Kind {
        self.0.kind(&path.to_lowercase())
    }

    fn link(&self, path: &str) -> Option<String> {
        self.0.link(&path.to_lowercase())
    }

    fn list(&self, folder: &str) -> Option<Vec<String>> {
        self.0.list(&folder.to_lowercase())
    }

    fn read(&self, path: &str) -> Option<String> {
        self.0.read(&path.to_lowercase())
    }

    fn installed(&self, program: &str) -> bool {
        self.0.installed(program)
    }
}

#[test]
fn a_path_is_spelled_as_the_disk_spells_it() {
    let (files, env) = (Caseless(Memory::project()), BTreeMap::new());
    let context = Context { cwd: PROJECT, home: HOME, env: &env, files: &files, callees: &[] };
    for (command, expected) in [
        ("rm -rf /HOME/Me", "delete ~"),
        ("cat ~/.SSH/Id_ed25519", "read ~/.ssh/id_ed25519"),
        ("rm OUT/A", "delete /srv/data/a"),
        ("echo > Src/New.py", "write src/New.py"),
    ] {
        let found = effects(&Action::of(Step::Run(command.into())), &context);
        assert_eq!(mismatch(found, expected), None, "{command}");
    }
}

#[test]
fn names_that_differ_in_case_are_other_files_elsewhere() {
    let mut files = Memory::project();
    files.0.insert(format!("{PROJECT}/NOTES.TXT"), String::new());
    for name in ["notes.txt", "NOTES.TXT", "Notes.txt"] {
        assert_eq!(mismatch(files.run(&format!("rm {name}")), &format!("delete {name}")), None);
    }
}
