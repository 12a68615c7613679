//! The names of build, dependency and output folders, and what is known of each.

use Property::*;

/// Something that is known of a folder by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Property {
    /// A tool made it and can make it again, since nobody else uses the name.
    Rebuildable,
    /// The same, if it has one of these files.
    RebuildableWith(&'static [&'static str]),
    /// The same, if it has this file, and nothing else but entries of these names.
    RebuildableWithOnly(&'static str, &'static [&'static str]),
    /// The same, if one of these manifests lies beside it and git ignores it.
    RebuildableBeside(&'static [&'static str]),
    /// It has only output, if git tracks nothing in it. Snapshots still keep it.
    Output,
    /// The same, if git also ignores it.
    OutputIfIgnored,
    /// People keep drafts in it too, so what goes from it is a loss unless git ignores it.
    Drafts,
    /// It may be deleted even on another machine, where nothing can be looked at.
    Disposable,
    /// It has only downloaded packages, so an approval is not bound to its contents.
    Packages,
    /// It has no secrets of the project's own, so a search for them leaves it out.
    NoSecrets,
    /// It may have very many files, so a search for secrets goes through it last.
    Large,
}

/// What tools put at the top of a Python environment.
const IN_VENV: &[&str] = &[
    "bin",
    "lib",
    "lib64",
    "include",
    "share",
    "etc",
    "man",
    "Lib",
    "Include",
    "Scripts",
    ".gitignore",
    ".lock",
    ".DS_Store",
    "CACHEDIR.TAG",
    "LICENSE*",
    "pip-selfcheck.json",
    "*.dist-info",
];

/// A name can stand in several rows. A `*` stands for any run of characters.
pub const FOLDERS: &[(&[&str], Property)] = &[
    (&["node_modules", "bower_components", ".next", ".nuxt", ".svelte-kit"], Rebuildable),
    (&[".turbo", ".parcel-cache", ".angular", ".docusaurus", ".sass-cache"], Rebuildable),
    (&["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"], Rebuildable),
    (&[".tox", ".nox", ".eggs", "*.egg-info", "CMakeFiles", ".nyc_output"], Rebuildable),
    (&[".dart_tool", ".zig-cache", ".stack-work", "dist-newstyle", "elm-stuff"], Rebuildable),
    (&["target", "target-*", ".cache"], RebuildableWith(&["CACHEDIR.TAG", ".rustc_info.json"])),
    (
        &["*venv*", "env", ".env", "*-env", "*_env", "virtualenv"],
        RebuildableWithOnly("pyvenv.cfg", IN_VENV),
    ),
    (
        &["build", "build-*", "builddir", "_build", "cmake-build-*", "out"],
        RebuildableWith(&["CMakeCache.txt", "meson-private"]),
    ),
    (&["vendor"], RebuildableWith(&["modules.txt", "composer/installed.json"])),
    (&["obj"], RebuildableWith(&["project.assets.json"])),
    (&["Pods"], RebuildableWith(&["Manifest.lock"])),
    (&["target"], RebuildableBeside(&["Cargo.toml", "pom.xml", "build.sbt"])),
    (&["build", "dist"], RebuildableBeside(&["package.json", "pyproject.toml", "setup.py"])),
    (
        &["build", ".gradle"],
        RebuildableBeside(&["build.gradle", "build.gradle.kts", "settings.gradle.kts"]),
    ),
    (&["_build", "deps"], RebuildableBeside(&["mix.exs", "dune-project", "rebar.config"])),
    (&[".build"], RebuildableBeside(&["Package.swift"])),
    (&["zig-out"], RebuildableBeside(&["build.zig"])),
    (&["build", "_build", "dist", ".cache", "tmp", ".tmp", "temp"], Output),
    (&["tmp", ".tmp", "temp"], Drafts),
    (&["coverage", "htmlcov", "test-results", "playwright-report"], Output),
    (&["target", "out", "bin", "obj", "_site", ".output", ".gradle"], OutputIfIgnored),
    (&["vendor", "venv", ".venv", "cache", "logs", ".hypothesis"], OutputIfIgnored),
    (&["node_modules", "__pycache__"], Disposable),
    (&["node_modules"], Packages),
    (&["node_modules", "__pycache__", "venv", ".venv"], NoSecrets),
    (&["target", "build", "dist", "out", "vendor", ".next"], Large),
];

impl Property {
    /// The rows of names that have it.
    pub fn rows(self) -> impl Iterator<Item = &'static [&'static str]> {
        FOLDERS.iter().filter(move |(_, property)| *property == self).map(|(names, _)| *names)
    }

    /// Whether one of its rows has exactly this name.
    pub fn is_of(self, name: &str) -> bool {
        self.rows().any(|names| names.contains(&name))
    }
}
