//! The simulator's modules `mpi` and `mpi_f08`. Only the compiler that wrote a module can read it, so each
//! compiler builds them once.

use std::fs::{self, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};

/// What a program that uses the modules links with.
pub const OBJECT: &str = "mpi.o";

/// The folder of this compiler's modules and their [`OBJECT`]. Their source is among the `headers`.
pub fn modules(compiler: &Path, headers: &Path) -> anyhow::Result<PathBuf> {
    let cannot_run = || format!("cannot run {}", compiler.display());
    let mut hasher = DefaultHasher::new();
    (compiler, Command::new(compiler).arg("--version").output().with_context(cannot_run)?.stdout)
        .hash(&mut hasher);
    let folder = headers.join(format!("modules-{:016x}", hasher.finish()));
    if folder.exists() {
        return Ok(folder);
    }

    let (source, draft) = (headers.join("mpi.f90"), tempfile::tempdir_in(headers)?);
    let mut command = Command::new(std::path::absolute(compiler)?);
    command.current_dir(&draft).args(["-fPIC", "-c", "-o", OBJECT]).arg(&source);
    let status = command.status().with_context(cannot_run)?;
    ensure!(status.success(), "{} could not compile {}", compiler.display(), source.display());
    fs::set_permissions(&draft, Permissions::from_mode(0o755))?;
    // In a parallel build, another may have come first.
    match fs::rename(&draft, &folder) {
        Err(error) if !folder.exists() => Err(error).context("cannot keep the compiled modules"),
        _ => Ok(folder),
    }
}
