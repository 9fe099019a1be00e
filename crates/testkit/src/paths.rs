//! Where things are.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The checkout's root.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is in crates/")
}

/// The folder of the test programs' sources.
pub fn programs() -> PathBuf {
    root().join("tests/programs")
}

/// The folder that `scripts/setup` fills.
pub fn tools() -> PathBuf {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let folder = variable("RANKSCOPE_TOOLS").unwrap_or_else(|| {
        let cache = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
        cache.expect("neither RANKSCOPE_TOOLS nor HOME is set").join("rankscope-dev")
    });
    assert!(folder.is_dir(), "{} is missing: run scripts/setup", folder.display());
    folder
}

/// The Python that has mpi4py's wheel.
pub fn python() -> PathBuf {
    tools().join("venv/bin/python")
}

/// A command that starts the `rankscope` under test.
pub fn rankscope() -> Command {
    let mut command = Command::new(rankscope_binary());
    command.envs([private_cache()]);
    command
}

/// Keeps the libraries that each new build unpacks out of the user's own cache.
pub(crate) fn private_cache() -> (&'static str, PathBuf) {
    ("RANKSCOPE_CACHE", profile().join("rankscope-cache"))
}

pub(crate) fn rankscope_binary() -> PathBuf {
    env::var_os("CARGO_BIN_EXE_rankscope").map_or_else(|| profile().join("rankscope"), PathBuf::from)
}

/// Cargo's output folder, such as `target/debug`.
pub(crate) fn profile() -> PathBuf {
    let test = env::current_exe().expect("the test's own path");
    test.ancestors().nth(2).expect("tests are in deps/").to_owned()
}
