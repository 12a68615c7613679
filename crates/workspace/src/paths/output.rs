//! What tools write and can write again: caches, leftovers and build output.

/// Caches that build tools write to and can fill again, relative to a home.
pub const CACHES: &[&str] = &[
    ".cargo/registry",
    ".cargo/git",
    ".npm",
    ".bun/install/cache",
    ".yarn/berry/cache",
    ".cache/node/corepack",
    ".cache/deno",
    ".cache/composer",
    ".cache/zig",
    ".cache/golangci-lint",
    ".cache/pypoetry",
    ".cache/pip",
    ".cache/uv",
    ".cache/go-build",
    ".cache/yarn",
    ".cache/pnpm",
    ".cache/node-gyp",
    ".cache/ccache",
    ".cache/sccache",
    ".cache/ms-playwright",
    ".cache/puppeteer",
    ".cache/Cypress",
    ".cache/electron",
    ".cache/bazel",
    ".cache/fontconfig",
    ".local/share/pnpm/store",
    ".m2/repository",
    ".m2/wrapper",
    ".gradle/caches",
    ".gradle/daemon",
    ".gradle/native",
    ".gradle/wrapper",
    ".gradle/.tmp",
    ".nuget/packages",
    "go/pkg/mod",
    "go/pkg/sumdb",
    "Library/Caches/ccache",
    "Library/Caches/composer",
    "Library/Caches/deno",
    "Library/Caches/go-build",
    "Library/Caches/golangci-lint",
    "Library/Caches/Mozilla.sccache",
    "Library/Caches/node-gyp",
    "Library/Caches/pip",
    "Library/Caches/pnpm",
    "Library/Caches/pypoetry",
    "Library/Caches/Yarn",
    "Library/pnpm/store",
];

/// Where tools keep their own state beside a home's dot-folders, relative to that home.
pub const STATE: &[&str] = &[".*", "go/pkg", "go/bin", "snap", "Library/Caches", "Library/Logs"];

/// The same for the whole system.
pub const SYSTEM_STATE: &[&str] = &["/run", "/var/run", "/var/cache", "/var/lock"];

/// Names of folders that have only what a package manager has installed.
pub const INSTALLED: &[&str] = &["site-packages", "dist-packages", "gems"];

/// Names of the files that SQLite makes and removes beside a database.
pub const SIDE_FILES: &[&str] = &["*-journal", "*-wal", "*-shm"];

/// Names of logs.
pub const LOGS: &[&str] = &["*.log", "*.log.*", "log", "nohup.out", "*.err"];

/// Names of files that tools empty in their ordinary work.
pub const EMPTIED: &[&str] =
    &["*.log", "LOG", "*.lock", "LOCK", "lock", "*-journal", "*-wal", "*-shm"];

/// Names of files that tools leave behind or compile. A log is not among them: nothing can write
/// it again, so it is expendable only where git ignores it.
pub const LEFTOVERS: &[&str] = &[
    "*.tmp",
    "*.temp",
    ".*.swp",
    ".*.swo",
    ".#*",
    "#*#",
    ".DS_Store",
    "Thumbs.db",
    "*.pid",
    "nohup.out",
    "npm-debug.log*",
    "yarn-error.log",
    "*.pyc",
    "*.pyo",
    "*.o",
    "*.class",
    "*.rlib",
    "*.rmeta",
    "*.gcda",
    "*.gcno",
    "*.profraw",
    "*.tsbuildinfo",
    "a.out",
    ".coverage",
    ".coverage.*",
    ".eslintcache",
];

/// Names of files that are a program's output if git ignores them.
pub const IGNORED_OUTPUT: &[&str] = &[
    "*.log",
    "*.so",
    "*.a",
    "*.dylib",
    "*.dll",
    "*.exe",
    "*.aux",
    "*.toc",
    "coverage.xml",
    "coverage.out",
    "lcov.info",
];

/// Names of files in a git folder that hold nobody's work.
pub const GIT_LEFTOVERS: &[&str] =
    &["*.lock", "*.sample", "*_EDITMSG", "FETCH_HEAD", "ORIG_HEAD", "gc.log", "gc.pid", "tmp_*"];

/// Names of the copies that editors and merge tools make of a file.
pub const BACKUPS: &[&str] = &["*~", "*.orig", "*.rej"];
