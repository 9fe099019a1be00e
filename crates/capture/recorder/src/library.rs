//! The program's MPI library: which ABI it has, and the local questions that we ask it.

use std::ffi::{CStr, c_int, c_void};
use std::ptr;

use rankscope_format::{Bytes, CommRank, Group, WorldRank};
use rankscope_mpi_spec::{Abi, AbiConstants, ConstantValue};
use rankscope_stacks::modules;

use crate::entry::RawArguments;
use crate::link;

/// Any MPI handle, widened to a word.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RawHandle(pub usize);

/// Where the group of all ranks can be had.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WorldModel {
    Comm,
    Session(RawHandle),
}

/// The library that has the real `MPI_Init`.
pub struct FoundLibrary {
    pub path: String,
    scope: *mut c_void,
}

impl FoundLibrary {
    pub fn search() -> Option<Self> {
        let module = modules::containing(link::find(c"PMPI_Init").or_else(|| link::find(c"MPI_Init"))?)?;
        Some(Self { path: module.name.to_string_lossy().into_owned(), scope: module.open()? })
    }

    pub fn symbol(&self, name: &CStr) -> Option<usize> {
        link::symbol(self.scope, name)
    }

    fn abi(&self) -> Option<Abi> {
        // Libraries with another ABI have this function too, and answer -1.
        let (mut major, mut minor) = (-1, -1);
        ask(self.symbol(c"PMPI_Abi_get_version"), [out(&mut major), out(&mut minor)]);
        match major {
            1 => Some(Abi::Standard),
            2.. => None,
            _ if self.symbol(c"ompi_mpi_comm_world").is_some() => Some(Abi::OpenMpi),
            _ => self.symbol(c"MPIR_Dup_fn").map(|_| Abi::Mpich),
        }
    }

    fn handle(&self, predefined: ConstantValue) -> Option<RawHandle> {
        match predefined {
            ConstantValue::Value(value) => Some(RawHandle(value)),
            ConstantValue::Symbol(name) => {
                // An executable has its own copy of such an object, and that is the one in use.
                let name = std::ffi::CString::new(name).ok()?;
                link::symbol(libc::RTLD_DEFAULT, &name).or_else(|| self.symbol(&name)).map(RawHandle)
            }
        }
    }
}

/// An argument that MPI writes to.
pub fn out<T>(place: &mut T) -> usize {
    ptr::from_mut(place).expose_provenance()
}

fn array<T>(items: &mut [T]) -> usize {
    items.as_mut_ptr().expose_provenance()
}

/// Calls an MPI function, if the library has it, and says whether that succeeded. Its callers, here and
/// in the transport sampler, pass the arguments that the standard gives the function.
pub fn ask<const N: usize>(function: Option<usize>, arguments: [usize; N]) -> Option<()> {
    // SAFETY: see above.
    (unsafe { RawArguments::new(arguments).pass_to(function?) } as c_int == 0).then_some(())
}

/// Asks for one `int`, whose address `arguments` places.
fn ask_int<const N: usize>(
    function: Option<usize>,
    arguments: impl FnOnce(usize) -> [usize; N],
) -> Option<c_int> {
    let mut value = 0;
    ask(function, arguments(out(&mut value))).map(|()| value)
}

macro_rules! queries {
    ($visibility:vis struct $type:ident; $($field:ident $name:literal,)*) => {
        /// Looked up at once, as `dlsym` takes the loader's lock.
        $visibility struct $type { $($field: Option<usize>,)* }

        impl $type {
            $visibility fn of(found: &FoundLibrary) -> Self {
                Self { $($field: found.symbol($name),)* }
            }
        }
    };
}
pub(crate) use queries;

