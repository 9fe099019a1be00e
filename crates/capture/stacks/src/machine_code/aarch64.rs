//! AArch64's instructions. The functions are those of [`super::x86_64`].

use super::BranchTarget;

pub const ALIGNMENT: usize = 4;

const B: u32 = 0x1400_0000;
const BL: u32 = 0x9400_0000;
const BTI_C: u32 = 0xd503_245f;
const SVC_0: u32 = 0xd400_0001;

fn word(code: &[u8], index: usize) -> Option<u32> {
    code.get(4 * index..)?.first_chunk().copied().map(u32::from_le_bytes)
}

/// The target of a `b` or a `bl` at `address`, whichever `opcode` is.
fn branch(instruction: u32, opcode: u32, address: usize) -> Option<BranchTarget> {
    let distance = ((instruction << 6) as i32 >> 4) as isize;
    (instruction & 0xfc00_0000 == opcode)
        .then(|| BranchTarget::Address(address.wrapping_add_signed(distance)))
}

pub fn ends_in_call(code: &[u8; 8]) -> bool {
    // The second is `blr`, with or without authentication.
    word(code, 1).is_some_and(|last| last & 0xfc00_0000 == BL || last & 0xfeff_f000 == 0xd63f_0000)
}

pub fn call_before(code: &[u8; 8], end: usize) -> Option<BranchTarget> {
    branch(word(code, 1)?, BL, end.wrapping_sub(4))
}

pub fn jump_at(code: &[u8], start: usize) -> Option<(usize, BranchTarget)> {
    Some((start + 4, branch(word(code, 0)?, B, start)?))
}

/// A stub begins with `adrp x16, PAGE` and `ldr x17, [x16, OFFSET]`.
pub fn stub_slot(code: &[u8], start: usize) -> Option<usize> {
    let first = usize::from(word(code, 0)? == BTI_C);
    let (adrp, load) = (word(code, first)?, word(code, first + 1)?);
    (adrp & 0x9f00_001f == 0x9000_0010 && load & 0xffc0_03ff == 0xf940_0211).then_some(())?;
    let pages = ((adrp << 8) as i32 >> 13 << 2) as isize | (adrp >> 29 & 3) as isize;
    let page = ((start + 4 * first) & !0xfff).wrapping_add_signed(pages << 12);
    Some(page + 8 * (load >> 10 & 0xfff) as usize)
}

/// The call is `mov x8, NUMBER` and `svc 0`.
pub fn system_call_before(code: &[u8; 8]) -> Option<i64> {
    let set = word(code, 0).filter(|set| set & 0x7fe0_001f == 0x5280_0008)?;
    (word(code, 1)? == SVC_0).then_some((set >> 5 & 0xffff).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code(words: [u32; 2]) -> [u8; 8] {
        (u64::from(words[0]) | u64::from(words[1]) << 32).to_le_bytes()
    }

    #[test]
    fn calls_jumps_stubs_and_system_calls_are_recognised() {
        const NOP: u32 = 0xd503_201f;
        let backwards = code([NOP, 0x97ff_fffc]);
        assert_eq!(call_before(&backwards, 0x1004), Some(BranchTarget::Address(0xff0)));
        assert!(ends_in_call(&backwards) && ends_in_call(&code([NOP, 0xd63f_0060])));
        assert!(!ends_in_call(&code([NOP, 0xd65f_03c0])));
        assert_eq!(jump_at(&code([0x1400_0010, NOP]), 0x1000), Some((0x1004, BranchTarget::Address(0x1040))));
        assert_eq!(stub_slot(&code([0x9000_0110, 0xf940_0a11]), 0x640), Some(0x2_0010));
        assert_eq!(stub_slot(&code([0xf0ff_fff0, 0xf940_0211]), 0x5640), Some(0x4000));
        assert_eq!(system_call_before(&code([0xd280_07e8, SVC_0])), Some(63));
    }
}
