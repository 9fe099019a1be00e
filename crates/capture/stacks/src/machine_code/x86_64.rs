//! x86-64's instructions. They differ in length, so bytes may only look like one.

use super::BranchTarget;

/// Instructions begin at multiples of this.
pub const ALIGNMENT: usize = 1;

fn relative(end: usize, distance: [u8; 4]) -> usize {
    end.wrapping_add_signed(i32::from_le_bytes(distance) as isize)
}

/// Whether `code` can end in a call: to an address, or through a register or memory.
pub fn ends_in_call(code: &[u8; 8]) -> bool {
    let is_indirect = |len: usize| code[8 - len] == 0xff && code[9 - len] & 0x38 == 0x10;
    code[3] == 0xe8 || [2, 3, 4, 6, 7].into_iter().any(is_indirect)
}

/// The target of the call that `code` ends in, at the address `end`.
pub fn call_before(code: &[u8; 8], end: usize) -> Option<BranchTarget> {
    match *code {
        [.., 0xe8, a, b, c, d] => Some(BranchTarget::Address(relative(end, [a, b, c, d]))),
        [.., 0xff, 0x15, a, b, c, d] => Some(BranchTarget::StoredAt(relative(end, [a, b, c, d]))),
        _ => None,
    }
}

/// The end and the target of the jump that `code` begins with, at the address `start`.
pub fn jump_at(code: &[u8], start: usize) -> Option<(usize, BranchTarget)> {
    let direct = |len, distance| (start + len, BranchTarget::Address(relative(start + len, distance)));
    Some(match *code {
        [0xe9, a, b, c, d, ..] => direct(5, [a, b, c, d]),
        [0x0f, 0x80..=0x8f, a, b, c, d, ..] => direct(6, [a, b, c, d]),
        [0xeb, distance, ..] => direct(2, i32::from(distance as i8).to_le_bytes()),
        [0xff, 0x25, a, b, c, d, ..] => {
            (start + 6, BranchTarget::StoredAt(relative(start + 6, [a, b, c, d])))
        }
        _ => return None,
    })
}

/// If `code` at the address `start` is a stub of the PLT: where its target is stored.
pub fn stub_slot(code: &[u8], start: usize) -> Option<usize> {
    const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
    const BND: &[u8] = &[0xf2];
    let jump =
        [ENDBR64, BND].into_iter().fold(code, |code, prefix| code.strip_prefix(prefix).unwrap_or(code));
    match jump_at(jump, start + code.len() - jump.len())? {
        (_, BranchTarget::StoredAt(slot)) => Some(slot),
        _ => None,
    }
}

/// The number of the system call that `code` ends in, where it is set as the C library does.
pub fn system_call_before(code: &[u8; 8]) -> Option<i64> {
    match *code {
        [.., 0xb8, a, b, c, d, 0x0f, 0x05] => Some(i32::from_le_bytes([a, b, c, d]).into()),
        [.., 0x31, 0xc0, 0x0f, 0x05] => Some(0),
        _ => None,
    }
}
