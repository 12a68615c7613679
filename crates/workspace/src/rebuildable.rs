//! Build and dependency folders, which a tool can make again.

use std::path::Path;

use super::is_named;
use crate::look::repo;

/// What shows that a tool made a folder, and can make it again.
enum Evidence {
    /// Nobody else uses the name.
    Name,
    /// It holds one of these files.
    Holds(&'static [&'static str]),
    /// One of these manifests lies beside it, and git ignores it.
    IgnoredBeside(&'static [&'static str]),
}

/// Build and dependency folders, by name.
const REBUILDABLE: &[(&[&str], Evidence)] = &[
    (&["node_modules", "bower_components", ".next", ".nuxt", ".svelte-kit"], Evidence::Name),
    (&[".turbo", ".parcel-cache", ".angular", ".docusaurus", ".sass-cache"], Evidence::Name),
    (&["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"], Evidence::Name),
    (&[".tox", ".nox", ".eggs", "*.egg-info", "CMakeFiles", ".nyc_output"], Evidence::Name),
    (&[".dart_tool", ".zig-cache", ".stack-work", "dist-newstyle", "elm-stuff"], Evidence::Name),
    (&["target", "target-*", ".cache"], Evidence::Holds(&["CACHEDIR.TAG", ".rustc_info.json"])),
    (&["*venv*", "env", ".env", "*-env", "*_env", "virtualenv"], Evidence::Holds(&["pyvenv.cfg"])),
    (
        &["build", "build-*", "builddir", "_build", "cmake-build-*", "out"],
        Evidence::Holds(&["CMakeCache.txt", "meson-private"]),
    ),
    (&["vendor"], Evidence::Holds(&["modules.txt", "composer/installed.json"])),
    (&["target"], Evidence::IgnoredBeside(&["Cargo.toml", "pom.xml", "build.sbt"])),
    (&["build", "dist"], Evidence::IgnoredBeside(&["package.json", "pyproject.toml", "setup.py"])),
    (
        &["build", ".gradle"],
        Evidence::IgnoredBeside(&["build.gradle", "build.gradle.kts", "settings.gradle.kts"]),
    ),
    (&["_build", "deps"], Evidence::IgnoredBeside(&["mix.exs", "dune-project", "rebar.config"])),
    (&["obj"], Evidence::Holds(&["project.assets.json"])),
    (&["Pods"], Evidence::Holds(&["Manifest.lock"])),
    (&[".build"], Evidence::IgnoredBeside(&["Package.swift"])),
    (&["zig-out"], Evidence::IgnoredBeside(&["build.zig"])),
];

/// Whether a tool made `folder` and can make it again. Snapshots leave out these folders, and
/// deleting one loses nothing. A folder whose name is in no row costs no system call.
pub fn is_rebuildable(folder: &Path) -> bool {
    let any_in = |place: &Path, files: &[&str]| files.iter().any(|file| place.join(file).exists());
    let mut rows = REBUILDABLE.iter().filter(|(names, _)| is_named(names, folder));
    let made = rows.any(|(_, evidence)| match evidence {
        Evidence::Name => true,
        Evidence::Holds(files) => any_in(folder, files),
        Evidence::IgnoredBeside(files) => {
            folder.parent().is_some_and(|up| any_in(up, files)) && repo::is_ignored(folder)
        }
    });
    made && !folder.iter().any(|part| part == ".git") && !repo::may_track(folder)
}
