//! Making and freeing windows.

use std::sync::{Arc, Mutex};

use rankscope_mpi_types::*;
use rankscope_sim_client::{self as client, CollectiveCall, CollectiveKind, CommRank, OperationForm};

use super::environment::alloc_mem;
use crate::hints::InfoObject;
use crate::object_common::ObjectCommon;
use crate::request::progress;
use crate::table::lock;
use crate::window::memory::{WindowMemory, WindowSegment};
use crate::window::order::{self, AttachedMemory, DYNAMIC};
use crate::window::{self, WINDOWS, WindowObject};
use crate::{attributes, communicator, group};

/// Gives the base of this rank's segment too.
fn create(
    flavor: i32,
    base: UserBuffer,
    size: i64,
    unit: i64,
    info: Info,
    comm: Comm,
) -> Result<(usize, Win)> {
    let (parent, hints) = (communicator::intra(comm)?, InfoObject::given(info)?);
    ensure!(size >= 0, ERR_SIZE, "the size {size} is negative");
    ensure!(unit > 0, ERR_DISP, "the displacement unit {unit} is not positive");
    let base = if flavor == WIN_FLAVOR_ALLOCATE { alloc_mem(size, info)? } else { base.address() as usize };
    ensure!(flavor != WIN_FLAVOR_CREATE || size == 0 || base != 0, ERR_BASE, "the window's memory is null");

    client::serve(order::serve);
    let own = WindowSegment { base: base as i64, size, unit };
    let meeting = parent.begin_meeting(CollectiveKind::WinCreate, OperationForm::Blocking, own.pack());
    let link = client::define_window(parent.link);
    if flavor == WIN_FLAVOR_DYNAMIC {
        lock(&DYNAMIC).insert(link, AttachedMemory::new());
    }
    let memory = WindowMemory::new(flavor, parent.local.len(), progress::complete(meeting).contributions)?;
    let (base, object_common) =
        (memory.segment(parent.rank).base, ObjectCommon::new("", Errhandler::NULL, hints));
    let made = WindowObject {
        link,
        rank: parent.rank,
        members: parent.local.clone(),
        memory,
        epochs: Mutex::default(),
        object_common,
    };
    Ok((base as usize, Win(WINDOWS.insert(Arc::new(made))?)))
}

pub fn win_create(base: UserBuffer, size: i64, unit: i64, info: Info, comm: Comm) -> Result<Win> {
    create(WIN_FLAVOR_CREATE, base, size, unit, info, comm).map(|made| made.1)
}

pub fn win_allocate(size: i64, unit: i64, info: Info, comm: Comm) -> Result<(usize, Win)> {
    create(WIN_FLAVOR_ALLOCATE, UserBuffer::BOTTOM, size, unit, info, comm)
}

pub fn win_allocate_shared(size: i64, unit: i64, info: Info, comm: Comm) -> Result<(usize, Win)> {
    create(WIN_FLAVOR_SHARED, UserBuffer::BOTTOM, size, unit, info, comm)
}

pub fn win_create_dynamic(info: Info, comm: Comm) -> Result<Win> {
    create(WIN_FLAVOR_DYNAMIC, UserBuffer::BOTTOM, 0, 1, info, comm).map(|made| made.1)
}

pub fn win_shared_query(win: Win, rank: i32) -> Result<(i64, i64, usize)> {
    let window = window::get(win)?;
    let (memory, flavor) = (&window.memory, window.memory.flavor());
    ensure!(flavor != WIN_FLAVOR_DYNAMIC, ERR_RMA_FLAVOR, "a dynamic window has no memory of its own");
    let first_filled =
        || (0..window.members.len()).map(CommRank).find(|&member| memory.segment(member).size > 0);
    let member = window.peer(rank)?.or_else(first_filled).unwrap_or(CommRank(0));
    let WindowSegment { base, size, unit } = memory.segment(member);
    // An empty segment has an address only as the place between its neighbours.
    let is_nowhere =
        size == 0 && lock(&window.object_common).hints.get("alloc_shared_noncontig") == Some("true");
    Ok(if !is_nowhere && (flavor == WIN_FLAVOR_SHARED || member == window.rank) {
        (size, unit, base as usize)
    } else {
        (0, unit, 0)
    })
}

fn with_attached(win: Win, visit: impl FnOnce(&mut AttachedMemory) -> Result<()>) -> Result<()> {
    let link = window::get(win)?.link;
    lock(&DYNAMIC).get_mut(&link).map_or_else(|| refuse!(ERR_RMA_FLAVOR, "the window is not dynamic"), visit)
}

pub fn win_attach(win: Win, base: UserBuffer, size: i64) -> Result<()> {
    with_attached(win, |attached| {
        let base = base.address() as i64;
        ensure!(size >= 0 && base.checked_add(size).is_some(), ERR_SIZE, "the size {size} is impossible");
        let overlaps = attached.iter().any(|&(start, len)| base.max(start) < (base + size).min(start + len));
        ensure!(!overlaps, ERR_RMA_ATTACH, "some of the memory is attached already");
        attached.push((base, size));
        Ok(())
    })
}

pub fn win_detach(win: Win, base: UserBuffer) -> Result<()> {
    with_attached(win, |attached| {
        let Some(index) = attached.iter().position(|piece| piece.0 == base.address() as i64) else {
            return refuse!(ERR_BASE, "no memory is attached at that address");
        };
        attached.remove(index);
        Ok(())
    })
}

pub fn win_get_group(win: Win) -> Result<GroupHandle> {
    group::publish(window::get(win)?.members.clone())
}

pub fn win_free(win: &mut Win) -> Result<()> {
    let window = window::get(*win)?;
    ensure!(!lock(&window.epochs).is_open(), ERR_RMA_SYNC, "an epoch is open");
    attributes::delete_all(ObjectHandle::Win(*win))?;
    let meeting = CollectiveCall::empty(window.link, CollectiveKind::WinFree);
    progress::complete(client::collective(
        &meeting,
        OperationForm::Blocking,
        client::SharedBuffer::default(),
    ));
    let collected = window.collect_replies(None);
    client::forget(window.link);
    lock(&DYNAMIC).remove(&window.link);
    WINDOWS.remove(std::mem::replace(win, Win::NULL).0)?;
    // SAFETY: all members have arrived here, and this one's handle is gone.
    unsafe { window.memory.release(window.rank) };
    collected
}