queries! {
    struct MpiQueries;
    cart_shift c"PMPI_Cart_shift",
    cartdim_get c"PMPI_Cartdim_get",
    comm_get_parent c"PMPI_Comm_get_parent",
    comm_group c"PMPI_Comm_group",
    comm_remote_group c"PMPI_Comm_remote_group",
    comm_test_inter c"PMPI_Comm_test_inter",
    dist_graph_neighbors c"PMPI_Dist_graph_neighbors",
    dist_graph_neighbors_count c"PMPI_Dist_graph_neighbors_count",
    error_class c"PMPI_Error_class",
    finalized c"PMPI_Finalized",
    get_count c"PMPI_Get_count_c",
    get_library_version c"PMPI_Get_library_version",
    graph_neighbors c"PMPI_Graph_neighbors",
    graph_neighbors_count c"PMPI_Graph_neighbors_count",
    group_free c"PMPI_Group_free",
    group_from_session_pset c"PMPI_Group_from_session_pset",
    group_rank c"PMPI_Group_rank",
    group_size c"PMPI_Group_size",
    group_translate_ranks c"PMPI_Group_translate_ranks",
    initialized c"PMPI_Initialized",
    test_cancelled c"PMPI_Test_cancelled",
    topo_test c"PMPI_Topo_test",
    type_size c"PMPI_Type_size_x",
    win_get_group c"PMPI_Win_get_group",
}

/// Methods that take handles expect valid ones: those of a call that has succeeded.
pub struct MpiLibrary {
    abi: Abi,
    pub constants: AbiConstants,
    pub comm_world: RawHandle,
    pub comm_null: RawHandle,
    pub request_null: RawHandle,
    pub datatype_null: RawHandle,
    pub no_op: RawHandle,
    byte: RawHandle,
    handle_mask: usize,
    queries: MpiQueries,
}

/// The neighbours of a rank in a topology, in the order of a neighbourhood collective's buffers.
#[derive(Default)]
pub struct TopologyNeighbors {
    pub sources: Vec<c_int>,
    pub destinations: Vec<c_int>,
}

/// One of a communicator's groups.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CommSide {
    Local,
    Remote,
}

impl MpiLibrary {
    /// `None` if the ABI is not one that we know.
    pub fn recognise(found: &FoundLibrary) -> Option<Self> {
        let abi = found.abi()?;
        let constants = abi.constants();
        Some(Self {
            abi,
            constants,
            comm_world: found.handle(constants.comm_world)?,
            comm_null: found.handle(constants.comm_null)?,
            request_null: found.handle(constants.request_null)?,
            datatype_null: found.handle(constants.datatype_null)?,
            no_op: found.handle(constants.no_op)?,
            byte: found.handle(constants.byte)?,
            handle_mask: usize::MAX >> (64 - 8 * constants.handle_size),
            queries: MpiQueries::of(found),
        })
    }

    /// A handle that was passed by value.
    #[inline(always)]
    pub fn handle(&self, word: usize) -> RawHandle {
        RawHandle(word & self.handle_mask)
    }

    /// # Safety
    /// `array` is the address of more than `index` handles.
    #[inline(always)]
    pub unsafe fn handle_at(&self, array: usize, index: usize) -> RawHandle {
        // SAFETY: the caller's promise.
        RawHandle(unsafe {
            match self.constants.handle_size {
                4 => (array as *const u32).add(index).read_unaligned() as usize,
                _ => (array as *const usize).add(index).read_unaligned(),
            }
        })
    }

    /// The source, tag and size in a status. This takes none of MPI's locks.
    ///
    /// # Safety
    /// `status` is the address of a status that MPI has filled.
    #[inline(always)]
    pub unsafe fn envelope(&self, status: usize) -> (c_int, c_int, Bytes) {
        // SAFETY: the offsets are within this ABI's status.
        let int = |offset: usize| unsafe { ((status + offset) as *const u32).read_unaligned() };
        let bytes = match self.abi {
            Abi::OpenMpi => u64::from(int(16)) | u64::from(int(20)) << 32,
            // The lowest bit of the upper half says whether it was cancelled.
            Abi::Mpich => u64::from(int(0)) | u64::from(int(4) >> 1) << 32,
            Abi::Standard => {
                let mut count = 0i64;
                ask(self.queries.get_count, [status, self.byte.0, out(&mut count)]);
                count.max(0) as u64
            }
        };
        (int(self.constants.status.source) as c_int, int(self.constants.status.tag) as c_int, Bytes(bytes))
    }

