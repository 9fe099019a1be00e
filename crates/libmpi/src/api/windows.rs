//! Making and freeing windows.

use std::sync::{Arc, Mutex};

use rankscope_link::{self as link, Collective, CollectiveKind, CommRank, Form};
use rankscope_mpi_types::*;

use super::environment::alloc_mem;
use crate::facets::Facets;
use crate::hints::Hints;
use crate::request::progress;
use crate::table::lock;
use crate::window::memory::{Memory, Segment};
use crate::window::order::{self, Attached, DYNAMIC};
use crate::window::{self, WINDOWS, Window};
use crate::{attributes, communicator, group};

/// Gives the base of this rank's segment too.
fn create(flavor: i32, base: Buffer, size: i64, unit: i64, info: Info, comm: Comm) -> Result<(usize, Win)> {
    let (parent, hints) = (communicator::intra(comm)?, Hints::given(info)?);
    ensure!(size >= 0, ERR_SIZE, "the size {size} is negative");
    ensure!(unit > 0, ERR_DISP, "the displacement unit {unit} is not positive");
    let base = if flavor == WIN_FLAVOR_ALLOCATE { alloc_mem(size, info)? } else { base.address() as usize };
    ensure!(flavor != WIN_FLAVOR_CREATE || size == 0 || base != 0, ERR_BASE, "the window's memory is null");

    link::serve(order::serve);
    let own = Segment { base: base as i64, size, unit };
    let meeting = parent.begin_meeting(CollectiveKind::WinCreate, Form::Blocking, own.pack());
    let link = link::define_window(parent.link);
    if flavor == WIN_FLAVOR_DYNAMIC {
        lock(&DYNAMIC).insert(link, Attached::new());
    }
    let memory = Memory::new(flavor, parent.local.len(), progress::complete(meeting).contributions)?;
    let (base, facets) = (memory.segment(parent.rank).base, Facets::new("", Errhandler::NULL, hints));
    let made = Window {
        link,
        rank: parent.rank,
        members: parent.local.clone(),
        memory,
        epochs: Mutex::default(),
        facets,
    };
    Ok((base as usize, Win(WINDOWS.insert(Arc::new(made))?)))
}

pub fn win_create(base: Buffer, size: i64, unit: i64, info: Info, comm: Comm) -> Result<Win> {
    create(WIN_FLAVOR_CREATE, base, size, unit, info, comm).map(|made| made.1)
}

pub fn win_allocate(size: i64, unit: i64, info: Info, comm: Comm) -> Result<(usize, Win)> {
    create(WIN_FLAVOR_ALLOCATE, Buffer::BOTTOM, size, unit, info, comm)
}

pub fn win_allocate_shared(size: i64, unit: i64, info: Info, comm: Comm) -> Result<(usize, Win)> {
    create(WIN_FLAVOR_SHARED, Buffer::BOTTOM, size, unit, info, comm)
}

pub fn win_create_dynamic(info: Info, comm: Comm) -> Result<Win> {
    create(WIN_FLAVOR_DYNAMIC, Buffer::BOTTOM, 0, 1, info, comm).map(|made| made.1)
}

pub fn win_shared_query(win: Win, rank: i32) -> Result<(i64, i64, usize)> {
    let window = window::get(win)?;
    let (memory, flavor) = (&window.memory, window.memory.flavor());
    ensure!(flavor != WIN_FLAVOR_DYNAMIC, ERR_RMA_FLAVOR, "a dynamic window has no memory of its own");
    let first_filled =
        || (0..window.members.len()).map(CommRank).find(|&member| memory.segment(member).size > 0);
    let member = window.peer(rank)?.or_else(first_filled).unwrap_or(CommRank(0));
    let Segment { base, size, unit } = memory.segment(member);
    // An empty segment has an address only as the place between its neighbours.
    let is_nowhere = size == 0 && lock(&window.facets).hints.get("alloc_shared_noncontig") == Some("true");
    Ok(if !is_nowhere && (flavor == WIN_FLAVOR_SHARED || member == window.rank) {
        (size, unit, base as usize)
    } else {
        (0, unit, 0)
    })
}

fn with_attached(win: Win, visit: impl FnOnce(&mut Attached) -> Result<()>) -> Result<()> {
    let link = window::get(win)?.link;
    lock(&DYNAMIC).get_mut(&link).map_or_else(|| refuse!(ERR_RMA_FLAVOR, "the window is not dynamic"), visit)
}

pub fn win_attach(win: Win, base: Buffer, size: i64) -> Result<()> {
    with_attached(win, |attached| {
        let base = base.address() as i64;
        ensure!(size >= 0 && base.checked_add(size).is_some(), ERR_SIZE, "the size {size} is impossible");
        let overlaps = attached.iter().any(|&(start, len)| base.max(start) < (base + size).min(start + len));
        ensure!(!overlaps, ERR_RMA_ATTACH, "some of the memory is attached already");
        attached.push((base, size));
        Ok(())
    })
}

pub fn win_detach(win: Win, base: Buffer) -> Result<()> {
    with_attached(win, |attached| {
        let Some(index) = attached.iter().position(|piece| piece.0 == base.address() as i64) else {
            return refuse!(ERR_BASE, "no memory is attached at that address");
        };
        attached.remove(index);
        Ok(())
    })
}

pub fn win_get_group(win: Win) -> Result<Group> {
    group::publish(window::get(win)?.members.clone())
}

pub fn win_free(win: &mut Win) -> Result<()> {
    let window = window::get(*win)?;
    ensure!(!lock(&window.epochs).is_open(), ERR_RMA_SYNC, "an epoch is open");
    attributes::delete_all(Object::Win(*win))?;
    let meeting = Collective::empty(window.link, CollectiveKind::WinFree);
    progress::complete(link::collective(&meeting, Form::Blocking, link::Buffer::default()));
    let collected = window.collect_replies(None);
    link::forget(window.link);
    lock(&DYNAMIC).remove(&window.link);
    WINDOWS.remove(std::mem::replace(win, Win::NULL).0)?;
    // SAFETY: all members have arrived here, and this one's handle is gone.
    unsafe { window.memory.release(window.rank) };
    collected
}
