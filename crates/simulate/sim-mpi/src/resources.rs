//! What the ranks of a simulated machine share, for `MPI_Comm_split_type`.
//!
//! A host has one package, with one memory and one last cache, and each rank has a core of its own.

use rankscope_mpi_types::*;

use crate::hints::{InfoObject, RESOURCE_KEY};

/// The ranks that share an instance of a resource.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SharingRanks {
    One,
    OfHost,
    All,
}

/// By hwloc's names, which both real MPIs take. The first of each list names its level in answers.
pub const OF_HOST: [&str; 4] = ["Machine", "Package", "NUMANode", "L3Cache"];
pub const OF_ONE: [&str; 4] = ["Core", "L2Cache", "L1Cache", "PU"];
/// The other names that MPICH or Open MPI has for them.
const ALSO_OF_HOST: [&str; 7] =
    ["mpi_shared_memory", "host", "node", "socket", "numa", "l3ucache", "l3dcache"];
const ALSO_OF_ONE: [&str; 7] =
    ["hwthread", "cpu", "l1ucache", "l1dcache", "l1icache", "l2ucache", "l2dcache"];

/// MPICH's `MPIX_COMM_TYPE_NEIGHBORHOOD`. In MPICH 4.0 it has the number of `MPI_COMM_TYPE_RESOURCE_GUIDED`.
const NEIGHBORHOOD: i32 = 5;

/// Who shares what a type of split and its hints name. `None` if the machine has no such thing.
pub fn sharing(split_type: i32, hints: &InfoObject) -> Result<Option<SharingRanks>> {
    let by_resource = || hints.get(RESOURCE_KEY).and_then(by_name);
    Ok(match (split_type, RealMpi::current()) {
        (UNDEFINED, _) => None,
        (COMM_TYPE_SHARED | COMM_TYPE_HW_UNGUIDED, _) => Some(SharingRanks::OfHost),
        (COMM_TYPE_HW_GUIDED, _) => by_resource(),
        (COMM_TYPE_RESOURCE_GUIDED, _) | (NEIGHBORHOOD, RealMpi::Mpich) => match hints.get("mpi_pset_name") {
            Some(name) if name.eq_ignore_ascii_case("mpi://WORLD") => Some(SharingRanks::All),
            Some(name) if name.eq_ignore_ascii_case("mpi://SELF") => Some(SharingRanks::One),
            _ => by_resource(),
        },
        // Open MPI numbers its own types from `OMPI_COMM_TYPE_HWTHREAD` to `OMPI_COMM_TYPE_CLUSTER`.
        (1..=4, RealMpi::OpenMpi) => Some(SharingRanks::One),
        (5..=10, RealMpi::OpenMpi) => Some(SharingRanks::OfHost),
        (11, RealMpi::OpenMpi) => Some(SharingRanks::All),
        _ => return refuse!(ERR_ARG, "{split_type} is no type of split"),
    })
}

/// The folder whose users MPICH's neighbourhood split is to find.
pub fn common_folder(split_type: i32, hints: &InfoObject) -> Option<&str> {
    let applies =
        RealMpi::Mpich.is_current() && matches!(split_type, COMM_TYPE_RESOURCE_GUIDED | NEIGHBORHOOD);
    hints.get("nbhd_common_dirname").filter(|_| applies)
}

fn by_name(name: &str) -> Option<SharingRanks> {
    let name = name.strip_prefix("hwloc://").unwrap_or(name);
    let is_among = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
    if is_among(&OF_HOST) || is_among(&ALSO_OF_HOST) {
        Some(SharingRanks::OfHost)
    } else {
        (is_among(&OF_ONE) || is_among(&ALSO_OF_ONE)).then_some(SharingRanks::One)
    }
}
