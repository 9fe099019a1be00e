//! Finding the user's program, and telling whether a library can be preloaded into it.

use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use nix::unistd::{AccessFlags, access};
use object::elf::{FileHeader64, PT_INTERP};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, ReadCache};

/// What `execvp` searches when there is no `PATH`.
const DEFAULT_PATH: &str = "/bin:/usr/bin";

#[derive(Debug, thiserror::Error)]
pub enum NotRunnable {
    #[error("cannot run {0}: no such program in PATH")]
    NotInPath(PathBuf),
    #[error("cannot run {0}: no such program in PATH; for the one in this folder, write ./{0}")]
    OnlyHere(PathBuf),
    #[error("cannot run {0}: no such file")]
    Missing(PathBuf),
    #[error("cannot run {0}: it is not an executable file")]
    NotExecutable(PathBuf),
    #[error("cannot run {0}: the interpreter or loader that it names does not exist")]
    NoInterpreter(PathBuf),
    #[error("cannot run {0}: {1}")]
    Refused(PathBuf, io::Error),
}

impl NotRunnable {
    /// Explains why a program that was found did not start.
    pub fn at_start(program: &OsStr, error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::NoInterpreter(program.into()),
            _ => Self::Refused(program.into(), error),
        }
    }

    /// The status that a shell gives.
    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(if matches!(self, Self::NotExecutable(_) | Self::Refused(..)) { 126 } else { 127 })
    }
}

pub fn find(name: &OsStr) -> Result<PathBuf, NotRunnable> {
    find_in(name, env::split_paths(&env::var_os("PATH").unwrap_or(DEFAULT_PATH.into())))
}

fn find_in(name: &OsStr, dirs: impl Iterator<Item = PathBuf>) -> Result<PathBuf, NotRunnable> {
    let path = PathBuf::from(name);
    if name.as_encoded_bytes().contains(&b'/') {
        return match (is_executable(&path), path.exists()) {
            (true, _) => Ok(path),
            (false, true) => Err(NotRunnable::NotExecutable(path)),
            (false, false) => Err(NotRunnable::Missing(path)),
        };
    }
    match dirs.map(|dir| dir.join(name)).find(|candidate| is_executable(candidate)) {
        Some(found) => Ok(found),
        None if is_executable(&path) => Err(NotRunnable::OnlyHere(path)),
        None => Err(NotRunnable::NotInPath(path)),
    }
}

/// The first of `words` that names a statically linked program.
pub fn first_static(words: &[impl AsRef<OsStr>]) -> Option<PathBuf> {
    // Launchers also look in the working folder.
    let find = |word: &OsStr| find(word).or_else(|_| find_in(word, [".".into()].into_iter())).ok();
    let mut programs = words.iter().filter_map(|word| find(word.as_ref()));
    programs.find(|program| has_interpreter(program) == Some(false))
}

pub fn static_advice(program: &Path) -> String {
    format!(
        "{} is statically linked, so no library can be preloaded into it; link it dynamically",
        program.display()
    )
}

/// `None` for anything but a 64-bit ELF program.
fn has_interpreter(path: &Path) -> Option<bool> {
    let file = ReadCache::new(File::open(path).ok()?);
    let header = FileHeader64::<Endianness>::parse(&file).ok()?;
    let endian = header.endian().ok()?;
    let segments = header.program_headers(endian, &file).ok()?;
    // The loader has an entry and no interpreter, but a program that is started through it does load libraries.
    let is_library = header.e_entry(endian) == 0 || path.file_name()?.to_string_lossy().starts_with("ld-");
    (!is_library).then(|| segments.iter().any(|segment| segment.p_type(endian) == PT_INTERP))
}

fn is_executable(path: &Path) -> bool {
    path.is_file() && access(path, AccessFlags::X_OK).is_ok()
}
