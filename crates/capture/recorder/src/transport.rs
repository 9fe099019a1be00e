//! Sampling the MPI library's own performance variables through MPI_T, for `run --transport`.

use std::ffi::{CStr, c_int};

use rankscope_format::stored::Definition;
use rankscope_format::{Op, VariableId};

use crate::library::{FoundLibrary, RawHandle, ask, out};
use crate::recorder::LockedRecorder;
use crate::tool::AttachedRecorder;

/// Each is summed over the peers of `MPI_COMM_WORLD`. First Open MPI's queue lengths, then MPICH's, then
/// the counters of Open MPI's monitoring.
const WANTED: [&str; 12] = [
    "pml_ob1_unexpected_msgq_length",
    "pml_ob1_posted_recvq_length",
    "unexpected_recvq_length",
    "posted_recvq_length",
    "pml_monitoring_messages_count",
    "pml_monitoring_messages_size",
    "coll_monitoring_messages_count",
    "coll_monitoring_messages_size",
    "osc_monitoring_messages_sent_count",
    "osc_monitoring_messages_sent_size",
    "osc_monitoring_messages_recv_count",
    "osc_monitoring_messages_recv_size",
];

/// The least ticks between two samples, and their multiple of what a sample took: it grows with the ranks.
const PERIOD: u64 = 10_000;
const RESTRAINT: u64 = 50;

crate::library::queries! {
    pub struct ToolQueries;
    query_thread c"PMPI_Query_thread",
    init c"PMPI_T_init_thread",
    finalize c"PMPI_T_finalize",
    count c"PMPI_T_pvar_get_num",
    info c"PMPI_T_pvar_get_info",
    create_session c"PMPI_T_pvar_session_create",
    free_session c"PMPI_T_pvar_session_free",
    allocate c"PMPI_T_pvar_handle_alloc",
    free c"PMPI_T_pvar_handle_free",
    start c"PMPI_T_pvar_start",
    read c"PMPI_T_pvar_read",
}

struct SampledVariable {
    name: &'static str,
    handle: usize,
    /// The bytes of one value, and room for all.
    width: usize,
    values: Vec<u64>,
    last: Option<u64>,
}

/// Taken out of the recorder while it is read, so that one thread at a time does that.
pub struct VariableSampler {
    session: usize,
    variables: Vec<SampledVariable>,
    due: u64,
}

/// Opens the variables that the library has, and says so if it has none.
pub fn start(recorder: &mut LockedRecorder, tool: &AttachedRecorder) -> Option<()> {
    let queries = tool.transport.as_ref()?;
    let sampler = recorder.unlocked(|| VariableSampler::open(tool, queries));
    let names: Vec<_> =
        sampler.iter().flat_map(|sampler| &sampler.variables).map(|variable| variable.name).collect();
    for (id, name) in (0..).zip(&names) {
        recorder.journal.define(&Definition::Variable(VariableId(id), (*name).into()));
    }
    if names.is_empty() {
        let text = "this MPI library and transport offer no MPI_T variables for queue lengths or monitoring, so they are unavailable";
        rankscope_rank_buffer::note(&tool.folder, "transport", text);
    }
    recorder.sampler = sampler;
    Some(())
}

/// The variables that have changed, if a sample is due at `now`. The `last` is taken anyway, and closes them.
pub fn sample(
    recorder: &mut LockedRecorder,
    tool: &AttachedRecorder,
    now: u64,
    last: bool,
) -> Option<Vec<Op>> {
    let queries = tool.transport.as_ref()?;
    let mut sampler = recorder.sampler.take_if(|sampler| last || sampler.due <= now)?;
    let changes = recorder.unlocked(|| {
        let started = tool.clock.ticks();
        let changes = sampler.read(queries);
        sampler.due = now + PERIOD.max(RESTRAINT * tool.clock.ticks().saturating_sub(started));
        if last {
            sampler.close(queries);
        }
        changes
    });
    recorder.sampler = (!last).then_some(sampler);
    Some(changes)
}

impl VariableSampler {
    fn open(tool: &AttachedRecorder, queries: &ToolQueries) -> Option<Self> {
        // Open MPI takes the level asked for here as the program's, so it must be the one that it has.
        let (mut level, mut count, mut session): (c_int, c_int, _) = (0, 0, 0usize);
        ask(queries.query_thread, [out(&mut level)])?;
        ask(queries.init, [level as usize, out(&mut level)])?;
        ask(queries.count, [out(&mut count)])?;
        ask(queries.create_session, [out(&mut session)])?;
        let variables =
            (0..count as usize).filter_map(|index| SampledVariable::open(tool, queries, session, index));
        Some(Self { session, variables: variables.collect(), due: 0 })
    }

    fn read(&mut self, queries: &ToolQueries) -> Vec<Op> {
        let changes = (0..).zip(&mut self.variables).filter_map(|(id, variable)| {
            ask(
                queries.read,
                [self.session, variable.handle, variable.values.as_mut_ptr().expose_provenance()],
            )?;
            let in_word =
                |word: u64| if variable.width == 4 { (word >> 32) + (word & 0xffff_ffff) } else { word };
            let value = variable.values.iter().fold(0u64, |sum, &word| sum.wrapping_add(in_word(word)));
            (variable.last.replace(value) != Some(value))
                .then_some(Op::Sample { variable: VariableId(id), value })
        });
        changes.collect()
    }

    fn close(&mut self, queries: &ToolQueries) {
        for variable in &mut self.variables {
            ask(queries.free, [self.session, out(&mut variable.handle)]);
        }
        ask(queries.free_session, [out(&mut self.session)]);
        ask(queries.finalize, []);
    }
}

impl SampledVariable {
    fn open(tool: &AttachedRecorder, queries: &ToolQueries, session: usize, index: usize) -> Option<Self> {
        let (mut name, mut datatype, mut enumeration) = ([0u8; 256], 0usize, 0usize);
        let [mut name_len, mut text_len, mut continuous, mut ignored]: [c_int; 4] = [255, 0, 0, 0];
        let ignored = out(&mut ignored);
        let (text, datatype_at) = (0, out(&mut datatype));
        ask(
            queries.info,
            [
                index,
                out(&mut name),
                out(&mut name_len),
                ignored,
                ignored,
                datatype_at,
                out(&mut enumeration),
                text,
                out(&mut text_len),
                ignored,
                ignored,
                out(&mut continuous),
                ignored,
            ],
        )?;
        let name = CStr::from_bytes_until_nul(&name).ok()?.to_str().ok()?;
        let name = WANTED.into_iter().find(|&wanted| wanted == name)?;
        let width = tool
            .mpi
            .type_size(RawHandle(datatype))
            .map(|size| size.0 as usize)
            .filter(|width| [4, 8].contains(width))?;
        let (mut world, mut handle, mut count): (_, _, c_int) = (tool.mpi.comm_world.0, 0usize, 0);
        ask(queries.allocate, [session, index, out(&mut world), out(&mut handle), out(&mut count)])?;
        if continuous == 0 {
            ask(queries.start, [session, handle])?;
        }
        Some(Self { name, handle, width, values: vec![0; count.max(1) as usize], last: None })
    }
}
