//! Seeded properties over generated file operations, with failures at each step of an undo.

use std::cell::Cell;
use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use fastrand::Rng;

use super::*;

const NAMES: [&[u8]; 5] = [b"a", b"b", b".env", b"caf\xe9", b"two\nlines"];

/// Does `count` things below `top`. Many cannot be done, and those are skipped.
pub(super) fn mutate(rng: &mut Rng, top: &Path, count: usize) {
    for _ in 0..count {
        let [path, other] = [(); 2].map(|()| {
            let names = (0..rng.usize(1..=3)).map(|_| OsStr::from_bytes(NAMES[rng.usize(..5)]));
            top.join(names.collect::<PathBuf>())
        });
        if path.ancestors().skip(1).chain(other.ancestors().skip(1)).any(Path::is_symlink) {
            continue;
        }
        let size = rng.choice([0, 1, 1, 1, 40, 40, 140_000]).unwrap();
        let bytes = noise(rng.u64(..), size);
        let remove = || fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        let _ = match rng.u8(..11) {
            0 => remove(),
            1 => remove().and_then(|()| fs::write(&path, bytes)),
            2 => remove().and_then(|()| fs::create_dir_all(path.join("a"))),
            3 => fs::rename(&path, other),
            4 => std::os::unix::fs::symlink(other.file_name().unwrap(), &path),
            _ if path.is_symlink() => remove(),
            5 => fs::create_dir_all(&path),
            6 if path.is_dir() => chmod(&path, rng.choice([0o555, 0o700, 0o775]).unwrap()),
            6 => chmod(&path, rng.choice([0o400, 0o600, 0o755, 0o4755]).unwrap()),
            7 => fs::File::options().append(true).open(&path).and_then(|mut f| f.write_all(&bytes)),
            _ => fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, bytes)),
        };
    }
}

/// A workspace with something in it, and the generator that filled it.
fn filled(seed: u64) -> (Bench, Rng) {
    let (bench, mut rng) = (Bench::new(""), Rng::with_seed(seed));
    mutate(&mut rng, &bench.site.cwd, 40);
    (bench, rng)
}

#[test]
fn undo_restores_every_byte_and_mode_and_can_be_undone() {
    for seed in seeds(12) {
        let (bench, mut rng) = filled(seed);
        let first = bench.picture();
        let windows = [(); 3].map(|()| bench.around(|| mutate(&mut rng, &bench.site.cwd, 20)));
        let last = bench.picture();
        let undo = bench.undo(&windows);
        assert_same(&bench.picture(), &first, seed);
        assert_eq!(bench.changes(Window { before: windows[0].before, after: undo.after }), "");
        assert_eq!(bench.plan(&windows).reverts, []);
        bench.undo(&[undo]);
        assert_same(&bench.picture(), &last, seed);
    }
}

#[test]
fn undo_keeps_what_others_did_or_refuses() {
    let (mut applied, mut refused) = (0, 0);
    for seed in seeds(30) {
        let (bench, mut rng) = filled(seed);
        let (mut windows, mut pictures) = (Vec::new(), vec![bench.picture()]);
        for _ in 0..2 {
            windows.push(bench.around(|| mutate(&mut rng, &bench.site.cwd, 6)));
            pictures.push(bench.picture());
            mutate(&mut rng, &bench.site.cwd, 3);
            pictures.push(bench.picture());
        }
        let [p0, p1, p2, p3, now] = pictures.as_slice() else { unreachable!() };
        if let Err(error) = bench.store.apply(bench.plan(&windows)) {
            assert!(matches!(error, Error::Conflicts(_)), "{seed}: {error}");
            assert_same(&bench.picture(), now, seed);
            refused += 1;
            continue;
        }
        applied += 1;
        let result = bench.picture();
        for path in pictures.iter().flat_map(Picture::keys) {
            let [s0, s1, s2, s3, s4, got] = [p0, p1, p2, p3, now, &result].map(|p| p.get(path));
            // A folder stays, or comes back, for the sake of what is in it.
            let shelters = result.keys().any(|other| other.parent() == Some(path));
            let expected = match (s1 != s2, s3 != s4) {
                (false, false) => s0,
                (_, true) if s4.is_some() => s4,
                (true, false) if s2.is_some() => s2,
                _ => continue,
            };
            let was_folder = |state: Option<&(u32, _)>| state.is_none_or(|s| s.0 >> 12 == 4);
            assert!(got == expected || shelters && was_folder(expected), "{seed}: {path:?}");
        }
    }
    assert!(applied > 0 && refused > 0, "{applied} applied, {refused} refused");
}

/// Applies the undo of `window`, and calls `fault` at step number `at`. None if it was killed.
fn undo_with_fault(
    bench: &Bench,
    window: Window,
    at: usize,
    fault: fn() -> io::Result<()>,
) -> Option<Result<(), Error>> {
    let (plan, steps) = (bench.plan(&[window]), Cell::new(0));
    let checkpoint = || if steps.replace(steps.get() + 1) == at { fault() } else { Ok(()) };
    catch_unwind(AssertUnwindSafe(|| bench.store.apply_with(plan, &checkpoint)))
        .ok()
        .map(|done| done.map(drop))
}

#[test]
fn a_full_disk_at_any_step_changes_nothing() {
    for seed in seeds(2) {
        let (bench, mut rng) = filled(seed);
        let first = bench.picture();
        let window = bench.around(|| mutate(&mut rng, &bench.site.cwd, 25));
        let last = bench.picture();
        let full = || Err(io::ErrorKind::StorageFull.into());
        for at in 0.. {
            let Some(Err(error)) = undo_with_fault(&bench, window, at, full) else { break };
            assert!(error.to_string().contains("no storage space"), "{seed} {at}: {error}");
            assert_same(&bench.picture(), &last, (seed, at));
        }
        assert_same(&bench.picture(), &first, seed);
    }
}

#[test]
fn an_undo_killed_at_any_step_can_be_finished() {
    let setup = "mkdir -p d/e ro; echo 1 >d/e/f; echo 2 >g; echo 3 >h; echo 4 >ro/i; chmod 555 ro";
    let bench = Bench::new(setup);
    let first = bench.picture();
    for at in 0.. {
        let window = bench.act("chmod u+w ro; rm -r d g ro; echo >d; mkdir g; echo >g/j; echo >>h");
        if undo_with_fault(&bench, window, at, || resume_unwind(Box::new(()))).is_some() {
            assert!(at > 10);
            break;
        }
        bench.undo(&[window]);
        assert_same(&bench.picture(), &first, at);
    }
}
