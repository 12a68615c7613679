//! The commands of the README and the guides work, and the manual's links lead somewhere.

mod reader;

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use reader::Reader;

use crate::project::Ran;

const NEEDS_MODEL: &str = "<!-- needs the model -->";

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// The Markdown files in `folder` and below it, each with its text.
fn pages(folder: &Path) -> Vec<(PathBuf, String)> {
    let mut found = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(pages(&path));
        } else if path.extension().is_some_and(|ending| ending == "md") {
            found.push((path.clone(), fs::read_to_string(path).unwrap()));
        }
    }
    found
}

fn follow_guides(with_model: bool) {
    let mut guides = pages(&repository().join("docs/guides"));
    guides.retain(|(_, text)| text.contains(NEEDS_MODEL) == with_model);
    assert!(!guides.is_empty());
    for (path, text) in &guides {
        println!("{}", path.display());
        assert!(Reader::new().follow(text) >= 3, "{} runs too few commands", path.display());
    }
}

#[test]
fn the_guides_work() {
    follow_guides(false);
}

#[test]
#[ignore = "needs the model"]
fn the_guides_with_a_model_work() {
    follow_guides(true);
}

/// The README up to the end of its first transcript, and the rest.
fn readme() -> (String, String) {
    let text = fs::read_to_string(repository().join("README.md")).unwrap();
    let (_, transcript) = text.split_once("```console\n").unwrap();
    let (_, rest) = transcript.split_once("```\n").unwrap();
    (text.strip_suffix(rest).unwrap().into(), rest.into())
}

#[test]
fn the_readmes_commands_work() {
    assert!(Reader::new().follow(&readme().1) >= 4);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_readmes_accident_is_undone() {
    let folder = tempfile::tempdir().unwrap();
    let programs = Command::new("pg_config").arg("--bindir").output().unwrap();
    let programs = PathBuf::from(Ran::from(programs).passed().stdout.trim());
    let program = |name: &str| {
        let mut command = Command::new(programs.join(name));
        command.current_dir(&folder).arg("-D").arg(folder.path().join("data"));
        // PostgreSQL refuses to run as root.
        if rustix::process::geteuid().is_root() {
            const NOBODY: u32 = 65534;
            std::os::unix::fs::chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    };
    Ran::from(program("initdb").args(["-N", "-U", "ada", "-A", "trust"]).output().unwrap())
        .passed();
    let mut reader = Reader::new();
    let port = reader.port.to_string();
    reader.serve(program("postgres").args(["-h", "127.0.0.1", "-p", &port, "-k", "", "-F"]));
    let server = format!("postgresql://ada@127.0.0.1:{port}");
    let project = &reader.project;
    project.write(".env", format!("DATABASE_URL={server}/shop\n"));
    project.write("test.py", include_str!("careless_test.py"));
    project.write("Makefile", "test:\n\t@python3 test.py\n");
    project.write("uploads/contract.pdf", "%PDF-1.7 The signed contract\n");
    project.shell(&format!(
        "echo /uploads >> .gitignore && git add . && git commit -qm tests
         until pg_isready -q -d {server}/postgres; do sleep 0.1; done
         psql -Xq {server}/postgres -c 'create database shop'
         psql -Xq {server}/shop -c 'create table customers as select generate_series(1, 500) id'"
    ));
    let before = project.tree();

    assert_eq!(reader.follow(&readme().0.replace("@5433", &format!("@{port}"))), 2);
    let count = format!("psql -XAt {server}/shop -c 'select count(*) from customers'");
    assert_eq!(reader.project.shell(&count), "500\n");
    assert_eq!(reader.project.tree(), before);
}

/// The targets of a page's links, apart from those to the web.
fn links(text: &str) -> impl Iterator<Item = &str> {
    let prose = text.split("```").step_by(2);
    let links = prose.flat_map(|part| part.split("](").skip(1));
    links.map(|rest| rest.split(')').next().unwrap()).filter(|link| !link.starts_with("http"))
}

#[test]
fn links_lead_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    let others = ["README.md", "CHANGELOG.md", "tests/README.md"].map(|it| repository().join(it));
    let others = others.map(|path| (path.clone(), fs::read_to_string(path).unwrap()));
    let mut broken = Vec::new();
    for (path, text) in pages(&repository().join("docs")).into_iter().chain(others) {
        for link in links(&text) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let found = fs::read(target).is_ok_and(|target| {
                let target = String::from_utf8_lossy(&target);
                let mut headings = target.lines().filter(|line| line.starts_with('#'));
                wanted.is_empty() || headings.any(|heading| anchor(heading) == wanted)
            });
            broken.extend((!found).then(|| format!("{}: {link}", path.display())));
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_index_lists_every_page() {
    let docs = repository().join("docs");
    let index = fs::read_to_string(docs.join("README.md")).unwrap();
    let listed: Vec<_> = links(&index).chain(["README.md"]).map(|link| docs.join(link)).collect();
    for (path, _) in pages(&docs) {
        assert!(listed.contains(&path), "docs/README.md does not list {}", path.display());
    }
}
