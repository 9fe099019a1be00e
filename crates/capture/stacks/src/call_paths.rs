//! The path of calls that leads to an MPI function, found in a few nanoseconds a frame.
//!
//! Paths form a tree that grows from each MPI function towards `main`. A node keeps the unwind rule of its return
//! address, so following a known path takes one load from the stack and one comparison for each frame. Nodes are never
//! changed or freed, so threads share the tree without a lock, and a node's address identifies its path.

use std::ffi::{c_int, c_void};
use std::mem::transmute;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::frame_rule::{self, FrameRegisters, FrameRule};
use crate::known_modules::{self, ModuleRole};
use crate::python::{OwnInterpreter, OwnMemory};
use crate::{CodeFrame, ThreadStack, tail_calls};

/// Enough to get out of PETSc's or Global Arrays' layers and into the program.
pub const DEFAULT_DEPTH: usize = 8;
pub const MAX_DEPTH: usize = 64;
/// How many of mpi4py's frames a path may pass through.
const BINDING_FRAMES: usize = 16;
/// Past this many nodes, paths end where they are new.
const NODE_LIMIT: usize = 100_000;
const RECENT_BITS: u32 = 10;

static DEPTH: AtomicUsize = AtomicUsize::new(DEFAULT_DEPTH);
/// All nodes by their `inner` and `key`, and a cache in front of that.
static NODES: Mutex<FxHashMap<(usize, u64), &CallPathNode>> =
    Mutex::new(FxHashMap::with_hasher(FxBuildHasher));
static RECENT: [AtomicPtr<CallPathNode>; 1 << RECENT_BITS] = [const { AtomicPtr::new(ptr::null_mut()) }; _];
static NODE_COUNT: AtomicUsize = AtomicUsize::new(0);
static UNLOADS: AtomicU64 = AtomicU64::new(0);
/// The process that made the latest node. In a child that it has forked, the locks may be held for good.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// The registers as a function is entered.
#[derive(Clone, Copy)]
pub struct CallerRegisters {
    pub sp: usize,
    pub bp: usize,
    /// The return address, on a processor with a link register. On others it is at `sp`.
    pub link: usize,
}

impl CallerRegisters {
    /// # Safety
    /// This thread has entered a function with these registers, and it has yet to return.
    #[inline(always)]
    pub(crate) unsafe fn of_caller(self) -> FrameRegisters {
        let (pc, sp) = match frame_rule::HAS_LINK_REGISTER {
            true => (frame_rule::unsigned(self.link as u64), self.sp),
            // SAFETY: the caller's promise.
            false => (unsafe { *(self.sp as *const u64) }, self.sp + 8),
        };
        FrameRegisters { pc, sp: sp as u64, bp: self.bp as u64, link: 0 }
    }
}

/// Is told what a walk up the stack reads.
pub(crate) trait StackObserver {
    /// With another value at this address, the path might be another.
    fn decided_by(&mut self, _address: u64, _value: u64) {}
    fn restored_bp(&mut self, _address: u64, _value: u64) {}
    fn used_bp(&mut self) {}
}

impl StackObserver for () {}

/// A path from an MPI function outwards, as far as one frame.
pub struct CallPathNode {
    /// The address of the node that it extends, or of the MPI function's name.
    inner: usize,
    /// The return address, or what identifies a line of a script.
    key: u64,
    rule: FrameRule,
    /// The script's frames come next.
    leads_to_script: bool,
    /// The first node that extended this one. Most have no other.
    first_caller: AtomicPtr<Self>,
    extends: Option<&'static Self>,
    /// More than one after a tail call, and none where the path ends.
    frames: Vec<CodeFrame>,
    is_binding: bool,
    /// How many of the path's frames are the program's, and how many it has in all.
    depth: usize,
    length: usize,
}

/// Stands for any path on which looking up a frame has failed.
static NO_PATH: CallPathNode = CallPathNode::bare(0, 0);

/// Sets how many frames of the program's a path has at most. Call it before the first [`CallPathNode::find`].
pub fn set_depth(depth: usize) {
    DEPTH.store(depth.clamp(1, MAX_DEPTH), Relaxed);
}

