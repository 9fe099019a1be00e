//! The rank's side.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use crate::{Bytes, CollectiveKind, CommRank, Group, RmaKind, SendMode, SyncKind, WorldRank};

/// An MPI call that lasts until this is dropped.
#[must_use]
pub struct Call(());

/// Begins a call of `function` (the C name, `_c` forms under their base name) that returns to
/// `return_address`. It charges the computation since the last call. A call inside another, made from a
/// callback, is recorded as nested. Before [`init`] and after [`finalize`] it does no harm.
pub fn enter(function: &'static str, return_address: usize) -> Call {
    unimplemented!()
}

/// Begins a call that takes its time but is left out of the run, as one straight to `PMPI_` is.
pub fn enter_hidden() -> Call {
    unimplemented!()
}

/// Who this rank is.
#[derive(Clone, Debug)]
pub struct Identity {
    pub rank: WorldRank,
    pub size: u32,
    pub world: Comm,
    /// `MPI_COMM_SELF`.
    pub alone: Comm,
    /// The same for the ranks of one simulated host.
    pub host: u32,
    pub host_name: String,
}

/// Joins the simulation and stops. Later calls give the same answer at once. Outside a simulation it
/// ends the process, with a message that says how to run it.
pub fn init() -> Identity {
    unimplemented!()
}

/// Stops until all ranks have called it.
pub fn finalize() {
    unimplemented!()
}

/// Ends the simulation with this exit status. `why` is shown to the user, unless it is empty.
pub fn abort(status: i32, why: &str) -> ! {
    unimplemented!()
}

/// `MPI_Wtime`: simulated seconds. It is charged a little and may stop. It needs no [`enter`].
pub fn seconds() -> f64 {
    unimplemented!()
}

/// Stops and is charged a little, so that others can change the memory that this rank watches:
/// for `MPI_Win_sync`.
pub fn give_way() {
    unimplemented!()
}

/// A communicator or a window. Its peers are the ranks of its remote group if it has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Comm(u32);

/// How the members of a new communicator or window know that they mean the same one.
#[derive(Clone, Copy, Debug)]
pub enum Origin {
    /// It comes of the collective that this rank began last on this parent, which need not have ended:
    /// `CommCreate` or `WinCreate`, hidden for a file's communicator.
    Parent(Comm),
    /// They agree only on the members and this tag: `MPI_Comm_create_group`, and with 0
    /// `MPI_Intercomm_create`. Its making is then recorded by a `CommCreate` on the new communicator.
    Members(u64),
}

/// Makes a communicator known, whose `local` group holds this rank. It costs as much as the groups have strides.
pub fn define_comm(origin: Origin, local: &Group, remote: Option<&Group>) -> Comm {
    unimplemented!()
}

/// Makes a window known, with the members of `parent`, on which this rank has just begun a `WinCreate`.
pub fn define_window(parent: Comm) -> Comm {
    unimplemented!()
}

/// A communicator that [`split`] has made.
pub struct Part {
    pub comm: Comm,
    pub rank: CommRank,
    pub local: Group,
    pub remote: Option<Group>,
}

/// All of `MPI_Comm_split`, its `CommCreate` included, on either kind of communicator. It stops. `None`
/// stands for `MPI_UNDEFINED` and `MPI_COMM_NULL`.
pub fn split(parent: Comm, colour: Option<i64>, key: i32) -> Option<Part> {
    unimplemented!()
}

/// This rank begins no more operations on `comm`. Those under way go on.
pub fn forget(comm: Comm) {
    unimplemented!()
}

/// Packed bytes in the shared memory.
#[derive(Debug, Default)]
pub struct Buffer(Vec<u8>);

impl Buffer {
    /// Its contents are whatever was there. An empty one is free, and needs no simulation.
    pub fn new(len: usize) -> Self {
        unimplemented!()
    }

    /// Use this and [`Self::copy_to`] for contiguous data: they skip what lies in a shared allocation.
    pub fn copy_of(bytes: &[u8]) -> Self {
        unimplemented!()
    }

    /// Copies as much as fits.
    pub fn copy_to(&self, target: &mut [u8]) {
        unimplemented!()
    }
}