    /// Like [`Self::envelope`], this takes none of MPI's locks.
    pub fn was_cancelled(&self, status: usize) -> bool {
        ask_int(self.queries.test_cancelled, |flag| [status, flag]).is_some_and(|flag| flag != 0)
    }

    /// Whether the status of an `MPI_Isendrecv` describes its message. MPICH leaves it empty or stale.
    pub fn fills_sendrecv_status(&self) -> bool {
        self.abi == Abi::OpenMpi
    }

    pub fn is_truncation(&self, code: c_int) -> bool {
        ask_int(self.queries.error_class, |class| [code as usize, class])
            == Some(self.constants.error_truncate)
    }

    pub fn was_initialized(&self) -> bool {
        ask_int(self.queries.initialized, |flag| [flag]).is_some_and(|flag| flag != 0)
    }

    pub fn was_finalized(&self) -> bool {
        ask_int(self.queries.finalized, |flag| [flag]).is_some_and(|flag| flag != 0)
    }

    /// The intercommunicator to the processes that spawned this one.
    pub fn parent(&self) -> Option<RawHandle> {
        self.ask_handle(self.queries.comm_get_parent, |parent| [parent])
            .filter(|&parent| parent != self.comm_null)
    }

    /// The library's name and version, without the build details that follow them.
    pub fn name(&self) -> String {
        let mut text = vec![0u8; 8192 + 1];
        ask_int(self.queries.get_library_version, |len| [array(&mut text), len]);
        let text = CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy();
        text.split(['\n', ','])
            .next()
            .unwrap_or_default()
            .replace("Version:", "")
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub fn type_size(&self, datatype: RawHandle) -> Option<Bytes> {
        let mut size = 0i64;
        ask(self.queries.type_size, [datatype.0, out(&mut size)])?;
        u64::try_from(size).ok().map(Bytes)
    }

    /// This process's rank, and the size of the world.
    pub fn place(&self, world: WorldModel) -> Option<(WorldRank, u32)> {
        self.with_group(self.world_group(world)?, |group| {
            let rank = ask_int(self.queries.group_rank, |rank| [group.0, rank])?;
            let size = ask_int(self.queries.group_size, |size| [group.0, size])?;
            Some((WorldRank(rank.try_into().ok()?), size.try_into().ok()?))
        })
    }

    pub fn members(&self, group: RawHandle, world: WorldModel) -> Option<Group> {
        let in_world = self.with_group(self.world_group(world)?, |all| self.translate(group, all))?;
        Some(
            in_world
                .into_iter()
                .map(|rank| u32::try_from(rank).map_or(WorldRank::OUTSIDE, WorldRank))
                .collect(),
        )
    }

    /// The rank in `other` of each member of `group`; negative if it has none.
    fn translate(&self, group: RawHandle, other: RawHandle) -> Option<Vec<c_int>> {
        let size = ask_int(self.queries.group_size, |size| [group.0, size])?;
        let (mut ranks, mut found): (Vec<c_int>, _) = ((0..size).collect(), vec![0 as c_int; size as usize]);
        if size > 0 {
            ask(
                self.queries.group_translate_ranks,
                [group.0, size as usize, array(&mut ranks), other.0, array(&mut found)],
            )?;
        }
        Some(found)
    }

    /// As [`Self::translate`], for the groups of two communicators.
    pub fn positions(&self, of: (RawHandle, CommSide), among: (RawHandle, CommSide)) -> Option<Vec<c_int>> {
        let group = |(comm, side): (RawHandle, CommSide)| {
            let query = if side == CommSide::Local {
                self.queries.comm_group
            } else {
                self.queries.comm_remote_group
            };
            self.ask_handle(query, |group| [comm.0, group])
        };
        self.with_group(group(of)?, |of| self.with_group(group(among)?, |among| self.translate(of, among)))
    }

    /// A communicator's local group, and the remote group if it has one.
    pub fn comm_members(&self, comm: RawHandle, world: WorldModel) -> Option<(Group, Option<Group>)> {
        let remote = match ask_int(self.queries.comm_test_inter, |flag| [comm.0, flag])? {
            0 => None,
            _ => Some(self.members_from(self.queries.comm_remote_group, comm, world)?),
        };
        Some((self.members_from(self.queries.comm_group, comm, world)?, remote))
    }

    pub fn window_members(&self, window: RawHandle, world: WorldModel) -> Option<Group> {
        self.members_from(self.queries.win_get_group, window, world)
    }

    pub fn neighbors(&self, comm: RawHandle, me: CommRank) -> Option<TopologyNeighbors> {
        let (queries, constants) = (&self.queries, &self.constants);
        let topology = ask_int(queries.topo_test, |kind| [comm.0, kind])?;
        let mut sources = Vec::new();
        if topology == constants.cartesian {
            for dimension in 0..ask_int(queries.cartdim_get, |count| [comm.0, count])? as usize {
                let (mut below, mut above) = (0, 0);
                ask(queries.cart_shift, [comm.0, dimension, 1, out(&mut below), out(&mut above)])?;
                sources.extend([below, above]);
            }
        } else if topology == constants.graph {
            let count = ask_int(queries.graph_neighbors_count, |count| [comm.0, me.index(), count])? as usize;
            sources.resize(count, 0);
            ask(queries.graph_neighbors, [comm.0, me.index(), count, array(&mut sources)])?;
        } else {
            (topology == constants.distributed_graph).then_some(())?;
            let (mut ins, mut outs): (c_int, c_int) = (0, 0);
            ask_int(queries.dist_graph_neighbors_count, |weighted| {
                [comm.0, out(&mut ins), out(&mut outs), weighted]
            })?;
            let (ins, outs) = (ins as usize, outs as usize);
            // One spare element keeps an empty list's address apart from MPI's sentinels.
            let [mut sources, mut destinations, mut weights] =
                [ins, outs, ins.max(outs)].map(|len| vec![0 as c_int; len + 1]);
            let weights = array(&mut weights);
            ask(
                queries.dist_graph_neighbors,
                [comm.0, ins, array(&mut sources), weights, outs, array(&mut destinations), weights],
            )?;
            sources.pop();
            destinations.pop();
            return Some(TopologyNeighbors { sources, destinations });
        }
        Some(TopologyNeighbors { destinations: sources.clone(), sources })
    }

    fn ask_handle<const N: usize>(
        &self,
        function: Option<usize>,
        arguments: impl FnOnce(usize) -> [usize; N],
    ) -> Option<RawHandle> {
        let mut handle = 0usize;
        ask(function, arguments(out(&mut handle))).map(|()| RawHandle(handle))
    }

    fn world_group(&self, world: WorldModel) -> Option<RawHandle> {
        match world {
            WorldModel::Comm => self.ask_handle(self.queries.comm_group, |group| [self.comm_world.0, group]),
            WorldModel::Session(session) => {
                let set = c"mpi://WORLD".as_ptr().expose_provenance();
                self.ask_handle(self.queries.group_from_session_pset, |group| [session.0, set, group])
            }
        }
    }

    fn members_from(&self, group_of: Option<usize>, object: RawHandle, world: WorldModel) -> Option<Group> {
        self.with_group(self.ask_handle(group_of, |group| [object.0, group])?, |group| {
            self.members(group, world)
        })
    }

    /// Uses a group that we asked for, and frees it.
    fn with_group<T>(&self, mut group: RawHandle, work: impl FnOnce(RawHandle) -> T) -> T {
        let result = work(group);
        ask(self.queries.group_free, [out(&mut group.0)]);
        result
    }
}
