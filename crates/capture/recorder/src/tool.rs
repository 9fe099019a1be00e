//! The life of the recorder in a process.
//!
//! It is *loaded* into every process of a job, and does nothing in most. The first MPI call *attaches* it,
//! if the MPI is known. It is *stopped* for good by a fault, in a forked child, and in a rank
//! that cannot write its file. Stopped, it only forwards.

use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::sync::{Mutex, PoisonError};
use std::{env, ptr};

use rankscope_rank_buffer::{BufferLayout, RankBuffer, TickSource, note, settings, warn_once};
use rankscope_stacks::modules;

use crate::library::{FoundLibrary, MpiLibrary};
use crate::lock::{BiasedGuard, BiasedLock};
use crate::recorder::Recorder;
use crate::thread::{RecorderThread, ThreadMode};
use crate::transport::ToolQueries;
use crate::{absent, call_cache, link, srun};

/// What an attached recorder knows without its lock.
pub struct AttachedRecorder {
    pub mpi: MpiLibrary,
    pub clock: TickSource,
    pub folder: PathBuf,
    /// Whether the process has been found to be a rank, and has begun to open its file.
    pub joined: AtomicBool,
    /// Present if the library's performance variables are to be sampled.
    pub transport: Option<ToolQueries>,
    pub shared: &'static BufferLayout,
    thread_end: libc::pthread_key_t,
    recorder: BiasedLock<Recorder>,
}

/// Null before attaching and after stopping. The value is never freed.
static TOOL: AtomicPtr<AttachedRecorder> = AtomicPtr::new(ptr::null_mut());
static STOPPED: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub fn attached() -> Option<&'static AttachedRecorder> {
    // SAFETY: the pointer is null or comes from a leaked box.
    unsafe { TOOL.load(Acquire).as_ref() }
}

pub fn is_recording() -> bool {
    attached().is_some()
}

/// Whether it is attached or has stopped.
pub fn has_tried() -> bool {
    is_recording() || STOPPED.load(Relaxed)
}

/// The recorder, attached now if need be; `None` if calls are only to be forwarded.
#[inline(always)]
pub fn get(thread: &RecorderThread) -> Option<&'static AttachedRecorder> {
    attached().or_else(|| if STOPPED.load(Relaxed) { None } else { attach(thread) })
}

pub fn stop() {
    STOPPED.store(true, Relaxed);
    TOOL.store(ptr::null_mut(), Release);
    call_cache::forget_all();
}

#[cold]
fn attach(thread: &RecorderThread) -> Option<&'static AttachedRecorder> {
    static ATTACHING: Mutex<()> = Mutex::new(());
    let _inside = thread.enter(ThreadMode::Inside);
    thread.keeping_errno(|| {
        // All that needs the loader's lock comes before ours, which a library's constructor may be waiting for.
        let prepared = panic::catch_unwind(AssertUnwindSafe(|| AttachedRecorder::new(thread))).ok().flatten();
        let _attaching = ATTACHING.lock().unwrap_or_else(PoisonError::into_inner);
        match prepared {
            _ if attached().is_some() || STOPPED.load(Relaxed) => {}
            Some(tool) => TOOL.store(Box::leak(Box::new(tool)), Release),
            None => stop(),
        }
    });
    attached()
}

impl AttachedRecorder {
    fn new(thread: &RecorderThread) -> Option<Self> {
        // A panic is reported by `guarded`, as one line. This is our own copy of the standard library.
        panic::set_hook(Box::new(|_| {}));
        let found = FoundLibrary::search()?;
        hide_absent_functions(&found);
        let folder = PathBuf::from(env::var_os(settings::RUN)?);
        let Some(mpi) = MpiLibrary::recognise(&found) else {
            let text = format!(
                "the MPI library {} is not recognised (known: Open MPI, the MPICH family, the standard ABI), \
                 so the program runs unrecorded",
                found.path
            );
            warn_once(&folder, "unknown-mpi", &text);
            return None;
        };
        let no_memory = |error: &_| {
            warn_once(
                &folder,
                "memory",
                &format!("cannot map memory, so the program runs unrecorded: {error}"),
            )
        };
        let rank_buffer = RankBuffer::create().inspect_err(no_memory).ok()?;
        settings::number(settings::STACK_DEPTH).into_iter().for_each(rankscope_stacks::set_depth);
        let (shared, mut thread_end) = (rank_buffer.shared(), 0);
        // SAFETY: the handlers are functions of this library, which is never unloaded.
        unsafe {
            (libc::pthread_key_create(&mut thread_end, Some(at_thread_end)) == 0).then_some(())?;
            libc::pthread_atfork(None, None, Some(in_forked_child));
        }
        Some(Self {
            mpi,
            clock: shared.clock(),
            folder,
            joined: AtomicBool::new(false),
            transport: env::var_os(settings::TRANSPORT).map(|_| ToolQueries::of(&found)),
            shared,
            thread_end,
            recorder: BiasedLock::new(Recorder::new(rank_buffer), thread.id()),
        })
    }

