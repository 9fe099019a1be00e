//! Groups.

use std::collections::HashMap;
use std::sync::Arc;

use rankscope_mpi_types::*;
pub use rankscope_sim_client::Group as Members;
use rankscope_sim_client::{CommRank, WorldRank};

use crate::table::HandleTable;

pub static GROUPS: HandleTable<Arc<Members>> = HandleTable::new(ERR_GROUP, "group");

pub fn get(group: GroupHandle) -> Result<Arc<Members>> {
    if group == GroupHandle::EMPTY { Ok(Arc::default()) } else { GROUPS.get(group.0) }
}

pub fn publish(members: impl Into<Arc<Members>>) -> Result<GroupHandle> {
    let members = members.into();
    if members.is_empty() { Ok(GroupHandle::EMPTY) } else { GROUPS.insert(members).map(GroupHandle) }
}

/// Checks a rank that the program gave.
#[inline]
pub fn rank_in(members: &Members, rank: i32) -> Result<CommRank> {
    ensure!((rank as u32) < members.len(), ERR_RANK, "there is no rank {rank} among {}", members.len());
    Ok(CommRank(rank as u32))
}

/// Like [`rank_in`]; `None` for `MPI_PROC_NULL`.
#[inline]
pub fn peer_in(members: &Members, rank: i32) -> Result<Option<CommRank>> {
    if rank == PROC_NULL { Ok(None) } else { rank_in(members, rank).map(Some) }
}

pub fn member(members: &Members, rank: i32) -> Result<WorldRank> {
    Ok(members.member(rank_in(members, rank)?).expect("the rank is in range"))
}

/// Finds positions in a group, about `searches` times. Many searches of an irregular group need an index.
pub fn locator(members: &Members, searches: usize) -> impl Fn(WorldRank) -> Option<CommRank> {
    let is_worthwhile = searches > 64 && !members.is_regular();
    let index: Option<HashMap<_, _>> =
        is_worthwhile.then(|| members.members().zip((0..).map(CommRank)).collect());
    move |member| index.as_ref().map_or_else(|| members.position(member), |index| index.get(&member).copied())
}

/// The ranks that the members of `part` have in `whole`.
pub fn ranks_in(whole: &Members, part: &Members) -> Result<Vec<CommRank>> {
    let ranks: Option<_> = part.members().map(locator(whole, part.len() as usize)).collect();
    ranks.map_or_else(
        || refuse!(ERR_GROUP, "the group has a member that the communicator or window lacks"),
        Ok,
    )
}

pub fn compare(left: &Members, right: &Members) -> i32 {
    if left == right {
        IDENT
    } else if left.len() == right.len() && ranks_in(left, right).is_ok() {
        SIMILAR
    } else {
        UNEQUAL
    }
}
