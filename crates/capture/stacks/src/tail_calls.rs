//! Finding a call of MPI that the compiler has made a jump, as the last act of a function. The stack then shows only
//! that function's caller, so the jump is searched for in the code that the caller called.

use std::ffi::CStr;
use std::mem::MaybeUninit;

use rankscope_format::Module;

use crate::known_modules::{self, KnownModule, ModuleRole};
use crate::modules::ModuleImage;
use crate::{CodeFrame, frame_rule};

/// How many functions in a row may end in a jump, and how large each may be.
const CHAIN: usize = 3;
const LARGEST_FUNCTION: u64 = 32 << 10;

/// The frames that are missing between `function` and the call that returns to `address`, the innermost first.
pub fn missing_frames(module: &KnownModule, address: usize, function: &str) -> Vec<CodeFrame> {
    let call = address.checked_sub(6).and_then(|start| bytes(module, start)?.first_chunk());
    let callee = match call {
        Some(&[_, 0xe8, a, b, c, d]) => through_stub(module, relative(address, [a, b, c, d])),
        Some(&[0xff, 0x15, a, b, c, d]) => pointer(module, relative(address, [a, b, c, d])),
        _ => None,
    };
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
    let mut found = (0..code.len()).filter_map(|at| {
        let end = |len: usize| start + at + len;
        let (end, target) = match code[at..] {
            [0xe9, a, b, c, d, ..] => (end(5), through_stub(&module, relative(end(5), [a, b, c, d]))?),
            [0x0f, 0x80..=0x8f, a, b, c, d, ..] => {
                (end(6), through_stub(&module, relative(end(6), [a, b, c, d]))?)
            }
            [0xff, 0x25, a, b, c, d, ..] => (end(6), pointer(&module, relative(end(6), [a, b, c, d]))?),
            [0xeb, distance, ..] => (end(2), end(2).wrapping_add_signed((distance as i8).into())),
            _ => return None,
        };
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

fn relative(end: usize, distance: [u8; 4]) -> usize {
    end.wrapping_add_signed(i32::from_le_bytes(distance) as isize)
}

fn pointer(module: &KnownModule, address: usize) -> Option<usize> {
    bytes(module, address)?.first_chunk().copied().map(usize::from_le_bytes)
}

/// Where code at `address` leads if it is a stub of the PLT, and else that address.
fn through_stub(module: &KnownModule, address: usize) -> Option<usize> {
    const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
    const BND: &[u8] = &[0xf2];
    let whole = bytes(module, address)?;
    let code =
        [ENDBR64, BND].into_iter().fold(whole, |code, prefix| code.strip_prefix(prefix).unwrap_or(code));
    match *code {
        [0xff, 0x25, a, b, c, d, ..] => {
            pointer(module, relative(address + whole.len() - code.len() + 6, [a, b, c, d]))
        }
        _ => Some(address),
    }
}
