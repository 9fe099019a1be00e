//! Remembering calls, so that a repetition can take the short way of `repetition`.
//!
//! What a send, a posted receive or a one-sided call does follows from a few of its arguments. So when a
//! thread has made one the ordinary way, it remembers those arguments beside everything that came of them:
//! the counters, the timeline's entry, what the call waited for. Of a poll or a wait it remembers the site.
//! Nothing here knows what MPI's arguments mean.

use std::cell::{Cell, UnsafeCell};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_format::Op;
use rankscope_mpi_spec::Action;
use rankscope_rank_buffer::{AwaitedWords, ThreadSlot};
use rankscope_stacks::{CallPathNode, PathMemo};

use crate::comms::CommScope;
use crate::entry::RawArguments;
use crate::exports::SPECS;
use crate::journal::{CallEffects, CallStamp};
use crate::next_call::CallPrediction;
use crate::recent_requests::CachedOperation;
use crate::recorder::Recorder;
use crate::requests::BegunOperation;
use crate::thread::RecorderThread;
use crate::tool::AttachedRecorder;

const BITS: u32 = 7;

/// Cached calls learnt under another value are void.
static EPOCH: AtomicU64 = AtomicU64::new(1);

/// To be called when a handle or an address changes its meaning, or calls begin to count differently.
pub fn forget_all() {
    EPOCH.fetch_add(1, Relaxed);
}

/// A call's function and place, and the arguments that decide what it does.
#[derive(Clone, Copy)]
pub struct CallSignature {
    place: usize,
    /// The peer, the tag and the count.
    ints: [u32; 3],
    /// The datatype, and the communicator or window.
    handles: [usize; 2],
}

impl CallSignature {
    #[inline(always)]
    pub fn of<const F: usize>(caller: &CallPathNode, arguments: &RawArguments) -> Self {
        let (ints, handles) = Self::arguments::<F>(arguments).unwrap_or_default();
        Self { place: std::ptr::from_ref(caller).addr() ^ F << 48, ints, handles }
    }

    /// `None` if the function's place alone is remembered.
    #[inline(always)]
    fn arguments<const F: usize>(arguments: &RawArguments) -> Option<([u32; 3], [usize; 2])> {
        let (spec, word) = (&SPECS[F], |at: crate::spec::ArgumentIndex| arguments.words[at.index()]);
        let peer = word(if spec.send.peer.exists() { spec.send.peer } else { spec.recv.peer });
        let scope = word(if spec.comm.exists() { spec.comm } else { spec.window });
        let ints = [peer as u32, word(spec.send.tag) as u32, word(spec.send.count) as u32];
        (!spec.is_poll && !matches!(spec.action, Action::Complete))
            .then_some((ints, [word(spec.send.datatype), scope]))
    }

    #[inline(always)]
    fn class(&self) -> usize {
        let [peer, tag, count] = self.ints.map(|int| int as usize);
        (self.place ^ (peer | tag << 32).wrapping_mul(0xd6e8_feb8_6659_fd93) ^ count << 20)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            >> (usize::BITS - BITS)
    }
}

pub struct CachedCall {
    signature: CallSignature,
    epoch: u64,
    pub tool: &'static AttachedRecorder,
    pub thread: &'static RecorderThread,
    /// The thread's number in the rank.
    pub number: u32,
    pub slot: &'static ThreadSlot,
    pub awaited: Option<AwaitedWords>,
    pub effects: CallEffects,
    pub op: Option<Op>,
    pub begun: CachedOperation,
    /// Of a poll: how many timed polls its long gaps have earned.
    pub timed_polls: Cell<u64>,
    pub prediction: CallPrediction,
}

impl CachedCall {
    #[inline(always)]
    pub fn is_current(&self) -> bool {
        self.epoch == EPOCH.load(Relaxed)
    }

    /// Whether a call to its function `F` has the same arguments, as far as they matter.
    #[inline(always)]
    pub fn has_arguments<const F: usize>(&self, arguments: &RawArguments) -> bool {
        let CallSignature { ints: [a, b, c], handles: [d, e], .. } = self.signature;
        CallSignature::arguments::<F>(arguments).is_none_or(|(ints, handles)| {
            ints[0] == a && ints[1] == b && ints[2] == c && handles[0] == d && handles[1] == e
        })
    }
}

/// One thread's cached calls. They are written only by [`learn`], which no call that uses one can lead to: a
/// callback's calls neither use nor learn any. No recent request refers to them then, as that is the ordinary way.
pub struct CallCache {
    pub paths: PathMemo,
    calls: Box<[UnsafeCell<Option<CachedCall>>; 1 << BITS]>,
}

impl CallCache {
    /// The tables are made on the heap, as the thread's stack may be small.
    pub fn boxed() -> Box<Self> {
        let calls: Box<[_]> = std::iter::repeat_with(UnsafeCell::default).take(1 << BITS).collect();
        Box::new(Self { paths: PathMemo::default(), calls: calls.try_into().expect("the lengths agree") })
    }
}

/// Remembers a call that has just been written. `op` is its only one, if it had any.
pub fn learn(
    recorder: &mut Recorder,
    (tool, thread): (&'static AttachedRecorder, &'static RecorderThread),
    signature: CallSignature,
    stamp: &CallStamp,
    op: Option<(Op, CommScope)>,
    is_poll: bool,
) {
    let (op, scope) = op.unzip();
    let usable = thread.callback_stack.get() == 0;
    let Some(effects) = usable.then(|| recorder.journal.effects(stamp, op.as_ref(), is_poll)).flatten()
    else {
        return;
    };
    let cached_call = CachedCall {
        signature,
        epoch: EPOCH.load(Relaxed),
        tool,
        thread,
        number: stamp.thread,
        slot: stamp.slot,
        awaited: stamp.slot.first_awaited(),
        effects,
        op,
        begun: CachedOperation::new(
            stamp.site,
            op.zip(scope).map(|(op, scope)| BegunOperation::of(&op, scope)).unwrap_or_default(),
        ),
        timed_polls: Cell::new(0),
        prediction: CallPrediction::default(),
    };
    // SAFETY: the table is this thread's, and no reference into it is alive; see `CallCache`.
    unsafe { *thread.call_cache().calls[signature.class()].get() = Some(cached_call) };
}

/// The thread's cached call with this signature. It must not be used once the ordinary way has been taken.
#[inline(always)]
pub fn find<'a, const F: usize>(
    thread: &'a RecorderThread,
    caller: &CallPathNode,
    arguments: &RawArguments,
) -> Option<&'a CachedCall> {
    let signature = CallSignature::of::<F>(caller, arguments);
    // SAFETY: the table is this thread's, and stays as it is while the result is used; see `CallCache`.
    let call = unsafe { &*thread.call_cache().calls[signature.class()].get() }.as_ref()?;
    let is_same = call.signature.place == signature.place && call.has_arguments::<F>(arguments);
    (is_same && call.is_current() && thread.callback_stack.get() == 0).then_some(call)
}
