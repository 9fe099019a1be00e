//! pprof's profile: each rank's time outside MPI by call stack and state, as compressed protobuf.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use rankscope_analysis::code::{CodeLine, CodeNames};
use rankscope_format::{Nanos, ThreadState};
use rustc_hash::FxHashMap;

use crate::protobuf::ProtobufWriter;
use crate::{ExportFailure, ExportTask};

/// The fields of `Profile` in `profile.proto`. Those of its messages are numbered in the order of their use below.
const SAMPLE_TYPE: u32 = 1;
const SAMPLE: u32 = 2;
const LOCATION: u32 = 4;
const FUNCTION: u32 = 5;
const STRING_TABLE: u32 = 6;
const TIME_NANOS: u32 = 9;
const DURATION_NANOS: u32 = 10;

/// Writes each string and location as it is first used, since protobuf's fields may come in any order.
#[derive(Default)]
struct ProfileWriter<'a> {
    buffer: ProtobufWriter,
    strings: FxHashMap<&'a str, u64>,
    locations: FxHashMap<CodeLine, u64>,
}

impl<'a> ProfileWriter<'a> {
    fn string(&mut self, text: &'a str) -> u64 {
        let next = self.strings.len() as u64;
        *self.strings.entry(text).or_insert_with(|| {
            self.buffer.text(STRING_TABLE, text);
            next
        })
    }

    fn location(&mut self, line: CodeLine) -> u64 {
        let id = self.locations.len() as u64 + 1;
        *self.locations.entry(line).or_insert_with(|| {
            self.buffer.message(LOCATION, |location| {
                location
                    .number(1, id)
                    .message(4, |at| _ = at.number(1, line.function + 1).number(2, line.number.unwrap_or(0)));
            });
            id
        })
    }
}

pub fn write(task: &mut ExportTask) -> Result<(), ExportFailure> {
    let (run, names) = (task.run, CodeNames::of(task.run));
    let mut file = GzEncoder::new(File::create_new(task.folder.join(task.name))?, Compression::default());
    let mut profile = ProfileWriter::default();
    let [_, wall, nanoseconds, rank_key, state_key] =
        ["", "wall", "nanoseconds", "rank", "state"].map(|text| profile.string(text));
    let (began, ended) = run.span();
    profile.buffer.message(SAMPLE_TYPE, |kind| _ = kind.number(1, wall).number(2, nanoseconds));
    profile.buffer.number(TIME_NANOS, run.started_unix_ns).number(DURATION_NANOS, (ended - began).0 as u64);
    for (id, function) in (1u32..).zip(&names.functions) {
        let (name, source) =
            (profile.string(&function.name), profile.string(function.file.as_deref().unwrap_or("")));
        profile.buffer.message(FUNCTION, |fields| _ = fields.number(1, id).number(2, name).number(4, source));
    }
    // A label with the number 0 would count as none, so ranks are text.
    let ranks: Vec<_> = run.ranks.iter().map(|rank| rank.rank.to_string()).collect();
    for (index, rank) in run.ranks.iter().enumerate() {
        let mut times = BTreeMap::<_, Nanos>::new();
        for sample in run.samples(rank)?.samples.iter().filter(|sample| sample.state != ThreadState::Idle) {
            *times.entry((sample.stack, sample.state)).or_default() += sample.time;
            *times.entry((sample.stack, ThreadState::Preempted)).or_default() += sample.preempted;
        }
        for ((stack, state), time) in times.into_iter().filter(|&(_, time)| time > Nanos::ZERO) {
            let locations: Vec<_> = names.lines(stack).map(|line| profile.location(line)).collect();
            let labels =
                [(rank_key, profile.string(&ranks[index])), (state_key, profile.string(state.name()))];
            profile.buffer.message(SAMPLE, |sample| {
                locations.iter().for_each(|&id| _ = sample.number(1, id));
                sample.number(2, time.0 as u64);
                labels.iter().for_each(|&(key, text)| {
                    _ = sample.message(3, |label| _ = label.number(1, key).number(2, text))
                });
            });
        }
        file.write_all(&std::mem::take(&mut profile.buffer.0))?;
        (task.progress)(index as f64 / run.ranks.len() as f64);
    }
    Ok(file.finish().map(drop)?)
}
