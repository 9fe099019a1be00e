//! Finding a call of MPI that the compiler has made a jump, as the last act of a function. The stack then shows only
//! that function's caller, so the jump is searched for in the code that the caller called.

use std::ffi::CStr;
use std::mem::MaybeUninit;

use rankscope_format::Module;

use crate::known_modules::{self, KnownModule, ModuleRole};
use crate::machine_code::{BranchTarget, native};
use crate::modules::ModuleImage;
use crate::{CodeFrame, frame_rule};

/// How many functions in a row may end in a jump, and how large each may be.
const CHAIN: usize = 3;
const LARGEST_FUNCTION: u64 = 32 << 10;

/// The frames that are missing between `function` and the call that returns to `address`, the innermost first.
pub fn missing_frames(module: &KnownModule, address: usize, function: &str) -> Vec<CodeFrame> {
    let code = address.checked_sub(8).and_then(|start| bytes(module, start)?.first_chunk());
    let callee = code.and_then(|code| follow(module, native::call_before(code, address)?));
    callee.and_then(|callee| jumps(callee, function, CHAIN)).unwrap_or_default()
}

/// The jumps by which the function that begins at `start` reaches `function`.
fn jumps(start: usize, function: &str, chain: usize) -> Option<Vec<CodeFrame>> {
    let module = known_modules::containing(start).filter(|module| !is_mpi(module))?;
    let (_, extent) = frame_rule::at(&module.loaded, module.own_address(start))?;
    let len = extent.end - extent.start;
    (chain > 0 && extent.start == module.own_address(start) && len <= LARGEST_FUNCTION).then_some(())?;
    let code = bytes(&module, start)?.get(..len as usize)?;
    // Bytes that only look like a jump lead nowhere, or not to `function`.
    let mut found = (0..code.len()).step_by(native::ALIGNMENT).filter_map(|at| {
        let (end, target) = native::jump_at(&code[at..], start + at)?;
        let target = follow(&module, target)?;
        (!(start..start + code.len()).contains(&target)).then_some(())?;
        let inner = if is_entry(target, function) { Vec::new() } else { jumps(target, function, chain - 1)? };
        Some((inner, end))
    });
    let (mut frames, end) = found.next()?;
    // Which of several jumps was taken is not known, so the function's first line stands for them.
    frames.push(module.frame(if found.next().is_some() { start + 1 } else { end }));
    Some(frames)
}

fn is_mpi(module: &KnownModule) -> bool {
    module.role == ModuleRole::Boundary
        || Module::stem(&module.loaded.name.to_string_lossy()).starts_with("libmpi")
}

/// Whether `address` is the start of `function`, in the spelling of any language.
fn is_entry(address: usize, function: &str) -> bool {
    if !known_modules::containing(address).is_some_and(|module| is_mpi(&module)) {
        return false;
    }
    let mut found = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: `dladdr` fills the record, which is valid as zeros, and the name in it is null or a C string.
    let name = unsafe {
        libc::dladdr(address as *const _, found.as_mut_ptr());
        found
            .assume_init()
            .dli_sname
            .as_ref()
            .map(|name| CStr::from_ptr(name).to_string_lossy().to_lowercase())
    };
    let name = name.unwrap_or_default();
    let rest = name.trim_start_matches('p').strip_prefix(&function.to_lowercase());
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
}

fn bytes(module: &KnownModule, address: usize) -> Option<&[u8]> {
    module.loaded.bytes_at(module.own_address(address))
}

/// The address that a branch leads to, past any stub of the PLT.
fn follow(module: &KnownModule, target: BranchTarget) -> Option<usize> {
    let stored_at = |slot| bytes(module, slot)?.first_chunk().copied().map(usize::from_le_bytes);
    match target {
        BranchTarget::StoredAt(slot) => stored_at(slot),
        BranchTarget::Address(address) => {
            native::stub_slot(bytes(module, address)?, address).map_or(Some(address), stored_at)
        }
    }
}
