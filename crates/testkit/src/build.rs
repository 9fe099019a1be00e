//! Compiles a program once for each MPI, and keeps it under `target`.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::cores::Cores;
use crate::mpi::{Mpi, SourceLanguage};
use crate::paths::{profile, programs};
use crate::process::output;

/// How to compile C, C++ and Fortran sources into one executable or shared library.
pub struct Build {
    mpi: Option<Mpi>,
    sources: Vec<PathBuf>,
    flags: Vec<String>,
}

impl Build {
    /// With this MPI's compilers. Relative paths start at `tests/programs`.
    pub fn new(mpi: Mpi, sources: impl IntoIterator<Item = impl AsRef<Path>>) -> Build {
        Build { mpi: Some(mpi.builder()), ..Build::without_mpi(sources) }
    }

    /// With the system's compilers, and no MPI's headers or libraries.
    pub fn without_mpi(sources: impl IntoIterator<Item = impl AsRef<Path>>) -> Build {
        let sources = sources.into_iter().map(|source| programs().join(source)).collect();
        Build { mpi: None, sources, flags: Vec::new() }
    }

    /// Adds flags after the sources, so libraries can be among them.
    pub fn flags(mut self, flags: impl IntoIterator<Item = impl Into<String>>) -> Build {
        self.flags.extend(flags.into_iter().map(Into::into));
        self
    }

    /// Builds a shared library, unless it is cached.
    pub fn library(self) -> PathBuf {
        self.flags(["-shared", "-fPIC"]).cached(".so")
    }

    /// Builds an executable, unless it is cached. It is named after the first source.
    pub fn executable(self) -> PathBuf {
        self.cached("")
    }

    fn cached(&self, suffix: &str) -> PathBuf {
        let name = self.sources[0].file_stem().expect("a source's name").to_string_lossy();
        let mpi = self.mpi.map_or("none", Mpi::name);
        let folder = profile().join(format!("programs/{name}-{mpi}-{:016x}", self.fingerprint()));
        fs::create_dir_all(&folder).expect("the folder of built programs");

        let lock = File::create(folder.join("lock")).expect("a lock file");
        lock.lock().expect("the build's lock");
        let product = folder.join(format!("{name}{suffix}"));
        if !product.exists() {
            let _core = Cores::one();
            let unfinished = folder.join("unfinished");
            output(self.command().current_dir(&folder).arg("-o").arg(&unfinished)).expect_success();
            fs::rename(unfinished, &product).expect("the compiler's output");
        }
        product
    }

    /// The Fortran and C++ drivers compile C as well, so one command builds a mixed program.
    fn command(&self) -> Command {
        let uses = |extensions: &[&str]| self.sources.iter().any(|source| has_extension(source, extensions));
        let (language, plain) = if uses(&["f90", "F90"]) {
            (SourceLanguage::Fortran, "gfortran")
        } else if uses(&["cpp"]) {
            (SourceLanguage::Cxx, "g++")
        } else {
            (SourceLanguage::C, "gcc")
        };
        let mut command = self.mpi.map_or_else(|| Command::new(plain), |mpi| mpi.compiler(language));
        command.args(["-g", "-pthread"]).args(&self.sources).args(&self.flags);
        if language == SourceLanguage::Fortran {
            // `mpif.h` declares no interfaces, so buffers of different types look like a mistake.
            command.arg("-fallow-argument-mismatch");
        }
        command
    }

    /// Covers the command, the sources and the headers that they include from their own folder.
    fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        format!("{:?}", self.command()).hash(&mut hasher);
        let mut files = self.sources.clone();
        while let Some(file) = files.pop() {
            let text =
                fs::read_to_string(&file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
            text.hash(&mut hasher);
            let included =
                text.lines().filter_map(|line| line.strip_prefix("#include \"")?.split('"').next());
            files.extend(included.map(|name| file.with_file_name(name)).filter(|header| header.exists()));
        }
        hasher.finish()
    }
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|wanted| found == *wanted))
}
