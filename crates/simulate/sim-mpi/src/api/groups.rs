//! Groups.

use std::collections::BTreeSet;

use rankscope_mpi_types::*;

use crate::group::{self, GROUPS, Members};
use crate::{check, process};

pub fn group_size(group: GroupHandle) -> Result<i32> {
    Ok(group::get(group)?.len() as i32)
}

pub fn group_rank(group: GroupHandle) -> Result<i32> {
    Ok(group::get(group)?.position(process::identity()?.rank).map_or(UNDEFINED, |rank| rank.0 as i32))
}

pub fn group_free(group: &mut GroupHandle) -> Result<()> {
    if *group != GroupHandle::EMPTY {
        GROUPS.remove(group.0)?;
    }
    *group = GroupHandle::NULL;
    Ok(())
}

pub fn group_compare(left: GroupHandle, right: GroupHandle) -> Result<i32> {
    Ok(group::compare(&*group::get(left)?, &*group::get(right)?))
}

pub fn group_translate_ranks(
    from: GroupHandle,
    n: i32,
    ranks: Array<i32>,
    to: GroupHandle,
    translated: Array<i32>,
) -> Result<()> {
    let (from, to, n) = (group::get(from)?, group::get(to)?, check::natural(n, "the number of ranks")?);
    let locate = group::locator(&to, n);
    (0..n).try_for_each(|index| match ranks.get(index)? {
        PROC_NULL => translated.set(index, PROC_NULL),
        rank => {
            translated.set(index, locate(group::member(&from, rank)?).map_or(UNDEFINED, |rank| rank.0 as i32))
        }
    })
}

/// Those of `group` that are, or are not, in `other`.
fn filter(group: GroupHandle, other: GroupHandle, is_in_other: bool) -> Result<Members> {
    let (members, other) = (group::get(group)?, group::get(other)?);
    let locate = group::locator(&other, members.len() as usize);
    Ok(members.members().filter(|&member| locate(member).is_some() == is_in_other).collect())
}

pub fn group_union(left: GroupHandle, right: GroupHandle) -> Result<GroupHandle> {
    group::publish(
        group::get(left)?.members().chain(filter(right, left, false)?.members()).collect::<Members>(),
    )
}

pub fn group_intersection(left: GroupHandle, right: GroupHandle) -> Result<GroupHandle> {
    group::publish(filter(left, right, true)?)
}

pub fn group_difference(left: GroupHandle, right: GroupHandle) -> Result<GroupHandle> {
    group::publish(filter(left, right, false)?)
}

fn select(group: GroupHandle, ranks: &[i32], includes: bool) -> Result<GroupHandle> {
    let members = group::get(group)?;
    let named = ranks.iter().map(|&rank| group::member(&members, rank)).collect::<Result<Members>>()?;
    let distinct: BTreeSet<_> = named.members().collect();
    ensure!(distinct.len() == ranks.len(), ERR_RANK, "a rank is named twice");
    group::publish(if includes {
        named
    } else {
        members.members().filter(|member| !distinct.contains(member)).collect()
    })
}

pub fn group_incl(group: GroupHandle, n: i32, ranks: Array<i32>) -> Result<GroupHandle> {
    select(group, &ranks.read(check::natural(n, "the number of ranks")?)?, true)
}

pub fn group_excl(group: GroupHandle, n: i32, ranks: Array<i32>) -> Result<GroupHandle> {
    select(group, &ranks.read(check::natural(n, "the number of ranks")?)?, false)
}

fn expand(group: GroupHandle, n: i32, ranges: Array<i32>) -> Result<Vec<i32>> {
    let (size, mut ranks) = (group::get(group)?.len(), Vec::new());
    for range in ranges.read(3 * check::natural(n, "the number of ranges")?)?.as_chunks::<3>().0 {
        let [first, last, stride] = range.map(i64::from);
        ensure!(stride != 0 && (last - first) * stride >= 0, ERR_ARG, "the range {range:?} never ends");
        let steps = (last - first) / stride;
        ensure!(ranks.len() as i64 + steps < size.into(), ERR_RANK, "the ranges name more than {size} ranks");
        ranks.extend((0..=steps).map(|step| (first + step * stride) as i32));
    }
    Ok(ranks)
}

pub fn group_range_incl(group: GroupHandle, n: i32, ranges: Array<i32>) -> Result<GroupHandle> {
    select(group, &expand(group, n, ranges)?, true)
}

pub fn group_range_excl(group: GroupHandle, n: i32, ranges: Array<i32>) -> Result<GroupHandle> {
    select(group, &expand(group, n, ranges)?, false)
}
