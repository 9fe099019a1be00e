//! The files that Open MPI's monitoring component writes, one for each rank.
//!
//! Sums come from the totals. Size bins, the count of reads and the lines on communicators need a whole
//! timeline, and are left out without one. The library's own traffic (`I` lines) is never seen.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};

use rankscope_format::{
    CollectiveKind, CommId, Communicator, Flow, Op, OpenError, Rank, RmaKind, Run, WorldRank,
};

use crate::operations::collective_volume;
use crate::{ExportFailure, ExportTask};

const BINS: usize = 66;
const PATTERNS: [&str; 3] = ["O2A", "A2O", "A2A"];

/// What only a timeline tells.
#[derive(Default)]
struct TimelineDetails {
    bins: BTreeMap<WorldRank, [u64; BINS]>,
    reads: BTreeMap<WorldRank, u64>,
    /// Bytes and calls, for each of [`PATTERNS`].
    comms: BTreeMap<CommId, [(u64, u64); 3]>,
}

pub fn write(task: &mut ExportTask) -> Result<(), ExportFailure> {
    let run = task.run;
    for (done, rank) in run.ranks.iter().enumerate() {
        let details = rank.has_whole_timeline().then(|| TimelineDetails::of(run, rank)).transpose()?;
        let mut name = task.name.as_os_str().to_owned();
        name.push(format!(".{}.prof", rank.rank));
        let mut out = BufWriter::new(File::create_new(task.folder.join(name))?);
        write_pairs(&mut out, rank, details.as_ref())?;
        writeln!(out, "# COLLECTIVES")?;
        if task.collective_pairs {
            write_collectives(&mut out, run, rank, details.as_ref())?;
        }
        out.flush()?;
        (task.progress)(done as f64 / run.ranks.len() as f64);
    }
    if !run.ranks.iter().all(Rank::has_whole_timeline) {
        let text =
            "without a whole timeline, a rank's file has no size bins, counts on R lines or D sections";
        task.notes.push(text.into());
    }
    Ok(())
}

fn write_pairs(out: &mut impl Write, rank: &Rank, details: Option<&TimelineDetails>) -> io::Result<()> {
    let me = rank.rank;
    writeln!(out, "# POINT TO POINT")?;
    for (peer, traffic) in &rank.totals.p2p {
        write!(out, "E\t{me}\t{peer}\t{} bytes\t{} msgs sent", traffic.bytes_out.0, traffic.messages)?;
        if let Some(bins) = details.and_then(|details| details.bins.get(peer)) {
            write!(out, "\t{}", bins.map(|count| count.to_string()).join(","))?;
        }
        writeln!(out)?;
    }
    writeln!(out, "# OSC")?;
    for (peer, traffic) in &rank.totals.rma {
        writeln!(out, "S\t{me}\t{peer}\t{} bytes\t{} msgs sent", traffic.bytes_out.0, traffic.messages)?;
        let bytes = traffic.bytes_in.0;
        match details.and_then(|details| details.reads.get(peer)) {
            Some(reads) => writeln!(out, "R\t{me}\t{peer}\t{bytes} bytes\t{reads} msgs sent")?,
            None if bytes > 0 => writeln!(out, "R\t{me}\t{peer}\t{bytes} bytes")?,
            None => {}
        }
    }
    Ok(())
}

fn write_collectives(
    out: &mut impl Write,
    run: &Run,
    rank: &Rank,
    details: Option<&TimelineDetails>,
) -> io::Result<()> {
    let me = rank.rank;
    for (peer, traffic) in run.collective_traffic(rank) {
        writeln!(out, "C\t{me}\t{peer}\t{} bytes\t{} msgs sent", traffic.bytes_out.0, traffic.messages)?;
    }
    for (id, patterns) in details.iter().flat_map(|details| &details.comms) {
        let comm = &run.comms[id.index()];
        let name = if comm.key == Communicator::WORLD_KEY {
            "MPI_COMM_WORLD".into()
        } else {
            format!("COMMUNICATOR {id}")
        };
        let groups = [comm.group].into_iter().chain(comm.other_group);
        let members = groups.flat_map(|group| run.groups[group.index()].members());
        let members: Vec<_> =
            members.filter(|&rank| rank != WorldRank::OUTSIDE).map(|rank| rank.to_string()).collect();
        writeln!(out, "D\t{name}\tprocs: {}", members.join(","))?;
        for (pattern, (bytes, calls)) in PATTERNS.iter().zip(patterns) {
            writeln!(out, "{pattern}\t{me}\t{bytes} bytes\t{calls} msgs sent")?;
        }
    }
    Ok(())
}

impl TimelineDetails {
    fn of(run: &Run, rank: &Rank) -> Result<Self, OpenError> {
        let (mut details, mut timeline) = (Self::default(), run.timeline(rank));
        while let Some(event) = timeline.next_event()? {
            (0..event.ops.len()).for_each(|at| details.count(run, rank.rank, &event.ops[at..]));
        }
        Ok(details)
    }

    /// Counts the first of `ops`.
    fn count(&mut self, run: &Run, me: WorldRank, ops: &[Op]) {
        match ops[0] {
            Op::Send { peer, bytes, .. } | Op::Withdrawn { peer, bytes, .. } => {
                let bin = (u64::BITS - bytes.0.leading_zeros()) as usize;
                let count = &mut self.bins.entry(peer).or_insert([0; BINS])[bin];
                *count = count.saturating_add_signed(if matches!(ops[0], Op::Send { .. }) { 1 } else { -1 });
            }
            Op::Rma { kind: RmaKind::Put | RmaKind::Accumulate, .. } => {}
            Op::Rma { target, .. } => *self.reads.entry(target).or_default() += 1,
            Op::Collective { comm, kind, root, .. }
                if kind.flow() != Flow::None || kind == CollectiveKind::Barrier =>
            {
                let (sent, received) = collective_volume(run, me, ops, false);
                let patterns = self.comms.entry(comm).or_default();
                // Open MPI counts a rooted collective at its root alone.
                let (pattern, bytes) = match kind.flow() {
                    Flow::FromRoot | Flow::ToRoot if root != Some(me) => return,
                    Flow::FromRoot => (&mut patterns[0], sent),
                    Flow::ToRoot => (&mut patterns[1], received),
                    _ => (&mut patterns[2], sent),
                };
                *pattern = (pattern.0.saturating_add(bytes), pattern.1 + 1);
            }
            _ => {}
        }
    }
}