/// What a library that finds call paths exports as `dlclose`. Another library may come to have the addresses of the one
/// that goes, so the paths through it must go too.
///
/// # Safety
/// As for the C library's `dlclose`.
pub unsafe fn close_library(handle: *mut c_void) -> c_int {
    // SAFETY: the name is a C string, and the symbol is that function or null. `errno` is the thread's own.
    unsafe {
        let next = libc::dlsym(libc::RTLD_NEXT, c"dlclose".as_ptr());
        let next = transmute::<*mut c_void, Option<unsafe extern "C" fn(*mut c_void) -> c_int>>(next);
        let (result, errno) = (next.map_or(0, |next| next(handle)), *libc::__errno_location());
        if OWNER.load(Relaxed) == std::process::id() && known_modules::forget_unloaded() {
            let mut nodes = nodes();
            nodes.clear();
            UNLOADS.fetch_add(1, Release);
            RECENT.iter().for_each(|place| place.store(ptr::null_mut(), Release));
        }
        *libc::__errno_location() = errno;
        result
    }
}

/// How often all paths have been forgotten.
#[inline(always)]
pub(crate) fn unloads() -> u64 {
    UNLOADS.load(Relaxed)
}

fn nodes() -> MutexGuard<'static, FxHashMap<(usize, u64), &'static CallPathNode>> {
    NODES.lock().unwrap_or_else(PoisonError::into_inner)
}

#[inline(always)]
fn load(place: &AtomicPtr<CallPathNode>) -> Option<&'static CallPathNode> {
    // SAFETY: the pointer is null or to a node, and those last for ever.
    unsafe { place.load(Acquire).as_ref() }
}

#[inline(always)]
fn recent(inner: usize, key: u64) -> &'static AtomicPtr<CallPathNode> {
    &RECENT[((inner as u64 ^ key.rotate_left(20)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        >> (u64::BITS - RECENT_BITS)) as usize]
}

/// The node with these fields. `make` runs without a lock, and neither its panic nor `errno` gets out.
#[inline(always)]
fn node(
    inner: usize,
    key: u64,
    make: impl FnOnce(CallPathNode) -> Option<CallPathNode>,
) -> Option<&'static CallPathNode> {
    #[inline(never)]
    fn slowly(
        inner: usize,
        key: u64,
        make: impl FnOnce(CallPathNode) -> Option<CallPathNode>,
    ) -> Option<&'static CallPathNode> {
        let known = nodes().get(&(inner, key)).copied();
        let found = known.or_else(|| {
            let made =
                panic::catch_unwind(AssertUnwindSafe(|| make(CallPathNode::bare(inner, key)))).ok()??;
            NODE_COUNT.fetch_add(1, Relaxed);
            OWNER.store(std::process::id(), Relaxed);
            Some(*nodes().entry((inner, key)).or_insert_with(|| Box::leak(Box::new(made))))
        })?;
        recent(inner, key).store(ptr::from_ref(found).cast_mut(), Release);
        Some(found)
    }
    load(recent(inner, key)).filter(|node| node.inner == inner && node.key == key).or_else(|| {
        // SAFETY: this is the address of the thread's own `errno`.
        let (errno, saved) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
        let found = slowly(inner, key, make);
        // SAFETY: as above.
        unsafe { *errno = saved };
        found
    })
}

impl CallPathNode {
    const fn bare(inner: usize, key: u64) -> Self {
        Self {
            inner,
            key,
            rule: FrameRule::Unknown,
            leads_to_script: false,
            first_caller: AtomicPtr::new(ptr::null_mut()),
            extends: None,
            frames: Vec::new(),
            is_binding: false,
            depth: 0,
            length: 0,
        }
    }

