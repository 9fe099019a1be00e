//! A recorded run, copied with one rank on a host whose clock is off.

use std::path::Path;

use rankscope_format::{CommId, Communicator, Event, Nanos, Op, Run, RunWriter};
use rankscope_testkit::{Mpi, Report, output, test_on};

use super::planted::{COLLECTIVES, Case, OTHERS, assert_recovered, record};

const OFFSET: i64 = 50_000_000;
const DRIFT: f64 = 100e-6;

/// Rank 1 reads a clock that is [`OFFSET`] and [`DRIFT`] ahead, or behind if `sign` is -1.
fn skewed_copy(run: &Run, sign: i64, folder: &Path) {
    let mut writer = RunWriter::create(folder, run.made_by, run.world_size).unwrap();
    run.modules.iter().for_each(|module| _ = writer.module(module.clone()));
    run.sites.iter().for_each(|site| _ = writer.site(&site.function, &site.frames));
    run.symbols.iter().for_each(|(&frame, locations)| writer.symbol(frame, locations.clone()));
    let mut copy = |comm: &Communicator| {
        let group = writer.group(run.groups[comm.group.index()].clone());
        writer.comm(Communicator { key: !comm.key, group, ..*comm })
    };
    let comms: Vec<CommId> = run.comms.iter().map(&mut copy).collect();
    for rank in &run.ranks {
        let sign = if rank.rank.0 == 1 { sign } else { 0 };
        writer.place(rank.rank, &format!("host{sign}"), sign as u64);
        let skew =
            |moment: Nanos| moment + Nanos(OFFSET + sign * (OFFSET + (moment.0 as f64 * DRIFT) as i64));
        let mut timeline = run.timeline(rank);
        while let Some(event) = timeline.next_event().unwrap() {
            let mut event = Event { enter: skew(event.enter), exit: skew(event.exit), ..event.clone() };
            for op in &mut event.ops {
                if let Op::Send { comm, .. }
                | Op::Recv { comm, .. }
                | Op::PostRecv { comm, .. }
                | Op::Probe { comm, .. }
                | Op::Collective { comm, .. }
                | Op::Rma { window: comm, .. }
                | Op::Sync { window: comm, .. } = op
                {
                    *comm = comms[comm.index()];
                }
            }
            writer.push(rank.rank, &event).unwrap();
        }
    }
    writer.finish().unwrap();
}

fn check(mpi: Mpi, argument: &str, cases: &[Case], messages: usize) {
    let run = record(mpi, argument);
    for sign in [1, -1] {
        let copy = run.folder().join(format!("skewed{sign}"));
        skewed_copy(&Run::open(run.path()).unwrap(), sign, &copy);
        let report = Report::of(&copy);
        assert_recovered(&run, &report, cases);
        let compared = output(run.command("diff").arg(&copy).arg("--json")).expect_success().stdout;
        assert_eq!(Report::parse(&compared)["runs"][1]["duration_s"], report["duration_s"]);

        let (_, trace, found) = super::analyse(&copy);
        assert_eq!(found.len(), messages);
        assert!(found.iter().all(|message| message.send.enter <= message.received), "{found:?}");
        let correction = trace.clocks.corrections[1];
        let moment = Nanos(trace.coverage.run_end.0 / 2);
        let reading = moment + Nanos(sign * (OFFSET + ((moment.0 - OFFSET) as f64 * DRIFT) as i64));
        let error = (correction.apply(reading) - moment).0.abs();
        println!("{mpi}, {argument}: off by {error} ns, {correction:?}");
        assert!(error <= correction.uncertainty.unwrap().0, "off by {error} ns: {correction:?}");
    }
}

test_on!([openmpi4]: with_every_pattern);
test_on!([openmpi4, mpich4]: with_only_collectives);

fn with_every_pattern(mpi: Mpi) {
    check(mpi, "all", &[COLLECTIVES, OTHERS].concat(), 5);
}

fn with_only_collectives(mpi: Mpi) {
    check(mpi, "collectives", COLLECTIVES, 0);
}
