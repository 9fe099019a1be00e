//! Finds the MPI library that belongs to the launcher which started this rank.

use std::path::{Path, PathBuf};
use std::{env, fs};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

use crate::MpiLoadError;

const OPEN_MPI: &[&str] = &["libmpi.so.40"];
const MPICH: &[&str] = &["libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12"];
const STANDARD: &[&str] = &["libmpi_abi.so.1", "libmpi_abi.so.0"];

/// The programs that start ranks, and the libraries that they come with.
const DAEMONS: [(&str, &[&str]); 6] = [
    ("orterun", OPEN_MPI),
    ("orted", OPEN_MPI),
    ("prte", OPEN_MPI),
    ("prted", OPEN_MPI),
    ("hydra_pmi_proxy", MPICH),
    ("mpiexec.hydra", MPICH),
];

/// Opens the named library, or else the launcher's, or else the first that the loader knows.
pub(crate) fn open(named: Option<&Path>) -> Result<Library, MpiLoadError> {
    let candidates = named.map_or_else(candidates, |path| vec![path.to_owned()]);
    let mut causes = Vec::new();
    for path in candidates {
        // SAFETY: an MPI library's initialisers are meant to run in any process. Its plug-ins look for its
        // symbols in the global scope.
        match unsafe { Library::open(Some(&path), RTLD_NOW | RTLD_GLOBAL) } {
            Ok(library) => return Ok(library),
            Err(cause) => causes.push(cause.to_string()),
        }
    }
    Err(MpiLoadError::NoLibrary(causes.join("; ")))
}

fn candidates() -> Vec<PathBuf> {
    let Some((prefix, names)) = ancestors().find_map(installation) else {
        let is_open_mpi = env::var_os("OMPI_COMM_WORLD_SIZE").is_some();
        let families = if is_open_mpi { [OPEN_MPI, MPICH, STANDARD] } else { [MPICH, OPEN_MPI, STANDARD] };
        return families.concat().iter().map(PathBuf::from).collect();
    };
    let multiarch = format!("lib/{}-linux-gnu", env::consts::ARCH);
    let folders = ["lib", "lib64", "lib/release", &multiarch].map(|folder| prefix.join(folder));
    let installed = folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
    installed.filter(|path| path.exists()).chain(names.iter().map(PathBuf::from)).collect()
}

/// The executables of this process's parent, its parent and so on.
fn ancestors() -> impl Iterator<Item = PathBuf> {
    let parent = |pid: &u32| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
    };
    std::iter::successors(Some(std::os::unix::process::parent_id()), parent)
        .filter_map(|pid| fs::read_link(format!("/proc/{pid}/exe")).ok())
}

fn installation(executable: PathBuf) -> Option<(PathBuf, &'static [&'static str])> {
    let (_, names) = DAEMONS.iter().find(|(daemon, _)| executable.ends_with(daemon))?;
    Some((executable.ancestors().nth(2)?.to_owned(), names))
}