    /// Runs `work` under the lock. A panic in it, which is also how a failed write ends it, stops the
    /// recording; the result is then `None`.
    #[inline(always)]
    pub fn guarded<T>(
        &'static self,
        thread: &RecorderThread,
        work: impl FnOnce(&mut BiasedGuard<'static, Recorder>) -> T,
    ) -> Option<T> {
        self.guarded_with_recent(
            thread,
            #[inline(always)]
            |recorder| {
                if recorder.recent_requests.open != 0 {
                    recorder.settle_recent_requests();
                }
                work(recorder)
            },
        )
    }

    /// As [`Self::guarded`], but the recent requests stay out of the table.
    #[inline(always)]
    pub fn guarded_with_recent<T>(
        &'static self,
        thread: &RecorderThread,
        work: impl FnOnce(&mut BiasedGuard<'static, Recorder>) -> T,
    ) -> Option<T> {
        let _errno = thread.keep_errno();
        let mut recorder = self.recorder.lock(thread.id());
        if STOPPED.load(Relaxed) {
            return None;
        }
        let mut result = None;
        let finished = panic::catch_unwind(AssertUnwindSafe(
            #[inline(always)]
            || result = Some(work(&mut recorder)),
        ));
        if let Err(cause) = finished {
            self.give_up(cause);
        }
        result
    }

    /// The recorder, for work that can neither panic nor make a system call, if no other thread uses MPI.
    #[inline(always)]
    pub fn unguarded(&'static self, thread: &RecorderThread) -> Option<BiasedGuard<'static, Recorder>> {
        self.recorder.lock_as_owner(thread.id())
    }

    #[cold]
    fn give_up(&self, cause: Box<dyn std::any::Any + Send>) {
        let text = cause
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(cause.downcast_ref().copied())
            .unwrap_or("a fault");
        stop();
        self.shared.set_fault(text);
        warn_once(&self.folder, "write", &format!("recording stopped, and the program goes on: {text}"));
    }

    /// Arranges for this thread's slot to be given back when it ends.
    pub fn watch_thread(&self) {
        // SAFETY: the key is ours. Any value but null makes its destructor run.
        unsafe { libc::pthread_setspecific(self.thread_end, ptr::dangling()) };
    }
}

fn hide_absent_functions(found: &FoundLibrary) {
    static HIDDEN: AtomicBool = AtomicBool::new(false);
    let exists = |name: &_| found.symbol(name).or_else(|| link::symbol(libc::RTLD_NEXT, name)).is_some();
    if !HIDDEN.swap(true, Relaxed) {
        absent::withdraw_exports(exists);
        absent::clear_weak_references(exists);
    }
}

unsafe extern "C" fn at_thread_end(_: *mut c_void) {
    let thread = RecorderThread::current();
    if let (Some(tool), Some((number, _))) = (attached(), thread.slot.get()) {
        let _inside = thread.enter(ThreadMode::Inside);
        tool.guarded(thread, |recorder| recorder.journal.release_thread(number));
    }
    // SAFETY: the thread has left all its calls, and the recorder has closed its recent requests or has stopped.
    unsafe { thread.release() };
}

/// The child shares the rank buffer, so it must leave it alone. If its parent was no rank yet, it may become one.
unsafe extern "C" fn in_forked_child() {
    if attached().is_some_and(|tool| tool.joined.load(Relaxed)) {
        stop();
    }
    TOOL.store(ptr::null_mut(), Release);
    RecorderThread::current().slot.set(None);
}

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = at_load;

static LOADED_NS: AtomicU64 = AtomicU64::new(0);

/// When this process started, on the wall clock.
pub fn loaded_ns() -> u64 {
    LOADED_NS.load(Relaxed)
}

extern "C" fn at_load() {
    LOADED_NS.store(rankscope_rank_buffer::nanoseconds(libc::CLOCK_REALTIME), Relaxed);
    let _ = RecorderThread::current().keeping_errno(|| {
        panic::catch_unwind(|| {
            srun::adapt_options();
            note_openshmem();
            match link::symbol(libc::RTLD_NEXT, c"MPI_Init").and_then(|_| FoundLibrary::search()) {
                Some(found) => hide_absent_functions(&found),
                None => {
                    absent::clear_weak_references(|name| link::symbol(libc::RTLD_NEXT, name).is_some());
                    // mpi4py takes this name for proof that an MPI is loaded, and would then guess its ABI wrong.
                    absent::withdraw_exports(|name| name != c"MPI_Get_version");
                }
            }
        })
    });
}

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = at_exit;

extern "C" fn at_exit() {
    let thread = RecorderThread::current();
    // An exit from inside MPI or a signal handler may have interrupted us. The flush daemon will drain the rank buffer.
    if thread.mode.get() != ThreadMode::Outside || STOPPED.load(Relaxed) {
        return;
    }
    let _inside = thread.enter(ThreadMode::Inside);
    match attached().filter(|tool| tool.joined.load(Relaxed)) {
        Some(tool) => drop(tool.guarded(thread, |recorder| recorder.journal.exit())),
        None => drop(panic::catch_unwind(explain_unseen_mpi)),
    }
}

fn note_openshmem() -> Option<bool> {
    link::symbol(libc::RTLD_NEXT, c"shmem_init")?;
    let text = "the program uses OpenSHMEM, which is not supported: its calls are not recorded";
    Some(note(env::var_os(settings::RUN)?.as_ref(), "openshmem", text))
}

/// Says why the run is empty, if this process has used MPI without coming through us.
fn explain_unseen_mpi() -> Option<()> {
    let folder = PathBuf::from(env::var_os(settings::RUN)?);
    modules::loaded().iter().find(|module| module.name.to_string_lossy().contains("/libmpi"))?;
    MpiLibrary::recognise(&FoundLibrary::search()?).filter(MpiLibrary::was_initialized)?;
    let text = "the program used MPI, but its calls went round the recorder: it called only PMPI_ names, \
                or has another tool in front";
    note(&folder, "unseen", text).then_some(())
}
