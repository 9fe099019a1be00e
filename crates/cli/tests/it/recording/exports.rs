//! The recorder stands in for every function that each MPI exports, in C and in Fortran.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use rankscope_testkit::{Mpi, output, rankscope, test_on};

test_on!(All: every_c_function_is_wrapped);
test_on!(Fortran: every_fortran_function_is_wrapped);

/// Parts of the names of what passes through untouched: clocks, address arithmetic, conversions of handles and
/// statuses, predefined callbacks, and Fortran's own helpers and the insides of its modules.
const LEFT_ALONE: [&str; 16] = [
    "_wtime",
    "_wtick",
    "_aint_add",
    "_aint_diff",
    "_c2f",
    "_f2c",
    "_f082c",
    "_f082f",
    "_f2f08",
    "_toint",
    "_fromint",
    "_fn",
    "_sizeof",
    "_f_sync_reg",
    "_mp_",
    "._",
];

fn functions(library: &Path) -> BTreeSet<String> {
    let symbols =
        output(Command::new("nm").args(["--dynamic", "--defined-only"]).arg(library)).expect_success();
    let function = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "T" | "W" | "i", name] => name.split('@').next().map(str::to_owned),
        _ => None,
    };
    symbols.stdout.lines().filter_map(function).collect()
}

fn recorder() -> PathBuf {
    let folder = tempfile::tempdir().unwrap();
    let mut command = rankscope();
    command.args(["run", "--", "printenv", "LD_PRELOAD"]).env_remove("LD_PRELOAD").current_dir(&folder);
    output(&mut command).expect_success().stdout.trim().into()
}

fn assert_wrapped(exported: impl Iterator<Item = String>) {
    let is_mpi = |name: &str| name.starts_with("mpi_") || name.starts_with("mpix_");
    let wanted = |name: &str| is_mpi(name) && !LEFT_ALONE.iter().any(|part| name.contains(part));
    let exported: BTreeSet<_> = exported.filter(|name| wanted(&name.to_lowercase())).collect();
    assert!(exported.len() > 350, "only {} functions were found", exported.len());
    let missing: Vec<_> = exported.difference(&functions(&recorder())).cloned().collect();
    assert!(missing.is_empty(), "{} are not wrapped: {missing:?}", missing.len());
}

fn every_c_function_is_wrapped(mpi: Mpi) {
    assert_wrapped(functions(&mpi.library()).into_iter());
}

fn every_fortran_function_is_wrapped(mpi: Mpi) {
    let libraries: &[_] = match mpi {
        Mpi::OpenMpi4 | Mpi::OpenMpi5 => {
            &["libmpi_mpifh.so.40", "libmpi_usempi_ignore_tkr.so.40", "libmpi_usempif08.so.40"]
        }
        Mpi::Mpich4 => &["libmpichfort.so.12"],
        _ => &["libmpifort.so.12"],
    };
    let exported = libraries.iter().flat_map(|library| functions(&mpi.library_folder().join(library)));
    // The spelling of every compiler for Linux in its default mode.
    assert_wrapped(exported.filter(|name| name.ends_with('_') && !name.ends_with("__")));
}
