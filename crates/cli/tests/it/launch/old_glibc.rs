//! Hosts and containers whose glibc is older than the one that rankscope was built on.

use rankscope_testkit::{Mpi, Report, tools};

use super::script;

/// Intel MPI runs on glibc 2.17 too. It comes without headers, and has MPICH's ABI.
#[test]
fn rankscope_and_both_libraries_work_on_glibc_2_17() {
    let (root, mpi) = (tools().join("glibc217/x86_64-conda-linux-gnu/sysroot"), Mpi::Intel.prefix());
    let run = script(
        Mpi::Intel,
        &format!(
            r#"root={} mpi={} headers={}/include
               cc --sysroot $root -B $root/usr/lib64 -L $root/lib64 -g -I $headers $CLUSTER/../programs/ring.c -o ring \
                   $mpi/lib/libmpi.so.12 -Wl,--allow-shlib-undefined
               old="$root/lib64/ld-2.17.so --library-path $root/lib64:$mpi/lib"
               $RANKSCOPE run -o run -- $MPIRUN -n 2 $old ./ring >&2
               $RANKSCOPE simulate -o simulated -n 2 --latency 2us --bandwidth 25GBps -- $old ./ring >&2
               $old $RANKSCOPE report run --json"#,
            root.display(),
            mpi.display(),
            Mpi::Mpich5.prefix().display()
        ),
    );
    super::assert_ring_recorded(&run, 10);
    super::assert_laps(&Report::of(run.folder().join("simulated")), 10);
    assert_eq!(Report::parse(&run.output.stdout), run.report());
}
