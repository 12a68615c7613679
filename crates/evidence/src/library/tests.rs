use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use assize_encoder::{DIMENSIONS, Encoder, MAX_TOKENS, Vector};
use tempfile::TempDir;

use super::*;
use crate::{Encode, Guard, Passage, Progress};

/// Gives every text one meaning, so that words alone decide. It fails when its calls run out.
struct Flat(AtomicUsize);

impl Encode for Flat {
    fn vector(&self, _: &str) -> Result<Vector, Error> {
        let spent = self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |n| n.checked_sub(1));
        spent.map_err(|_| assize_encoder::Error::Degenerate)?;
        let mut bytes = vec![0; 2 * DIMENSIONS];
        bytes[..2].copy_from_slice(&i16::MAX.to_le_bytes());
        Ok(Vector::from_bytes(&bytes).unwrap())
    }
}

fn flat(calls: usize) -> Flat {
    Flat(calls.into())
}

struct Keys;

impl Guard for Keys {
    fn refusal(&self, path: &Path) -> Option<String> {
        path.ends_with("key").then(|| "it is a credential".into())
    }

    fn mask(&self, text: &str) -> String {
        text.replace("hunter2", "*")
    }
}

struct Shelf {
    home: TempDir,
    library: Library,
}

impl Shelf {
    fn with(files: &[(&str, &str)]) -> Self {
        let home = tempfile::tempdir().unwrap();
        let shelf = Self { library: Library::open(&home.path().join("library.db")).unwrap(), home };
        files.iter().for_each(|(name, text)| shelf.write(name, text));
        shelf
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.path().canonicalize().unwrap().join("docs").join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn ingest_with(&mut self, name: &str, encoder: &dyn Encode) -> Result<Ingested, Error> {
        self.library.ingest(&[self.path(name)], encoder, &Keys, &mut |_| {})
    }

    fn ingest(&mut self, name: &str) -> Ingested {
        self.ingest_with(name, &flat(usize::MAX)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let name = |d: Document| d.path.strip_prefix(self.path("")).unwrap().display().to_string();
        self.library.documents().unwrap().into_iter().map(name).collect()
    }

    fn search(&self, question: &str, others: Vec<Passage>) -> Vec<String> {
        let found = self.library.search(question, others, &flat(usize::MAX), 10).unwrap();
        found.into_iter().map(|passage| passage.text).collect()
    }
}

#[test]
fn a_folder_gives_its_documents_and_nothing_else() {
    let mut shelf = Shelf::with(&[
        ("a.txt", "The word is hunter2 today."),
        ("sub/b.md", "B"),
        (".gitignore", "out/\n"),
        ("out/c.txt", "C"),
        (".hidden", "D"),
        ("image.png", "\0"),
        ("key", "E"),
        ("broken.pdf", "F"),
    ]);
    std::os::unix::fs::symlink(shelf.path(""), shelf.path("loop")).unwrap();
    std::os::unix::fs::symlink(shelf.path("key"), shelf.path("link")).unwrap();
    let skipped = shelf.ingest("").skipped;
    assert_eq!(shelf.names(), ["a.txt", "sub/b.md"]);
    let faults: Vec<_> = skipped.iter().filter(|skip| skip.fault).collect();
    assert_eq!((skipped.len(), faults.len()), (5, 1), "{skipped:?}");
    assert!(faults[0].path.ends_with("broken.pdf"));
    assert_eq!(shelf.search("word", vec![])[0], "The word is * today.");

    for (name, cause) in [("image.png", "binary"), ("link", "credential"), ("absent", "nothing is")]
    {
        let skipped = shelf.ingest(name).skipped;
        assert!(skipped[0].fault && skipped[0].why.contains(cause), "{skipped:?}");
    }
    assert_eq!(shelf.ingest(".hidden").added, 1);
    assert_eq!(shelf.ingest("").removed, 0, "a file that was named stays");
}

#[test]
fn only_what_changed_is_encoded_again() {
    let mut shelf =
        Shelf::with(&[("a.txt", "The well is dry.\nThe pump is new.\n"), ("b.txt", "B")]);
    assert_eq!(shelf.ingest(""), Ingested { added: 2, passages: 3, ..Ingested::default() });
    shelf.write("a.txt", "The pump is new.\nThe well is full.\n");
    fs::rename(shelf.path("b.txt"), shelf.path("c.txt")).unwrap();
    let second = shelf.ingest_with("", &flat(1)).unwrap();
    assert_eq!((second.added, second.updated, second.removed), (1, 1, 1));
    assert_eq!(shelf.ingest_with("", &flat(0)).unwrap().unchanged, 2);
    assert_eq!(shelf.search("well", vec![]), ["The well is full.", "The pump is new.", "B"]);
}

#[test]
fn what_is_gone_or_unreadable_is_not_served() {
    let mut shelf =
        Shelf::with(&[("a.txt", "A"), ("b.txt", "B"), ("c/c.txt", "C"), ("cc.txt", "D")]);
    shelf.ingest("");
    fs::remove_file(shelf.path("a.txt")).unwrap();
    assert_eq!(shelf.search("a", vec![]), ["B", "C", "D"]);
    assert!(!shelf.library.documents().unwrap()[0].served);
    assert_eq!(shelf.ingest("a.txt"), Ingested { removed: 1, ..Ingested::default() });
    shelf.write("b.txt", "\0");
    assert_eq!(shelf.ingest("").removed, 1);
    assert_eq!(shelf.library.remove(&[shelf.path("c")]).unwrap(), 1);
    assert_eq!(shelf.names(), ["cc.txt"]);
}

#[test]
fn an_interrupted_ingest_keeps_its_work_and_progress_only_rises() {
    let count = 100 * rayon::current_num_threads();
    let lines = |name| (0..count).map(|n| format!("Fact {n} of {name}.\n")).collect::<String>();
    let mut shelf = Shelf::with(&[("a.txt", &lines("a")), ("b.txt", &lines("b"))]);
    assert!(shelf.ingest_with("", &flat(count * 3 / 2)).is_err());
    assert_eq!(shelf.names(), ["a.txt"]);
    let mut seen: Vec<Progress> = Vec::new();
    let paths = [shelf.path("")];
    shelf.library.ingest(&paths, &flat(count * 2 / 3), &Keys, &mut |now| seen.push(now)).unwrap();
    assert!(seen.is_sorted_by_key(|now| now.done) && seen.len() > 3);
    assert!(seen.last().is_some_and(|last| last.done == last.total));
}

#[test]
fn words_are_stemmed_and_folded_and_others_rank_with_them() {
    let mut shelf = Shelf::with(&[
        ("a.txt", "The café opened in May.\nThe pumps were running all night.\nThe well is dry.\n"),
        (
            "b.md",
            "# Tank\n\nIt is round.\n\nIt holds 900 litres.\n\n# Cask\n\nAn old one.\n\nIt holds 9 litres.\n",
        ),
    ]);
    shelf.ingest("");
    assert_eq!(shelf.search("CAFE", vec![])[0], "The café opened in May.");
    assert_eq!(shelf.search("Which pump runs?", vec![])[0], "The pumps were running all night.");
    assert_eq!(shelf.search("What does the tank hold?", vec![])[0], "It holds 900 litres.");
    let web = "the well is dry\n\nThe well is not dry.\n\nThe well has a depth of 30 m.";
    let others = crate::passages(web, "https://a.test/", Timestamp::UNIX_EPOCH);
    let found = shelf.search("well depth", others);
    assert_eq!(
        found[..3],
        ["The well has a depth of 30 m.", "The well is dry.", "The well is not dry."]
    );
    for odd in ["", "?", "\"a\" AND (b* NEAR", "\0"] {
        assert_eq!(shelf.search(odd, vec![]).len(), 7);
    }
}

#[test]
fn several_writers_share_a_new_library() {
    let shelf = Shelf::with(&[("a.txt", "The well is dry."), ("b.txt", "The pump is new.")]);
    let (file, paths) = (shelf.home.path().join("new.db"), [shelf.path("")]);
    let ingest = || Library::open(&file)?.ingest(&paths, &flat(9), &Keys, &mut |_| {});
    std::thread::scope(|scope| {
        for writer in [(); 4].map(|()| scope.spawn(ingest)) {
            writer.join().unwrap().unwrap();
        }
    });
    let library = Library::open(&file).unwrap();
    assert_eq!(library.search("well", vec![], &flat(1), 9).unwrap().len(), 2);
    library.db.pragma_update(None, "user_version", 3).unwrap();
    assert!(matches!(Library::open(&file), Err(Error::Format(_))));
}

fn model() -> Encoder {
    Encoder::open(Path::new(&std::env::var("ASSIZE_ENCODER").unwrap())).unwrap()
}

#[test]
#[ignore = "needs the model"]
fn meaning_finds_what_shares_no_word() {
    let facts =
        "Invoices go out on Mondays.\nA borehole reaches 40 metres down.\nThe cat is grey.\n";
    let (mut shelf, model) = (Shelf::with(&[("a.txt", facts)]), model());
    shelf.ingest_with("", &model).unwrap();
    let found = shelf.library.search("water well depth", vec![], &model, 1).unwrap();
    assert_eq!(found[0].place, "line 2");
}

#[test]
#[ignore = "needs the model"]
fn passages_fit_the_encoder() {
    let (model, hash) = (model(), Hash::of("").to_string());
    for sample in
        [include_str!("search.rs"), &hash, "Колодец глубок. ", "井戸は深い。", "우물은 깊다. "]
    {
        for passage in crate::passages(&sample.repeat(40), "", Timestamp::UNIX_EPOCH) {
            assert!(model.tokens(&passage.text).len() < MAX_TOKENS, "{}", passage.text);
        }
    }
}

#[test]
fn a_changed_file_is_never_served_as_it_was() {
    let mut shelf = Shelf::with(&[("a.json", r#"{"well": "dry"}"#)]);
    shelf.ingest("");
    let mut after = |text: &str| {
        fs::write(shelf.path("a.json"), text).unwrap();
        assert!(shelf.search("well", vec![]).is_empty());
        let encoder = flat(9);
        shelf.library.refresh(|| Ok::<&dyn Encode, Error>(&encoder), &Keys).unwrap();
        shelf.search("well", vec![])
    };
    assert!(after(r#"{"well": "#).is_empty(), "half written");
    assert_eq!(after(r#"{"well": "wet"}"#), ["well: wet"]);
}

#[test]
fn a_project_sees_its_own_documents_and_those_for_all() {
    let shelf = Shelf::with(&[("a.txt", "Well A"), ("b.txt", "Well B"), ("c.txt", "Well C")]);
    let of =
        |project| Library::open(&shelf.home.path().join("library.db")).unwrap().of_project(project);
    for (project, name) in [("/a", "a.txt"), ("/ab", "a.txt"), ("/ab", "b.txt"), ("", "c.txt")] {
        of(project).ingest(&[shelf.path(name)], &flat(9), &Keys, &mut drop).unwrap();
    }
    let seen = |project| {
        let found = of(project).search("well", vec![], &flat(1), 9).unwrap().into_iter();
        Vec::from_iter(found.map(|it| (it.text, it.origin.project.is_some())))
    };
    assert_eq!(seen("/a/part"), [("Well A".into(), true), ("Well C".into(), false)]);
    assert_eq!([seen("/ab").len(), seen("/other").len()], [3, 1]);
    of("/a").remove(&[shelf.path("a.txt")]).unwrap();
    assert_eq!([seen("/a").len(), seen("/ab").len()], [1, 3]);
}

#[test]
fn a_line_of_a_changelog_comes_with_its_version() {
    for text in [
        "Changes\n=======\n\nVersion 2.1.0\n-------------\n\nReleased today.\n\n- Fixed the pump.\n- Dropped the old valve.\n\nVersion 2.0\n-----------\n\n- Added a tank.\n",
        "2.1.0 (2024-05-01)\r\n  * Fixed the pump.\r\n  * Dropped the old valve.\r\n\r\n2.0\r\n  * Added a tank.\r\n",
        "pump (2.1.0-1) unstable; urgency=low\n\n  * Fixed the pump.\n  * Dropped the old valve.\n\npump (2.0-1) unstable; urgency=low\n\n  * Added a tank.\n",
    ] {
        let mut shelf = Shelf::with(&[("CHANGES", text)]);
        shelf.ingest("");
        let found = shelf.library.search("old valve", vec![], &flat(1), 1).unwrap().remove(0);
        assert!(
            found.text.contains("valve") && found.origin.heading.contains("2.1.0"),
            "{found:?}"
        );
        assert!(!found.origin.heading.contains("2.0"), "{found:?}");
    }
}
