//! A run's samples as Perfetto's own, which it shows as a flame graph for any selection.

use std::io::Write;

use rankscope_analysis::code::CodeNames;
use rankscope_format::Run;
use rustc_hash::{FxHashMap, FxHashSet};

use super::proto::{interned, packet, process, sample, track};
use super::{add_packet, intern};
use crate::ExportFailure;
use crate::clock::ExportClock;
use crate::protobuf::ProtobufWriter;

/// Perfetto takes a process's id to be that of its first thread, and to be unique. Those of several hosts are not, so
/// each rank's process has the number of the rank plus 1, and other threads count on from the last rank's.
pub fn write(run: &Run, clock: &ExportClock, out: &mut impl Write) -> Result<(), ExportFailure> {
    let (names, mut buffer) = (CodeNames::of(run), ProtobufWriter::default());
    let (mut interned_stacks, mut next_thread) = (FxHashSet::default(), run.world_size);
    if !run.stacks.is_empty() {
        add_interned(&mut buffer, |data| intern_functions(data, &names));
    }
    for rank in run.ranks.iter().filter(|rank| rank.sampling().is_some()) {
        let (all, pid, mut threads) = (run.samples(rank)?, rank.rank.0 + 1, FxHashMap::default());
        add_packet(&mut buffer, 0, |fields| {
            fields.message(packet::TRACK_DESCRIPTOR, |descriptor| {
                descriptor.number(track::UUID, 1 << 63 | u64::from(pid)).message(track::PROCESS, |fields| {
                    fields
                        .number(process::PID, pid)
                        .text(process::PROCESS_NAME, &format!("Samples of rank {}", rank.rank));
                });
            });
        });
        for (each, stack) in all.samples.iter().filter_map(|each| Some((each, each.stack?))) {
            if interned_stacks.insert(stack) {
                let lines: Vec<_> = names.lines(Some(stack)).collect();
                add_interned(&mut buffer, |data| {
                    data.message(interned::CALLSTACKS, |entry| {
                        entry.number(interned::IID, stack.0 + 1);
                        lines
                            .iter()
                            .rev()
                            .for_each(|line| _ = entry.number(interned::FRAME_IDS, line.function + 1));
                    });
                });
            }
            let tid = *threads.entry(each.thread).or_insert_with(|| {
                next_thread += 1;
                if all.threads[&each.thread].mpi_thread == Some(0) { pid } else { next_thread }
            });
            add_packet(&mut buffer, packet::SEQ_NEEDS_INCREMENTAL_STATE, |fields| {
                fields.number(packet::TIMESTAMP, clock.stamp(clock.align(rank, each.at))).message(
                    packet::PERF_SAMPLE,
                    |fields| {
                        fields
                            .number(sample::PID, pid)
                            .number(sample::TID, tid)
                            .number(sample::CALLSTACK_IID, stack.0 + 1);
                    },
                );
            });
        }
        out.write_all(&std::mem::take(&mut buffer.0))?;
    }
    Ok(())
}

fn add_interned(buffer: &mut ProtobufWriter, fill: impl FnOnce(&mut ProtobufWriter)) {
    add_packet(buffer, packet::SEQ_NEEDS_INCREMENTAL_STATE, |fields| {
        _ = fields.message(packet::INTERNED_DATA, fill)
    });
}

/// Each function is one frame, with the same id as its name.
fn intern_functions(data: &mut ProtobufWriter, names: &CodeNames) {
    let mut modules = FxHashMap::default();
    for (iid, function) in (1..).zip(&names.functions) {
        let next = modules.len() as u32 + 1;
        let module = *modules.entry(&function.module).or_insert_with(|| {
            intern(data, interned::MAPPING_PATHS, next, function.module.trim_start_matches('/'));
            data.message(interned::MAPPINGS, |entry| {
                _ = entry.number(interned::IID, next).number(interned::PATH_STRING_IDS, next)
            });
            next
        });
        intern(data, interned::FUNCTION_NAMES, iid, &function.name);
        data.message(interned::FRAMES, |entry| {
            entry.number(interned::IID, iid).number(interned::FUNCTION_NAME_ID, iid);
            entry.number(interned::MAPPING_ID, module).number(interned::REL_PC, iid);
        });
    }
}
