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

/// Names of folders that hold output if git tracks nothing in them. Snapshots still keep them.
pub const OUTPUT_FOLDERS: &[&str] = &[
    "build",
    "_build",
    "dist",
    "coverage",
    "htmlcov",
    ".cache",
    "tmp",
    ".tmp",
    "temp",
    "test-results",
    "playwright-report",
];

/// Names of folders that hold output only if git also ignores them.
pub const IGNORED_OUTPUT_FOLDERS: &[&str] = &[
    "target",
    "out",
    "bin",
    "obj",
    "vendor",
    "venv",
    ".venv",
    "cache",
    "logs",
    "_site",
    ".output",
    ".gradle",
    ".hypothesis",
];
