//! `rankscope cc`, `c++` and `fc`: the system's MPI compilers or, for the simulator's MPI, its plain ones, with
//! `mpe.h` and `smpi/smpi.h` and their functions at hand.

mod fortran;
mod mpe;

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, bail};

use crate::cache::LibraryCache;
use crate::embedded::{MPI_HEADERS, SMPI_HEADERS};
use crate::launch::program::{self, NotRunnable};
use crate::mpi_shim::UnpackedShim;

pub const C_EXAMPLES: &str = "\
Examples:
  rankscope cc -O2 -g app.c -o app
  rankscope cc --simulated -O2 -g app.c -o app       for a simulation, with no MPI";

pub const CXX_EXAMPLES: &str = "\
Examples:
  rankscope c++ -O2 -g app.cpp -o app";

pub const FORTRAN_EXAMPLES: &str = "\
Examples:
  rankscope fc -O2 -g app.f90 -o app";

const SIMULATED: &str = "--simulated";
const WITHOUT_LINKING: [&str; 6] = ["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"];
/// With these, an MPI's compiler prints the command that it would run.
const SHOW: [&str; 3] = ["-show", "-showme", "--showme"];

/// A kind of compiler: the variable that names one, and its usual names.
#[derive(PartialEq)]
struct Compilers(&'static str, &'static [&'static str]);

#[derive(PartialEq)]
pub struct CompilerLanguage {
    with_mpi: Compilers,
    plain: Compilers,
}

pub const C: CompilerLanguage = CompilerLanguage {
    with_mpi: Compilers("MPICC", &["mpicc"]),
    plain: Compilers("RANKSCOPE_CC", &["cc", "gcc", "clang"]),
};
pub const CXX: CompilerLanguage = CompilerLanguage {
    with_mpi: Compilers("MPICXX", &["mpicxx", "mpic++"]),
    plain: Compilers("RANKSCOPE_CXX", &["c++", "g++", "clang++"]),
};
pub const FORTRAN: CompilerLanguage = CompilerLanguage {
    with_mpi: Compilers("MPIFC", &["mpifort", "mpif90"]),
    plain: Compilers("RANKSCOPE_FC", &["gfortran"]),
};

#[derive(clap::Args)]
#[command(arg_required_else_help = true)]
pub struct CompileArgs {
    /// The compiler's arguments. With --simulated among them, or with no MPI installed, the program is built
    /// for `rankscope simulate` alone. MPICC, MPICXX and MPIFC name other MPI compilers than those in PATH, and
    /// RANKSCOPE_CC, RANKSCOPE_CXX and RANKSCOPE_FC other plain ones
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub fn execute(
    language: CompilerLanguage,
    CompileArgs { mut arguments }: CompileArgs,
) -> anyhow::Result<ExitCode> {
    let wrapper = if has_any(&arguments, &[SIMULATED]) { None } else { language.with_mpi.find()? };
    let is_simulated = wrapper.is_none();
    let compiler = wrapper.map_or_else(|| language.plain.require(), Ok)?;
    let (links, shows) = (links(&arguments), is_simulated && has_any(&arguments, &SHOW));
    let is_static = has_any(&arguments, &["-static", "-static-pie"]);
    arguments.retain(|it| it != SIMULATED && !is_any(it, &mpe::FLAGS) && !(shows && is_any(it, &SHOW)));

    let here = env::current_dir()?.join("program");
    let (cache, mpe) = LibraryCache::unpack_together(&mpe::FILES, &here)?;
    let unpack = |files| cache.store_together(files).context("cannot unpack the headers");
    let mut includes = vec![mpe.clone(), unpack(&SMPI_HEADERS)?];
    let mut objects = if links { vec![mpe::object(&mpe)?] } else { Vec::new() };
    if is_simulated {
        let headers = unpack(&MPI_HEADERS)?;
        if language == FORTRAN {
            let modules = fortran::modules(&compiler, &headers)?;
            objects.extend(links.then(|| modules.join(fortran::OBJECT)));
            includes.push(modules);
        }
        includes.push(headers);
    }

    // Ours come first: before another mpe.h or mpi.h, and before any `-x` that would misread the objects.
    let mut command = Command::new(&compiler);
    command.args(includes.iter().map(|folder| include_flag(folder))).args(objects).args(arguments);
    if links && (is_simulated || !is_static) {
        let unpack = if is_simulated { UnpackedShim::unpack } else { UnpackedShim::unpack_beside_real_mpi };
        command.args(unpack(&here)?.link_flags(is_simulated));
    }
    if links {
        command.arg("-ldl");
    }
    if shows {
        let words: Vec<_> = [command.get_program()].into_iter().chain(command.get_args()).collect();
        writeln!(io::stdout(), "{}", words.join(OsStr::new(" ")).display())?;
        return Ok(ExitCode::SUCCESS);
    }
    Err(NotRunnable::at_start(compiler.as_os_str(), command.exec()).into())
}

impl Compilers {
    fn find(&self) -> anyhow::Result<Option<PathBuf>> {
        let Self(variable, names) = self;
        // A build may set `MPICC="rankscope cc"`, which must not lead back here.
        let is_other = |name: &OsString| !name.is_empty() && !name.to_string_lossy().contains("rankscope ");
        match env::var_os(variable).filter(is_other) {
            Some(name) => {
                program::find(&name).map(Some).with_context(|| format!("{variable} names no compiler"))
            }
            None => Ok(names.iter().find_map(|name| program::find(name.as_ref()).ok())),
        }
    }

    fn require(&self) -> anyhow::Result<PathBuf> {
        match self.find()? {
            Some(compiler) => Ok(compiler),
            None => bail!("there is no {} in PATH; install one, or name it in {}", self.1[0], self.0),
        }
    }
}

fn include_flag(folder: &Path) -> OsString {
    let mut flag = OsString::from("-I");
    flag.push(folder);
    flag
}

fn is_any(argument: &OsStr, flags: &[&str]) -> bool {
    flags.iter().any(|flag| argument == *flag)
}

fn has_any(arguments: &[OsString], flags: &[&str]) -> bool {
    arguments.iter().any(|argument| is_any(argument, flags))
}

/// Questions such as `--version` name no file. `-show` asks for a whole command, which links.
fn links(arguments: &[OsString]) -> bool {
    let names_file = arguments.iter().any(|argument| !argument.as_encoded_bytes().starts_with(b"-"));
    (names_file || has_any(arguments, &SHOW)) && !has_any(arguments, &WITHOUT_LINKING)
}