    /// The path of a call whose caller is not known.
    pub const fn none() -> &'static Self {
        &NO_PATH
    }

    /// The path that has led this thread to `function`.
    ///
    /// # Safety
    /// `registers` are those with which this thread has entered a function that has yet to return.
    #[inline(always)]
    pub unsafe fn find(
        function: &'static str,
        registers: CallerRegisters,
        stack: &ThreadStack,
    ) -> &'static Self {
        // SAFETY: the caller's promise.
        unsafe { Self::walk(function, registers.of_caller(), stack, &mut ()) }.with_script()
    }

    /// The native part of the path.
    ///
    /// # Safety
    /// `frame` is one of this thread's, and has yet to return.
    #[inline(always)]
    pub(crate) unsafe fn walk(
        function: &'static str,
        mut frame: FrameRegisters,
        stack: &ThreadStack,
        observer: &mut impl StackObserver,
    ) -> &'static Self {
        let (mut path, readable) = (Self::of_call(function, frame.pc as usize), stack.above(frame.sp));
        loop {
            if path.rule.uses_bp() {
                observer.used_bp();
            }
            let mut reads_before_bp = path.rule.reads_before_bp();
            let caller = path.rule.caller(frame, |address| {
                // SAFETY: all of the thread's stack above its stack pointer is mapped.
                let value = readable
                    .contains(&address)
                    .then(|| unsafe { (address as *const u64).read_unaligned() })?;
                match reads_before_bp.checked_sub(1) {
                    Some(left) => {
                        reads_before_bp = left;
                        observer.decided_by(address, value);
                    }
                    None => observer.restored_bp(address, value),
                }
                Some(value)
            });
            let Some(caller) = caller else { return path };
            let Some(longer) = path.extended(caller.pc, move |node| node.native(None)) else { return path };
            (path, frame) = (longer, caller);
        }
    }

    #[inline(always)]
    pub(crate) fn with_script(&'static self) -> &'static Self {
        if self.leads_to_script { self.through_script() } else { self }
    }

    /// The path that has only the call which returns to `address`.
    #[inline(always)]
    pub fn of_call(function: &'static str, address: usize) -> &'static Self {
        node(function.as_ptr().addr(), address as u64, move |node| Some(node.native(Some(function))))
            .unwrap_or(&NO_PATH)
    }

    #[inline(always)]
    fn extended(&'static self, key: u64, describe: impl FnOnce(Self) -> Self) -> Option<&'static Self> {
        load(&self.first_caller).filter(|first| first.key == key).or_else(|| {
            let longer = node(ptr::from_ref(self).addr(), key, move |node| {
                let node = Self { extends: Some(self), depth: self.depth, length: self.length, ..node };
                (NODE_COUNT.load(Relaxed) < NODE_LIMIT).then(|| describe(node))
            })?;
            if self.first_caller.load(Relaxed).is_null() {
                self.first_caller.store(ptr::from_ref(longer).cast_mut(), Release);
            }
            Some(longer)
        })
    }

    /// Fills in the node of a return address. The innermost is given its MPI function.
    #[cold]
    fn native(mut self, function: Option<&str>) -> Self {
        let address = self.key as usize;
        let Some(module) = known_modules::containing(address.wrapping_sub(1)) else { return self };
        self.leads_to_script = module.role == ModuleRole::Interpreter;
        self.is_binding = self.leads_to_script || module.role == ModuleRole::Binding;
        // A callback that ends in a jump to MPI leaves only the frame of its wrapper in this library.
        if let Some(function) = function.filter(|_| module.role != ModuleRole::Boundary) {
            self.frames = tail_calls::missing_frames(&module, address, function);
        } else if self.leads_to_script || module.role == ModuleRole::Boundary {
            return self;
        }
        self.frames.push(module.frame(address));
        self.length += self.frames.len();
        self.depth += if self.is_binding { 0 } else { self.frames.len() };
        let depth = DEPTH.load(Relaxed);
        if !self.leads_to_script && self.depth < depth && self.length < depth + BINDING_FRAMES {
            let rule = frame_rule::at(&module.loaded, module.own_address(address) - 1);
            self.rule = rule.map_or(FrameRule::Unknown, |(rule, _)| rule);
        }
        self
    }

    #[inline(never)]
    fn through_script(&'static self) -> &'static Self {
        let Some((python, thread)) =
            OwnInterpreter::find().and_then(|it| Some((it.reader, it.thread_state()?)))
        else {
            return self;
        };
        // SAFETY: the frames are this thread's, which changes none of them meanwhile, and they hold their code.
        let (memory, mut path) = (unsafe { OwnMemory::new() }, self);
        for position in python.frames(&memory, thread).take(DEPTH.load(Relaxed).saturating_sub(self.depth)) {
            let frames = || python.describe(&memory, position).into_iter().collect();
            let Some(longer) = path.extended(position.key, |node| Self { frames: frames(), ..node }) else {
                break;
            };
            path = longer;
        }
        path
    }

    /// The innermost first. Those of mpi4py are left out if the script's are known.
    pub fn frames(&'static self) -> Vec<&'static CodeFrame> {
        let mut nodes: Vec<_> = std::iter::successors(Some(self), |node| node.extends).collect();
        if nodes.iter().flat_map(|node| &node.frames).any(|frame| frame.script_function.is_some()) {
            nodes.retain(|node| !node.is_binding);
        }
        nodes.into_iter().rev().flat_map(|node| &node.frames).take(DEPTH.load(Relaxed)).collect()
    }
}