impl Deref for Buffer {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

/// Zeroed memory, aligned to a page, that has this address in every rank: for shared windows and shared
/// file pointers. `None` if there is not that much.
pub fn allocate_shared(len: usize) -> Option<NonNull<u8>> {
    unimplemented!()
}

/// Frees what [`allocate_shared`] gave to any rank.
///
/// # Safety
/// `len` is as it was then, and no rank uses or frees the memory again.
pub unsafe fn free_shared(memory: NonNull<u8>, len: usize) {
    unimplemented!()
}

/// An operation under way, until [`take`] or [`free`] ends it. Each start of a persistent request is a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Request(u32);

/// How an operation appears in the run. All forms give a [`Request`], and none waits by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The program gets no request for it: `MPI_Send`, both halves of `MPI_Sendrecv`, `MPI_Put`.
    Blocking,
    /// The program gets a request, whose end is recorded in the call that takes or frees it.
    Nonblocking,
    /// The library's own traffic, which is not recorded. Its messages match only hidden receives. A hidden
    /// collective is timed as a barrier, whatever its kind, so every contribution can be read.
    Hidden,
}

/// Begins a send. `SendMode::Partitioned` matches only [`receive_partitioned`].
pub fn send(comm: Comm, peer: CommRank, tag: i32, mode: SendMode, form: Form, data: Buffer) -> Request {
    unimplemented!()
}

/// Begins a receive; `None` is a wildcard. The message comes whole, so truncation is the caller's to find.
pub fn receive(comm: Comm, peer: Option<CommRank>, tag: Option<i32>, form: Form) -> Request {
    unimplemented!()
}

/// Begins the receive of one start of a partitioned send.
pub fn receive_partitioned(comm: Comm, peer: CommRank, tag: i32) -> Request {
    unimplemented!()
}

/// What a status says of a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Envelope {
    pub source: CommRank,
    pub tag: i32,
    pub len: usize,
}

/// Stops and looks for a message. If it `blocks`, it finds one. If it finds none, the call is a failed poll.
pub fn probe(comm: Comm, peer: Option<CommRank>, tag: Option<i32>, blocks: bool) -> Option<Envelope> {
    unimplemented!()
}

/// As [`probe`], but it begins to receive the message. `MPI_Mrecv` is [`wait`] and [`take`] on the request.
pub fn matched_probe(
    comm: Comm,
    peer: Option<CommRank>,
    tag: Option<i32>,
    blocks: bool,
) -> Option<(Envelope, Request)> {
    unimplemented!()
}

/// How many of a list of requests must be done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    All,
    /// At least one: for the `any` and `some` calls, which then ask [`is_done`].
    Any,
}

/// Waits, and stops if it has to. An empty list returns at once.
pub fn wait(requests: &[Request], until: Until) {
    unimplemented!()
}

/// Stops, and tells whether [`wait`] would return at once. If not, the call is a failed poll. An empty
/// list gives true.
pub fn test(requests: &[Request], until: Until) -> bool {
    unimplemented!()
}

/// Whether a [`wait`] or [`test`] that named the request has found it done.
pub fn is_done(request: Request) -> bool {
    unimplemented!()
}

/// What came of an operation. Fields that do not apply have their defaults.
#[derive(Debug, Default)]
pub struct Completion {
    pub cancelled: bool,
    /// Of a receive.
    pub envelope: Envelope,
    /// The message of a receive, or the reply to an [`access`].
    pub data: Buffer,
    /// Of a collective.
    pub contributions: Contributions,
}

/// Ends a request that [`is_done`], and records that in the current call.
pub fn take(request: Request) -> Completion {
    unimplemented!()
}

/// For `MPI_Request_get_status`: what [`take`] will give for a request that [`is_done`], with its data, and
/// without ending it. The later `take` has the same `cancelled` and `envelope`, and nothing else.
pub fn peek(request: Request) -> Completion {
    unimplemented!()
}

/// Tries to cancel a send or a receive, which must still be waited for or freed.
pub fn cancel(request: Request) {
    unimplemented!()
}

/// Ends a request, done or not, and lets its operation go on. A receive comes back through [`next_freed`].
pub fn free(request: Request) {
    unimplemented!()
}

/// A freed receive that has ended since, whose data is still to be put in place. Ask after each stop while
/// any are outstanding. Its `Request` is not used again before it has come back.
pub fn next_freed() -> Option<(Request, Completion)> {
    unimplemented!()
}

/// The root of a collective, as this rank names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    /// The kind has none, or this rank passed `MPI_PROC_NULL` on an intercommunicator.
    None,
    Peer(CommRank),
    /// `MPI_ROOT`.
    Me,
}

