//! Our matrices against an independent count: Open MPI's own monitoring, in the same run.

use std::collections::BTreeMap;
use std::fs;

use rankscope_testkit::{FinishedJob, Job, Mpi, test_on};

use super::recorded::Recorded;

test_on!([openmpi4, openmpi5]: matrices_equal_open_mpis);

/// Messages and bytes by origin and target, from the lines of one kind.
fn monitored(run: &FinishedJob, kind: &str) -> BTreeMap<(u64, u64), (u64, u64)> {
    let text: String = (0..3)
        .map(|rank| fs::read_to_string(run.folder().join(format!("seen.{rank}.prof"))).unwrap())
        .collect();
    let row = |line: &str| {
        let mut fields = line.strip_prefix(kind)?.strip_prefix('\t')?.split('\t');
        let [origin, target, bytes, messages] =
            [(); 4].map(|()| fields.next().unwrap().split(' ').next().unwrap().parse().unwrap());
        Some(((origin, target), (messages, bytes)))
    };
    text.lines().filter_map(row).collect()
}

fn matrices_equal_open_mpis(mpi: Mpi) {
    let job = Job::new(mpi, "monitored")
        .env("OMPI_MCA_pml_monitoring_enable", "2")
        .env("OMPI_MCA_pml_monitoring_enable_output", "3")
        .env("OMPI_MCA_pml_monitoring_filename", "seen");
    let Recorded { job: run, report, .. } = Recorded::job(&job);

    let sends = monitored(&run, "E")
        .into_iter()
        .map(|((from, to), (messages, bytes))| (from, to, messages, bytes, 0));
    assert_eq!(report.traffic("p2p"), Vec::from_iter(sends));

    // Every operation is on an S line, a get with 0 bytes. Those that read are on an R line too.
    let (written, read) = (monitored(&run, "S"), monitored(&run, "R"));
    assert_eq!((report.traffic("p2p").len(), written.len(), read.len()), (3, 6, 6));
    let rma =
        written.iter().map(|(pair, &(messages, bytes))| (pair.0, pair.1, messages, bytes, read[pair].1));
    assert_eq!(report.traffic("rma"), Vec::from_iter(rma));
}
