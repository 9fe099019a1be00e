//! The constants and layouts in which the three binary interfaces differ.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    OpenMpi,
    /// Shared by Intel MPI, Cray MPICH and MVAPICH.
    Mpich,
    /// The one that MPI 5 defines.
    Standard,
}

/// A predefined handle.
#[derive(Clone, Copy, Debug)]
pub enum Predefined {
    Value(usize),
    /// The address of a data symbol.
    Symbol(&'static str),
}

/// Byte offsets within an `MPI_Status`.
#[derive(Clone, Copy, Debug)]
pub struct StatusLayout {
    pub size: usize,
    pub source: usize,
    pub tag: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Constants {
    /// The bytes in a handle (other than `MPI_File`, which is always a pointer).
    pub handle_size: usize,
    pub status: StatusLayout,
    pub any_source: i32,
    pub any_tag: i32,
    pub proc_null: i32,
    pub root: i32,
    pub in_place: usize,
    pub status_ignore: usize,
    pub lock_exclusive: i32,
    pub cartesian: i32,
    pub graph: i32,
    pub distributed_graph: i32,
    pub error_truncate: i32,
    pub error_other: i32,
    pub comm_world: Predefined,
    pub comm_self: Predefined,
    pub comm_null: Predefined,
    pub request_null: Predefined,
    pub datatype_null: Predefined,
    pub byte: Predefined,
    pub no_op: Predefined,
}

impl Constants {
    /// `MPI_UNDEFINED`, on which all three agree.
    pub const UNDEFINED: i32 = -32766;
}

impl Abi {
    pub const fn constants(self) -> Constants {
        use Predefined::{Symbol, Value};
        match self {
            Self::OpenMpi => Constants {
                handle_size: 8,
                status: StatusLayout { size: 24, source: 0, tag: 4 },
                any_source: -1,
                any_tag: -1,
                proc_null: -2,
                root: -4,
                in_place: 1,
                status_ignore: 0,
                lock_exclusive: 1,
                cartesian: 1,
                graph: 2,
                distributed_graph: 3,
                error_truncate: 15,
                error_other: 16,
                comm_world: Symbol("ompi_mpi_comm_world"),
                comm_self: Symbol("ompi_mpi_comm_self"),
                comm_null: Symbol("ompi_mpi_comm_null"),
                request_null: Symbol("ompi_request_null"),
                datatype_null: Symbol("ompi_mpi_datatype_null"),
                byte: Symbol("ompi_mpi_byte"),
                no_op: Symbol("ompi_mpi_op_no_op"),
            },
            Self::Mpich => Constants {
                handle_size: 4,
                status: StatusLayout { size: 20, source: 8, tag: 12 },
                any_source: -2,
                any_tag: -1,
                proc_null: -1,
                root: -3,
                in_place: usize::MAX,
                status_ignore: 1,
                lock_exclusive: 234,
                cartesian: 2,
                graph: 1,
                distributed_graph: 3,
                error_truncate: 14,
                error_other: 15,
                comm_world: Value(0x4400_0000),
                comm_self: Value(0x4400_0001),
                comm_null: Value(0x0400_0000),
                request_null: Value(0x2c00_0000),
                datatype_null: Value(0x0c00_0000),
                byte: Value(0x4c00_010d),
                no_op: Value(0x5800_000e),
            },
            Self::Standard => Constants {
                handle_size: 8,
                status: StatusLayout { size: 32, source: 0, tag: 4 },
                any_source: -1,
                any_tag: -2,
                proc_null: -3,
                root: -4,
                in_place: 1,
                status_ignore: 0,
                lock_exclusive: 301,
                cartesian: 211,
                graph: 212,
                distributed_graph: 213,
                error_truncate: 15,
                error_other: 16,
                comm_world: Value(0x101),
                comm_self: Value(0x102),
                comm_null: Value(0x100),
                request_null: Value(0x180),
                datatype_null: Value(0x200),
                byte: Value(0x247),
                no_op: Value(0x3d),
            },
        }
    }
}
