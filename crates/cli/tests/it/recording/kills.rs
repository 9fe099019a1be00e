//! A job that is killed at any moment keeps every call that had returned.

use std::time::Duration;
use std::{env, fs, thread};

use rankscope_format::Communicator;
use rankscope_testkit::{Build, Job, Mpi, Signal};

use super::recorded::Recorded;

/// `KILLS=200 scripts/test kills` tries more moments.
#[test]
fn at_random_moments() {
    let program = Build::new(Mpi::OpenMpi4, ["killed.c"]).executable();
    let job = Job::of(Mpi::OpenMpi4, 2, program).env("OMPI_MCA_odls_base_sigkill_timeout", "0");
    for seed in 0..env::var("KILLS").map_or(3, |kills| kills.parse().unwrap()) {
        let random = Communicator::derive_key(seed, &[seed]);
        let running = job.start();
        (0..2).for_each(|rank| drop(running.wait_for_line(&format!("rank {rank} pid "))));
        thread::sleep(Duration::from_micros(random % 50_000));
        running.signal_rank(seed as usize % 2, Signal::KILL);

        let recorded = Recorded::unchecked(running.finish());
        assert_eq!(recorded.run.damage, [], "seed {seed}");
        for rank in 0..2 {
            let counter = fs::read(recorded.job.folder().join(format!("returned-{rank}"))).unwrap();
            let returned = u64::from_ne_bytes(counter.try_into().unwrap());
            // One more may have returned without the program having counted it.
            let kept = [recorded.report.count(rank.into(), "MPI_Sendrecv"), recorded.sent(rank).len() as u64];
            assert!(
                kept.iter().all(|kept| (returned..=returned + 1).contains(kept)),
                "seed {seed}: {kept:?} of {returned}"
            );
        }
    }
}
