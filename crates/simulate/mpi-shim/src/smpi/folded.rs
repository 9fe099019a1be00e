//! Allocations whose contents mean nothing, and which all ranks therefore fold onto the same few pages.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_int, c_void};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::{io, ptr, slice};

use rankscope_sim_client::folding::{self, ZONE};
use rankscope_sim_client::{self as client, clock, process};
use rankscope_sim_protocol::memory::PAGE;
use rankscope_sim_protocol::protocol::SharedMallocMode;

use super::{bytes, malloc};

#[derive(Clone, Copy)]
pub struct FoldedAllocation {
    pub len: usize,
    pub has_private_bytes: bool,
}

/// By address. A page that is never mapped follows each.
static ALLOCATIONS: Mutex<BTreeMap<usize, FoldedAllocation>> = Mutex::new(BTreeMap::new());

fn allocations() -> MutexGuard<'static, BTreeMap<usize, FoldedAllocation>> {
    ALLOCATIONS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn pages(len: usize) -> usize {
    len.max(1).next_multiple_of(PAGE as usize)
}

fn sharing() -> SharedMallocMode {
    process::settings()
        .filter(|_| process::is_rank())
        .map_or(SharedMallocMode::Nothing, |settings| settings.sharing)
}

/// The block that everything is folded onto.
fn block() -> Option<Range<usize>> {
    static BLOCK: OnceLock<Option<Range<usize>>> = OnceLock::new();
    let find = || {
        let len = pages(process::settings()?.shared_block as usize);
        client::named(b"folded", len).map(|start| start.addr().get()..start.addr().get() + len)
    };
    BLOCK.get_or_init(find).clone()
}

/// Allocates as `smpi/shared-malloc` says. `place` tells one caller from another.
pub fn allocate(len: usize, place: impl FnOnce() -> Vec<u8>) -> *mut c_void {
    match sharing() {
        SharedMallocMode::Global => fold(len, slice::from_ref(&(0..pages(len.min(ZONE.len())))), false),
        SharedMallocMode::Local => {
            client::named(&[b"region ", &place()[..]].concat(), pages(len.min(ZONE.len())))
                .map_or(ptr::null_mut(), |start| start.as_ptr().cast())
        }
        SharedMallocMode::Nothing => malloc::private(len),
    }
}

/// Null if there is no room. The ranges are in whole pages.
fn fold(len: usize, ranges: &[Range<usize>], has_private_bytes: bool) -> *mut c_void {
    let Some(start) = reserve(FoldedAllocation { len, has_private_bytes }) else { return ptr::null_mut() };
    let mapped = clock::unmeasured(|| map(start, len, ranges));
    if let Err(error) = mapped {
        release(start);
        let advice = "a larger smpi/shared-malloc-blocksize needs fewer of the vm.max_map_count mappings";
        eprintln!("rankscope: cannot share an allocation of {len} bytes: {error}; {advice}");
        return ptr::null_mut();
    }
    start as *mut c_void
}

fn reserve(allocation: FoldedAllocation) -> Option<usize> {
    let room = |len: usize| pages(len.min(ZONE.len())) + PAGE as usize;
    let (mut allocations, mut start) = (allocations(), ZONE.start);
    for (&taken, other) in allocations.iter() {
        if taken - start >= room(allocation.len) {
            break;
        }
        start = taken + room(other.len);
    }
    (start + room(allocation.len) <= ZONE.end).then(|| allocations.insert(start, allocation)).map(|_| start)
}

fn map(start: usize, len: usize, ranges: &[Range<usize>]) -> io::Result<()> {
    let block = block().ok_or(io::ErrorKind::OutOfMemory)?;
    let check = |mapped| if mapped == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(()) };
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_FIXED_NOREPLACE;
    // SAFETY: it replaces no mapping.
    check(unsafe {
        libc::mmap(start as *mut _, pages(len), libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0)
    })?;
    for range in ranges.iter().filter(|range| !range.is_empty()) {
        let mut offset = range.start;
        while offset < range.end {
            let within = offset % block.len();
            let (piece, target) =
                ((block.len() - within).min(range.end - offset), (start + offset) as *mut c_void);
            // SAFETY: with an old size of 0 it maps shared pages a second time, here over our own new mapping.
            // Filling the page tables now is many times quicker than a fault for each page, which would also pass
            // for the program's computation.
            unsafe {
                let source = (block.start + within) as *mut c_void;
                check(libc::mremap(source, 0, piece, libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED, target))?;
                libc::madvise(target, piece, libc::MADV_POPULATE_READ);
            }
            offset += piece;
        }
        folding::add(start + range.start..start + range.end);
    }
    Ok(())
}

/// The allocation that begins at an address.
pub fn find(start: usize) -> Option<FoldedAllocation> {
    allocations().get(&start).copied()
}

/// Frees the allocation that begins at an address, and tells whether there is one.
pub fn release(start: usize) -> bool {
    let mut allocations = allocations();
    let Some(FoldedAllocation { len, .. }) = allocations.remove(&start) else { return false };
    folding::remove(start..start + pages(len));
    // SAFETY: the program is done with it.
    unsafe { libc::munmap(start as *mut _, pages(len)) };
    true
}

#[unsafe(no_mangle)]
unsafe extern "C" fn smpi_shared_malloc(len: usize, file: *const c_char, line: c_int) -> *mut c_void {
    // SAFETY: the file's name is a C string.
    allocate(len, || [unsafe { bytes(file) }, &line.to_le_bytes()].concat())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn smpi_shared_malloc_partial(
    len: usize,
    offsets: *const usize,
    count: c_int,
) -> *mut c_void {
    if sharing() == SharedMallocMode::Nothing {
        return malloc::private(len);
    }
    // SAFETY: the caller has two offsets for each range.
    let offsets = if count > 0 { unsafe { slice::from_raw_parts(offsets, 2 * count as usize) } } else { &[] };
    if !offsets.is_sorted() || offsets.last().is_some_and(|&end| end > len) {
        let why = format!(
            "SMPI_PARTIAL_SHARED_MALLOC needs increasing offsets within its {len} bytes, not {offsets:?}"
        );
        client::abort(1, &why);
    }
    let page = PAGE as usize;
    let whole_pages =
        |&[start, end]: &[usize; 2]| start.div_ceil(page).saturating_mul(page)..end / page * page;
    fold(len, &offsets.as_chunks().0.iter().map(whole_pages).collect::<Vec<_>>(), true)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn smpi_shared_free(memory: *mut c_void) {
    // SAFETY: the caller is done with it.
    unsafe { malloc::free(memory) }
}
