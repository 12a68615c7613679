//! Real tools, from a home that has no caches yet, once in each layout.

use super::*;

fn works(install: &str, offline: &str) {
    for home_in_scratch in [true, false] {
        let mut bench = Bench::new();
        if !home_in_scratch {
            fs::create_dir(bench.at("tmp")).unwrap();
            bench.site.scratch = vec![bench.at("tmp"), "/dev/shm".into()];
            bench.env.insert("TMPDIR".into(), bench.name("tmp"));
        }
        // The tools stay where they are installed, and find their registries as we would.
        let rustup = std::env::home_dir().unwrap().join(".rustup");
        bench.env.insert("RUSTUP_HOME".into(), rustup.to_str().unwrap().into());
        let ours = |name: &str| name.starts_with("CARGO") || name == "HOME" || name == "TMPDIR";
        bench.env.extend(std::env::vars().filter(|(name, _)| !ours(name)));
        bench.put("home/.npmrc", "");
        bench.allowance.network = true;
        bench.passes(install);
        bench.allowance.network = false;
        bench.passes(offline);
    }
}

#[test]
#[ignore = "needs cargo and its registry"]
fn cargo_test() {
    works("cargo init --lib --name a && cargo add itoa && cargo test", "cargo clean && cargo test");
}

#[test]
#[ignore = "needs npm and its registry"]
fn npm_install() {
    let serve = "const s = require('http').createServer((_, r) => r.end()).listen(0, async () => {
        await fetch(`http://localhost:${s.address().port}`); s.close(); require(`is-number`) })";
    works(
        "npm init -y && npm install is-number",
        &format!("npm ci --offline && node <<'END'\n{serve}\nEND"),
    );
}

#[test]
#[ignore = "needs Python and its registry"]
fn pytest() {
    let test = "import fcntl, multiprocessing as m, os, pty, termios
def test_nothing_is_typed_into_a_terminal():
    child, _ = pty.fork()
    if child == 0:
        try: fcntl.ioctl(0, termios.TIOCSTI, b'a')
        except OSError: os._exit(0)
        os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
def test(tmp_path):
    (tmp_path / 'a').write_text('a')
    with m.Manager() as shared, m.Pool(2) as pool:
        assert shared.list(pool.map(abs, [-1]))[0] == 1";
    works(
        "python3 -m venv .venv && .venv/bin/pip install pytest",
        &format!("cat > test_a.py <<'END'\n{test}\nEND\n.venv/bin/pytest"),
    );
}