/// What a collective exchanges with one peer.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    pub peer: CommRank,
    pub sent: Bytes,
    pub received: Bytes,
}

/// A rank's part in a collective, which decides its time and its record. The sizes are those of
/// [`rankscope_format::Op::Collective`] and [`rankscope_format::Op::Share`]; empty shares are dropped here.
#[derive(Clone, Copy, Debug)]
pub struct Collective<'a> {
    pub comm: Comm,
    pub kind: CollectiveKind,
    pub root: Root,
    pub sent: Bytes,
    pub received: Bytes,
    pub shares: &'a [Share],
}

impl Collective<'_> {
    /// One with no root that carries none of the program's data: a barrier, a fence, `CommCreate` and the like.
    pub fn empty(comm: Comm, kind: CollectiveKind) -> Self {
        Self { comm, kind, root: Root::None, sent: Bytes::ZERO, received: Bytes::ZERO, shares: &[] }
    }
}

/// Begins a collective. `contribution` is whatever the other members need from this one, in any layout and
/// of any size: an `Alltoallv` would put a table of offsets before its blocks.
pub fn collective(part: &Collective, form: Form, contribution: Buffer) -> Request {
    unimplemented!()
}

/// What the members gave to a collective. A member may count on those that its kind and shares make it
/// receive from, and on all in the kinds without data. Any other may still be empty.
///
/// "Peer" means the remote group of an intercommunicator, and otherwise the only group.
#[derive(Debug, Default)]
pub struct Contributions(());

impl Contributions {
    pub fn of_peer(&self, peer: CommRank) -> &[u8] {
        unimplemented!()
    }

    /// That of a member of this rank's own group.
    pub fn of_local(&self, member: CommRank) -> &[u8] {
        unimplemented!()
    }

    /// The reduction, in rank order, of the contributions of the first `count` peers (at least 1).
    /// `combine(earlier, later)` leaves its result in `later`, as an `MPI_User_function` does, and may make
    /// local MPI calls. The members share the work: each contribution is combined once, in place, by the
    /// first member that needs it. So [`Self::of_peer`] is of no use in the same collective.
    pub fn reduce(&mut self, count: u32, combine: impl FnMut(&[u8], &mut [u8])) -> &[u8] {
        unimplemented!()
    }

    /// Something that follows from all contributions: the first member to ask makes it, and all get it.
    pub fn digest(&mut self, make: impl FnOnce(&Self) -> Buffer) -> &[u8] {
        unimplemented!()
    }
}

/// A one-sided transfer, with the sizes of [`rankscope_format::Op::Rma`].
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub window: Comm,
    pub kind: RmaKind,
    pub target: CommRank,
    pub written: Bytes,
    pub read: Bytes,
}

/// Carries out, in the target, the `order` that an origin gave to [`access`], and returns the reply.
/// It runs while the target is stopped, in whatever call that is, so it must not need what such a call holds.
/// Of this crate it may use [`Buffer`] alone.
pub type Server = fn(window: Comm, order: &[u8]) -> Buffer;

/// Sets this rank's [`Server`]. Call it before making a window.
pub fn serve(server: Server) {
    unimplemented!()
}

/// Begins a transfer. Orders are carried out whole, one at a time and in the order given, so they are
/// atomic; one's own rank is a target like any other. [`free`] the request if the reply is of no use.
/// Otherwise [`wait`] for it and [`take`] it after the [`synchronise`] or fence that ends it.
pub fn access(access: &Access, form: Form, order: Buffer) -> Request {
    unimplemented!()
}

/// Stops until the synchronisation is done; then the transfers that it ends have been carried out.
/// `peers` has the target of a lock, unlock or flush, and is empty for their `_all` forms. It has the group,
/// as ranks of the window, for `Post` and `Start`, and is empty for `Complete` and `Wait`.
pub fn synchronise(window: Comm, kind: SyncKind, peers: &[CommRank]) {
    unimplemented!()
}

/// `MPI_Win_test`: stops, and ends the exposure epoch if it can. If not, the call is a failed poll.
pub fn test_exposure(window: Comm) -> bool {
    unimplemented!()
}

/// Records a file access, which the caller performs itself. It takes no simulated time.
pub fn file_access(written: Bytes, read: Bytes, form: Form) -> Request {
    unimplemented!()
}
