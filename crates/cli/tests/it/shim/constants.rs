//! The table of constants against the newest header of each ABI.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::process::Command;

use rankscope_testkit::{Build, Mpi, output, root, test_on};

test_on!([abi, mpich5, openmpi5]: the_table_agrees_with_mpi_h);

fn the_table_agrees_with_mpi_h(mpi: Mpi) {
    let column = 1 + [Mpi::Abi, Mpi::Mpich5, Mpi::OpenMpi5].iter().position(|&it| it == mpi).unwrap();
    let table = fs::read_to_string(root().join("crates/core/mpi-spec/constants.txt")).unwrap();
    // MPI 3 removed the first two, and MPICH keeps the others in variables.
    let mut done = BTreeSet::from(["LB", "UB"]);
    done.extend(["UNWEIGHTED", "WEIGHTS_EMPTY"].into_iter().filter(|_| mpi == Mpi::Mpich5));

    let mut source = String::from("#include <mpi.h>\n#include <stdio.h>\nint main(void) {\n");
    for line in table.lines().filter(|line| !line.is_empty() && !line.starts_with(['#', '['])) {
        let words: Vec<_> = line.split_whitespace().collect();
        let (name, value) = (words[0], words[column].split('/').next().unwrap());
        if done.insert(name) && value != "-" {
            writeln!(source, "if ((int)(long)MPI_{name} != (int)(long){value}) puts(\"{name}\");").unwrap();
        }
    }
    assert!(done.len() > 250);
    let path = format!("{}/constants_{mpi}.c", env!("CARGO_TARGET_TMPDIR"));
    fs::write(&path, source + "}\n").unwrap();
    let differing = output(&mut Command::new(Build::new(mpi, [path]).executable())).expect_success().stdout;
    assert_eq!(differing, "");
}
