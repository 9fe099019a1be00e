//! `rankscope cc`, `c++` and `fc`: the system's MPI compilers, with `mpe.h` and its functions at hand.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, bail, ensure};

use crate::cache::Cache;
use crate::embedded::Library;
use crate::launch::program::{self, NotRunnable};

static HEADER: Library = Library { file_name: "mpe.h", contents: include_bytes!("../../mpe/mpe.h") };
static SOURCE: Library = Library { file_name: "mpe.c", contents: include_bytes!("../../mpe/mpe.c") };
/// The other names under which programs include MPE's declarations.
const OTHER_HEADERS: [(&str, &[u8]); 3] = [
    ("mpe_log.h", HEADER.contents),
    ("mpe_logf.h", include_bytes!("../../mpe/mpe_logf.h")),
    ("mpef.h", include_bytes!("../../mpe/mpe_logf.h")),
];

/// What makefiles written for MPE pass to get its libraries, which ours replaces.
const MPE_FLAGS: [&str; 7] =
    ["-lmpe", "-llmpe", "-lmpe_f2cmpi", "-lmpe_null", "-mpilog", "-mpe=mpilog", "-mpe=log"];
const WITHOUT_LINKING: [&str; 6] = ["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"];

pub struct Language {
    /// The variable that names the compiler, as configure scripts know it.
    variable: &'static str,
    compilers: &'static [&'static str],
}

pub const C: Language = Language { variable: "MPICC", compilers: &["mpicc"] };
pub const CXX: Language = Language { variable: "MPICXX", compilers: &["mpicxx", "mpic++"] };
pub const FORTRAN: Language = Language { variable: "MPIFC", compilers: &["mpifort", "mpif90"] };

#[derive(clap::Args)]
#[command(arg_required_else_help = true)]
pub struct Args {
    /// The compiler's arguments. MPICC, MPICXX and MPIFC name other compilers than those in PATH
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub fn execute(language: Language, Args { mut arguments }: Args) -> anyhow::Result<ExitCode> {
    ensure!(
        !arguments.iter().any(|argument| argument == "--simulated"),
        "--simulated is not supported yet: this version has no simulated MPI to build against"
    );
    arguments.retain(|argument| !MPE_FLAGS.iter().any(|flag| argument == flag));
    let compiler = language.compiler()?;
    let (cache, header) = Cache::unpack(&HEADER, &env::current_dir()?.join(HEADER.file_name))?;
    let mut includes = vec![header];
    for (name, contents) in OTHER_HEADERS {
        includes.push(cache.store(name, contents).with_context(|| format!("cannot unpack {name}"))?);
    }
    includes.dedup_by(|a, b| a.parent() == b.parent());
    let includes: Vec<_> = includes.iter().filter_map(|header| header.parent()).map(include_flag).collect();

    // Ours come first: before another mpe.h, and before any `-x` that would misread the object.
    let mut command = Command::new(&compiler);
    command.args(&includes);
    if links(&arguments) {
        command.arg(object(&cache, &includes)?).args(arguments).arg("-ldl");
    } else {
        command.args(arguments);
    }
    Err(NotRunnable::at_start(compiler.as_os_str(), command.exec()).into())
}

impl Language {
    fn compiler(&self) -> anyhow::Result<PathBuf> {
        let variable = self.variable;
        // A build may set `MPICC="rankscope cc"`, which must not lead back here.
        let is_other = |name: &OsString| !name.is_empty() && !name.to_string_lossy().contains("rankscope ");
        if let Some(name) = env::var_os(variable).filter(is_other) {
            return program::find(&name).with_context(|| format!("{variable} names no compiler"));
        }
        match self.compilers.iter().find_map(|name| program::find(name.as_ref()).ok()) {
            Some(compiler) => Ok(compiler),
            None => bail!(
                "there is no {} in PATH; load an MPI, or name its compiler in {variable}. \
                 Building without an MPI (--simulated) is not supported yet",
                self.compilers[0]
            ),
        }
    }
}

fn include_flag(folder: &Path) -> OsString {
    let mut flag = OsString::from("-I");
    flag.push(folder);
    flag
}

/// Questions such as `--version` name no file. `-show` asks for a whole command, which links.
fn links(arguments: &[OsString]) -> bool {
    let shows = |argument: &OsString| ["-show", "-showme", "--showme"].iter().any(|flag| argument == flag);
    arguments.iter().any(|argument| !argument.as_encoded_bytes().starts_with(b"-") || shows(argument))
        && !arguments.iter().any(|argument| WITHOUT_LINKING.iter().any(|flag| argument == flag))
}

/// Compiles MPE's functions, unless that has been done for this kind of machine.
fn object(cache: &Cache, includes: &[OsString]) -> anyhow::Result<PathBuf> {
    let source = cache.store(SOURCE.file_name, SOURCE.contents).context("cannot unpack mpe.c")?;
    let object = source.with_file_name(format!("mpe-{}.o", env::consts::ARCH));
    if !object.exists() {
        let folder = tempfile::tempdir_in(source.parent().expect("a cached file has a folder"))?;
        let (draft, mut compiler) = (folder.path().join("mpe.o"), Command::new("cc"));
        compiler.args(["-O2", "-fPIC", "-c"]).args(includes).arg(&source).arg("-o").arg(&draft);
        let status = compiler.status().context("cannot run cc, which is needed to build MPE's functions")?;
        ensure!(status.success(), "cc could not compile {}", source.display());
        std::fs::rename(draft, &object)?;
    }
    Ok(object)
}
