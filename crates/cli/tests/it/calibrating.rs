//! `rankscope calibrate`, on real MPIs. How well it predicts is for the benchmark to say.

use std::fs;

use rankscope_calibrate::{FittedModel, Measurements, SizeTimings, platform_file};
use rankscope_testkit::{FinishedJob, Job, Mpi, Smpirun, rankscope};

fn calibrate(job: Job, options: &[&str]) -> FinishedJob {
    let mut launcher = job.command_line();
    launcher.pop();
    let mut words = vec![rankscope().get_program().to_owned()];
    words.extend(["calibrate", "--seconds", "0", "--hosts", "2"].iter().chain(options).map(Into::into));
    job.start_command([words, vec!["--".into()], launcher].concat()).finish()
}

fn launcher(mpi: Mpi, ranks: usize) -> Job {
    Job::of(mpi, ranks, "unused").alone()
}

#[test]
fn each_launcher_leads_to_its_own_library() {
    for (mpi, name, selector) in
        [(Mpi::OpenMpi5, "Open MPI v5", "ompi"), (Mpi::Mpich4, "MPICH Version: 4", "mpich")]
    {
        let run = calibrate(launcher(mpi, 2), &["-o", "p.xml"]);
        let said = &run.output.stdout;
        assert!(
            run.output.status.success() && said.starts_with(name) && said.contains("Fit's error"),
            "{}",
            run.output
        );
        let file = fs::read_to_string(run.folder().join("p.xml")).unwrap();
        assert!(file.contains(&format!("coll-selector\" value=\"{selector}\"")), "{file}");
        let simgrid = Smpirun::new(&file, ["host0", "host1"]);
        fs::write(simgrid.folder().join("all"), "0 init\n1 init\n0 send 1 0 1e7\n1 recv 0 0 1e7\n").unwrap();
        fs::write(simgrid.folder().join("list"), "all\n").unwrap();
        assert!(simgrid.replay("list".as_ref(), &[]) > 0.0);
    }
}

#[test]
fn the_eager_limit_is_the_one_that_was_set() {
    let job = launcher(Mpi::OpenMpi4, 2).env("OMPI_MCA_btl_vader_eager_limit", "10000");
    let run = calibrate(job, &["-o", "p.xml"]);
    // The limit includes Open MPI's headers.
    assert!(run.output.stdout.contains("Eager limit  9,944 B"), "{}", run.output);
}

#[test]
fn what_cannot_be_measured_is_explained() {
    for (ranks, options, text) in [
        (1, &["-o", "p.xml"][..], "takes 2 ranks"),
        (2, &["-o", "p.xml", "--library", "libm.so.6"], "it is no MPI library"),
        (2, &["-o", "absent/p.xml"], "cannot write absent/p.xml"),
        (2, &["-o", "."], "is a folder"),
    ] {
        let run = calibrate(launcher(Mpi::Mpich4, ranks), options);
        assert!(run.output.status.code() == Some(2) && run.output.stderr.contains(text), "{}", run.output);
        assert!(!run.folder().join("p.xml").exists());
    }
}

/// The error that `calibrate` prints is only true if the file behaves as its model says.
#[test]
fn simgrid_gives_the_file_the_times_of_the_fit() {
    let timings = [1, 64, 4096, 4097, 1 << 20].map(|bytes| {
        let (one_way, overhead) = (1e-3 + bytes as f64 * 1e-7, if bytes <= 4096 { 3e-4 } else { 0.0 });
        let (exchange, burst) = (1.4 * one_way, 4.5 * one_way);
        SizeTimings {
            bytes,
            one_way,
            exchange,
            burst,
            to_self: 1e-6,
            send: overhead,
            isend: overhead,
            receive: overhead,
        }
    });
    let hosts = ["a--b".into(), "c".into()];
    let measurements = Measurements {
        mpi: "MPI".into(),
        hosts,
        rendezvous_from: 4097,
        poll: 1e-7,
        noise: 0.0,
        timings: timings.into(),
    };
    let model = FittedModel::fit(&measurements);
    let simgrid = Smpirun::new(&platform_file(&measurements, &model, 2), ["host0", "host1"]);
    fs::write(simgrid.folder().join("list"), "all\n").unwrap();
    for bytes in [1, 1000, 4096, 4097, 3_000_000] {
        let both = |actions: &[&str]| {
            let lines = |rank: u32| {
                let line = move |action| format!("{rank} {action} {} 0 {bytes}\n", 1 - rank);
                actions.iter().map(line).collect::<String>() + &format!("{rank} waitall\n")
            };
            lines(0) + &lines(1)
        };
        let one_way = format!("0 send 1 0 {bytes}\n1 recv 0 0 {bytes}\n");
        let traces = [one_way, both(&["irecv", "send"]), both(&[["irecv"; 4], ["isend"; 4]].concat())];
        for (trace, expected) in traces.iter().zip(model.patterns(bytes)) {
            fs::write(simgrid.folder().join("all"), format!("0 init\n1 init\n{trace}")).unwrap();
            let seconds = simgrid.replay("list".as_ref(), &[]);
            assert!((seconds / expected - 1.0).abs() < 0.005, "{seconds} against {expected} for\n{trace}");
        }
    }
}
