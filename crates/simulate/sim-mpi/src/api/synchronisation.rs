//! The epochs of windows.

use rankscope_mpi_types::*;
use rankscope_sim_client::{self as client, CollectiveCall, CollectiveKind, OperationForm, RmaSyncKind};

use crate::group;
use crate::request::progress;
use crate::table::lock;
use crate::window::{self, WindowEpochs, WindowObject};

fn check_assertion(assertion: i32) -> Result<()> {
    let known = MODE_NOCHECK | MODE_NOPRECEDE | MODE_NOPUT | MODE_NOSTORE | MODE_NOSUCCEED;
    ensure!(assertion & !known == 0, ERR_ASSERT, "the assertion has unknown bits");
    Ok(())
}

/// Refuses the call, for the reason given, unless `change` allows it.
fn update(
    window: &WindowObject,
    objection: &str,
    change: impl FnOnce(&mut WindowEpochs) -> bool,
) -> Result<()> {
    ensure!(change(&mut lock(&window.epochs)), ERR_RMA_SYNC, "{objection}");
    Ok(())
}

pub fn win_fence(assertion: i32, win: Win) -> Result<()> {
    let window = window::get(win)?;
    check_assertion(assertion)?;
    update(&window, "another kind of epoch is open", |epochs| !epochs.is_open())?;
    let fence = CollectiveCall::empty(window.link, CollectiveKind::WinFence);
    progress::complete(client::collective(&fence, OperationForm::Blocking, client::SharedBuffer::default()));
    lock(&window.epochs).is_fenced = assertion & MODE_NOSUCCEED == 0;
    window.collect_replies(None)
}

pub fn win_post(group: GroupHandle, assertion: i32, win: Win) -> Result<()> {
    let window = window::get(win)?;
    check_assertion(assertion)?;
    let origins = group::ranks_in(&window.members, &*group::get(group)?)?;
    update(&window, "an exposure epoch is open", |epochs| !std::mem::replace(&mut epochs.is_posted, true))?;
    window.synchronise(RmaSyncKind::Post, &origins);
    Ok(())
}

pub fn win_start(group: GroupHandle, assertion: i32, win: Win) -> Result<()> {
    let window = window::get(win)?;
    check_assertion(assertion)?;
    let mut targets = group::ranks_in(&window.members, &*group::get(group)?)?;
    update(&window, "an access epoch is open", |epochs| !epochs.is_accessing())?;
    window.synchronise(RmaSyncKind::Start, &targets);
    targets.sort_unstable();
    lock(&window.epochs).started = Some(targets);
    Ok(())
}

pub fn win_complete(win: Win) -> Result<()> {
    let window = window::get(win)?;
    update(&window, "MPI_Win_start has not been called", |epochs| epochs.started.take().is_some())?;
    window.complete(RmaSyncKind::Complete, None)
}

pub fn win_wait(win: Win) -> Result<()> {
    let window = window::get(win)?;
    update(&window, "MPI_Win_post has not been called", |epochs| std::mem::take(&mut epochs.is_posted))?;
    window.synchronise(RmaSyncKind::Wait, &[]);
    Ok(())
}

pub fn win_test(win: Win) -> Result<bool> {
    let window = window::get(win)?;
    update(&window, "MPI_Win_post has not been called", |epochs| epochs.is_posted)?;
    let has_ended = client::test_exposure(window.link);
    progress::deliver_freed();
    lock(&window.epochs).is_posted = !has_ended;
    Ok(has_ended)
}

pub fn win_lock(kind: i32, rank: i32, assertion: i32, win: Win) -> Result<()> {
    let window = window::get(win)?;
    let kind = match kind {
        LOCK_SHARED => RmaSyncKind::LockShared,
        LOCK_EXCLUSIVE => RmaSyncKind::LockExclusive,
        _ => return refuse!(ERR_LOCKTYPE, "{kind} is no type of lock"),
    };
    check_assertion(assertion)?;
    let Some(target) = window.peer(rank)? else { return Ok(()) };
    update(&window, "an access epoch to that rank is open", |epochs| {
        !epochs.is_all_locked && epochs.started.is_none() && epochs.locked.insert(target)
    })?;
    window.lock(kind, &[target], assertion);
    Ok(())
}

pub fn win_unlock(rank: i32, win: Win) -> Result<()> {
    let window = window::get(win)?;
    let Some(target) = window.peer(rank)? else { return Ok(()) };
    update(&window, "that rank is not locked", |epochs| epochs.locked.remove(&target))?;
    // MPICH takes a lock as the sign that the last fence opened no epoch.
    lock(&window.epochs).is_fenced &= !RealMpi::Mpich.is_current();
    window.complete(RmaSyncKind::Unlock, Some(target))
}

pub fn win_lock_all(assertion: i32, win: Win) -> Result<()> {
    let window = window::get(win)?;
    check_assertion(assertion)?;
    update(&window, "an access epoch is open", |epochs| !epochs.is_accessing())?;
    lock(&window.epochs).is_all_locked = true;
    window.lock(RmaSyncKind::LockShared, &[], assertion);
    Ok(())
}

pub fn win_unlock_all(win: Win) -> Result<()> {
    let window = window::get(win)?;
    update(&window, "MPI_Win_lock_all has not been called", |epochs| {
        std::mem::take(&mut epochs.is_all_locked)
    })?;
    window.complete(RmaSyncKind::Unlock, None)
}

fn flush(kind: RmaSyncKind, rank: i32, win: Win) -> Result<()> {
    let window = window::get(win)?;
    let Some(target) = window.peer(rank)? else { return Ok(()) };
    update(&window, "that rank is not locked", |epochs| epochs.is_locked(target))?;
    window.complete(kind, Some(target))
}

fn flush_all(kind: RmaSyncKind, win: Win) -> Result<()> {
    let window = window::get(win)?;
    update(&window, "no rank is locked", |epochs| epochs.is_passive())?;
    window.complete(kind, None)
}

pub fn win_flush(rank: i32, win: Win) -> Result<()> {
    flush(RmaSyncKind::Flush, rank, win)
}

pub fn win_flush_local(rank: i32, win: Win) -> Result<()> {
    flush(RmaSyncKind::FlushLocal, rank, win)
}

pub fn win_flush_all(win: Win) -> Result<()> {
    flush_all(RmaSyncKind::Flush, win)
}

pub fn win_flush_local_all(win: Win) -> Result<()> {
    flush_all(RmaSyncKind::FlushLocal, win)
}

pub fn win_sync(win: Win) -> Result<()> {
    window::get(win).map(|_| progress::give_way())
}
