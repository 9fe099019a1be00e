//! Windows and files.

use super::request_table::ClientRequestRole;
use super::turn::{RmaHandler, lock};
use super::{ClientComm, ClientRequest, SharedBuffer};
use crate::{Bytes, CommRank, RmaKind, RmaSyncKind};
use rankscope_sim_protocol::protocol::{OperationForm, RankCommand, StopReason};

/// A one-sided transfer, with the sizes of [`rankscope_format::Op::Rma`].
#[derive(Clone, Copy, Debug)]
pub struct RmaAccess {
    pub window: ClientComm,
    pub kind: RmaKind,
    pub target: CommRank,
    pub written: Bytes,
    pub read: Bytes,
}

/// Sets this rank's [`RmaHandler`]. Call it before making a window.
pub fn serve(server: RmaHandler) {
    lock().server = Some(server);
}

/// Begins a transfer. Orders are carried out whole, one at a time and in the order given, so they are
/// atomic; one's own rank is a target like any other. [`free`](crate::free) the request if the reply is of no
/// use. Otherwise [`wait`](crate::wait) for it and [`take`](crate::take) it after the [`synchronise`] or fence
/// that ends it.
pub fn access(access: &RmaAccess, form: OperationForm, order: SharedBuffer) -> ClientRequest {
    let (&RmaAccess { window, kind, target, written, read }, mut link) = (access, lock());
    let request = link.requests.add(ClientRequestRole::Other);
    link.queued_bytes += order.len();
    let (window, order) = (window.0, order.into_block());
    link.queue(RankCommand::Access { request, window, kind, target, written, read, form, order });
    ClientRequest(request)
}

/// Stops for the replies to blocking accesses, which can then be [`take`](crate::take)n, but does not wait for
/// them in simulated time. The synchronisation that ends them still does.
pub fn fetch_replies(requests: &[ClientRequest]) {
    lock().stop(StopReason::FetchReplies { requests: requests.iter().map(|request| request.0).collect() });
}

/// Stops until the synchronisation is done; then the transfers that it ends have been carried out.
/// `peers` has the target of a lock, unlock or flush, and is empty for their `_all` forms. It has the group,
/// as ranks of the window, for `Post` and `Start`, and is empty for `Complete` and `Wait`.
pub fn synchronise(window: ClientComm, kind: RmaSyncKind, peers: &[CommRank]) {
    lock().stop(StopReason::Synchronise { window: window.0, kind, peers: peers.into(), is_checked: true });
}

/// As [`synchronise`], for a lock with `MPI_MODE_NOCHECK`. Real MPIs take no such lock, so it keeps nobody out.
pub fn synchronise_unchecked(window: ClientComm, kind: RmaSyncKind, peers: &[CommRank]) {
    lock().stop(StopReason::Synchronise { window: window.0, kind, peers: peers.into(), is_checked: false });
}

/// `MPI_Win_test`: stops, and ends the exposure epoch if it can. If not, the call is a failed poll.
pub fn test_exposure(window: ClientComm) -> bool {
    lock().stop(StopReason::TestExposure { window: window.0 }).found
}

/// Records a file access, which the caller performs itself. It takes no simulated time.
pub fn file_access(written: Bytes, read: Bytes, form: OperationForm) -> ClientRequest {
    let mut link = lock();
    let request = link.requests.add(ClientRequestRole::Certain);
    link.note(RankCommand::File { request, written, read, form });
    ClientRequest(request)
}
