//! The beginnings and ends of MPI calls, and of the rank's use of MPI.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, ptr, slice};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::process::{self, this};
use super::turn::{Link, THREAD, lock};
use super::{Comm, clock};
use crate::WorldRank;
use crate::protocol::{Command, Stop};

/// Past this many sites, new ones are counted under their function alone.
const SITE_LIMIT: usize = 50_000;

pub(super) struct Sites {
    /// By the address of the function's name and the return address.
    numbers: FxHashMap<(usize, usize), u32>,
    /// The path of each module that has made a call, by its bias.
    paths: Vec<(usize, String)>,
}

impl Sites {
    pub const fn new() -> Self {
        Self { numbers: FxHashMap::with_hasher(FxBuildHasher), paths: Vec::new() }
    }
}

/// An MPI call that lasts until this is dropped.
#[must_use]
pub struct Call {
    is_counted: bool,
}

/// Begins a call of `function` (the C name, `_c` forms under their base name) that returns to
/// `return_address`. It charges the computation since the last call. A call inside another, made from a
/// callback, is recorded as nested. Before [`init`] and after [`finalize`] it does no harm.
#[inline]
pub fn enter(function: &'static str, return_address: usize) -> Call {
    begin(Some((function, return_address)))
}

/// Begins a call that takes its time but is left out of the run, as one straight to `PMPI_` is.
pub fn enter_hidden() -> Call {
    begin(None)
}

/// Whether this thread is in an MPI call, or in this crate.
pub fn is_in_call() -> bool {
    THREAD.with(|thread| thread.depth.get() > 0 || thread.is_inside.get())
}

fn begin(site: Option<(&'static str, usize)>) -> Call {
    if !process::is_simulated() {
        return Call { is_counted: false };
    }
    if let Some((function, _)) = site.filter(|_| clock::is_sampling()) {
        clock::end_sample();
        abort(1, &format!("{function} was called in the body of an SMPI_SAMPLE, which is skipped at times"));
    }
    let is_outermost = THREAD.with(|thread| thread.depth.replace(thread.depth.get() + 1)) == 0;
    let computed = if is_outermost { clock::end_burst() } else { 0.0 };
    let mut link = lock();
    link.charge(computed);
    let site = site.map(|(function, caller)| link.site(function, caller));
    link.note(Command::Enter { site });
    Call { is_counted: true }
}

impl Drop for Call {
    fn drop(&mut self) {
        if !self.is_counted {
            return;
        }
        let is_outermost = THREAD.with(|thread| thread.depth.replace(thread.depth.get() - 1)) == 1;
        let mut link = lock();
        link.note(Command::Leave);
        if is_outermost && process::is_rank() {
            link.make_way();
            drop(link);
            clock::begin_burst();
        }
    }
}

impl Link {
    #[inline]
    pub(super) fn site(&mut self, function: &'static str, caller: usize) -> u32 {
        let known = self.sites.numbers.get(&(function.as_ptr().addr(), caller)).copied();
        known.unwrap_or_else(|| add_site(self, function, caller))
    }
}

#[cold]
fn add_site(link: &mut Link, function: &'static str, caller: usize) -> u32 {
    let caller = if link.sites.numbers.len() < SITE_LIMIT { caller } else { 0 };
    let number = link.sites.numbers.len() as u32;
    let found = *link.sites.numbers.entry((function.as_ptr().addr(), caller)).or_insert(number);
    if found == number {
        let (module, address) = locate(&mut link.sites.paths, caller).unwrap_or_default();
        link.note(Command::Site { function: function.into(), module, address });
    }
    found
}

/// The file that holds an address, and the address in that file's own terms.
fn locate(paths: &mut Vec<(usize, String)>, address: usize) -> Option<(String, u64)> {
    struct Search {
        address: usize,
        found: Option<(usize, PathBuf)>,
    }
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _size: usize, search: *mut c_void) -> c_int {
        // SAFETY: the loader describes a module that stays during this call, and `search` is the one below.
        let (info, search, segments, name) = unsafe {
            let info = &*info;
            let segments = slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            (info, &mut *search.cast::<Search>(), segments, CStr::from_ptr(info.dlpi_name))
        };
        let offset = (search.address as u64).wrapping_sub(info.dlpi_addr);
        let holds = |it: &libc::Elf64_Phdr| {
            it.p_type == libc::PT_LOAD && offset.wrapping_sub(it.p_vaddr) < it.p_memsz
        };
        if segments.iter().any(holds) {
            let name = if name.is_empty() { c"/proc/self/exe" } else { name };
            search.found = Some((info.dlpi_addr as usize, OsStr::from_bytes(name.to_bytes()).into()));
        }
        search.found.is_some().into()
    }
    let mut search = Search { address, found: None };
    // SAFETY: `visit` expects a `Search`.
    unsafe { libc::dl_iterate_phdr(Some(visit), ptr::from_mut(&mut search).cast()) };
    let (bias, name) = search.found?;
    let index = paths.iter().position(|known| known.0 == bias).unwrap_or_else(|| {
        paths.push((bias, fs::canonicalize(&name).unwrap_or(name).to_string_lossy().into_owned()));
        paths.len() - 1
    });
    Some((paths[index].1.clone(), (address - bias) as u64))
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
    let (process, mut link) = (this(), lock());
    let (rank, size) = identity();
    if link.host.is_none() {
        process.join();
        link.assume_turn();
        link.define_first(rank, size);
        link.stop(Stop::Init);
    }
    let host = link.host.clone().expect("it comes with the answer");
    Identity { rank, size, world: Comm::WORLD, alone: Comm::ALONE, host: host.number, host_name: host.name }
}

/// This rank and the size of the world, which are known before [`init`].
pub fn identity() -> (WorldRank, u32) {
    (this().rank, this().memory.header().ranks.load(Relaxed))
}

/// Stops until all ranks have called it.
pub fn finalize() {
    lock().stop(Stop::Finalize);
}

/// Ends the simulation with this exit status. `why` is shown to the user, unless it is empty.
pub fn abort(status: i32, why: &str) -> ! {
    // SAFETY: a null stream stands for all.
    unsafe { libc::fflush(ptr::null_mut()) };
    if process::is_rank() {
        let mut link = lock();
        if link.host.is_some() {
            link.last_words(Command::Abort { status, why: why.into() });
        }
    }
    if !why.is_empty() {
        process::say(why);
    }
    process::exit(status)
}
