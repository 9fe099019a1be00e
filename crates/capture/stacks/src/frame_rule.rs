//! How to get from a function's frame to its caller's, by the unwind tables (`.eh_frame`) that x86-64 code has
//! even without debug information.

use std::ops::Range;

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, LittleEndian, Operation, Register, RegisterRule,
    UnwindContext, UnwindSection, X86_64,
};

use crate::modules::ModuleImage;

/// The registers that unwinding needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameRegisters {
    pub pc: u64,
    pub sp: u64,
    pub bp: u64,
}

/// The rule at one instruction. The *frame address* is the stack pointer before the call that made the frame, so
/// the return address lies just below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameRule {
    /// The frame address is the stack pointer plus `size`. The caller's `rbp` is at `saved_bp` from it, unless that is 0.
    FromSp {
        size: u32,
        saved_bp: i32,
    },
    /// The same from `rbp`.
    FromBp {
        size: u32,
        saved_bp: i32,
    },
    /// The function has aligned its stack, and keeps the frame address at this distance from `rbp`.
    Realigned {
        at: i32,
    },
    /// The thread began here.
    Outermost,
    Unknown,
}

impl FrameRule {
    /// The caller's registers. `read` gives a word of the stack.
    #[inline(always)]
    pub fn caller(
        self,
        callee: FrameRegisters,
        mut read: impl FnMut(u64) -> Option<u64>,
    ) -> Option<FrameRegisters> {
        let (frame, saved_bp) = match self {
            Self::FromSp { size, saved_bp } => (callee.sp.wrapping_add(size.into()), saved_bp),
            Self::FromBp { size, saved_bp } => (callee.bp.wrapping_add(size.into()), saved_bp),
            Self::Realigned { at } => {
                let frame =
                    read(callee.bp.wrapping_add_signed(at.into())).filter(|&frame| frame > callee.sp)?;
                return Some(FrameRegisters { pc: read(frame - 8)?, sp: frame, bp: read(callee.bp)? });
            }
            Self::Outermost | Self::Unknown => return None,
        };
        (frame > callee.sp).then_some(())?;
        // In an epilogue, the tables may still name a slot that has been popped.
        let slot = frame.wrapping_add_signed(saved_bp.into());
        let bp = if saved_bp == 0 || slot < callee.sp { callee.bp } else { read(slot)? };
        Some(FrameRegisters { pc: read(frame - 8)?, sp: frame, bp })
    }
}

/// The rule at an address of a module, and the function that holds it. For a return address, ask about the byte before.
pub fn at(image: &impl ModuleImage, address: u64) -> Option<(FrameRule, Range<u64>)> {
    let index = image.segments().iter().find(|segment| segment.p_type == libc::PT_GNU_EH_FRAME)?.p_vaddr;
    let bases = BaseAddresses::default().set_eh_frame_hdr(index);
    let header = EhFrameHdr::new(image.bytes_at(index)?, LittleEndian).parse(&bases, 8).ok()?;
    let start = header.eh_frame_ptr().direct().ok()?;
    let (bases, section) = (bases.set_eh_frame(start), EhFrame::new(image.bytes_at(start)?, LittleEndian));
    let entry = header.table()?.fde_for_address(&section, &bases, address, EhFrame::cie_from_offset).ok()?;
    let mut context = UnwindContext::new();
    let row = entry.unwind_info_for_address(&section, &bases, &mut context, address).ok()?;

    let saved_bp = match row.register(X86_64::RBP) {
        Some(RegisterRule::Offset(offset)) => offset as i32,
        _ => 0,
    };
    let rule = match (row.register(X86_64::RA), row.cfa()) {
        (None | Some(RegisterRule::Undefined), _) => FrameRule::Outermost,
        (Some(RegisterRule::Offset(-8)), &CfaRule::RegisterAndOffset { register, offset }) => {
            match (register, u32::try_from(offset)) {
                (X86_64::RSP, Ok(size)) => FrameRule::FromSp { size, saved_bp },
                (X86_64::RBP, Ok(size)) => FrameRule::FromBp { size, saved_bp },
                _ => FrameRule::Unknown,
            }
        }
        (Some(RegisterRule::Offset(-8)), CfaRule::Expression(expression)) => {
            let mut operations = expression.get(&section).ok()?.operations(entry.cie().encoding());
            let mut next = || operations.next().ok().flatten();
            match (next().and_then(register_offset), next(), next()) {
                (Some((X86_64::RBP, at)), Some(Operation::Deref { .. }), None) => {
                    FrameRule::Realigned { at: at as i32 }
                }
                // The linker's one rule for all stubs of the PLT, of which each pushes a word after 11 of its 16 bytes.
                (Some((X86_64::RSP, 8)), Some(Operation::RegisterOffset { register: X86_64::RA, .. }), _) => {
                    FrameRule::FromSp { size: if address & 15 >= 11 { 16 } else { 8 }, saved_bp: 0 }
                }
                _ => FrameRule::Unknown,
            }
        }
        _ => FrameRule::Unknown,
    };
    Some((rule, entry.initial_address()..entry.end_address()))
}

fn register_offset<R: gimli::Reader>(operation: Operation<R>) -> Option<(Register, i64)> {
    if let Operation::RegisterOffset { register, offset, .. } = operation {
        Some((register, offset))
    } else {
        None
    }
}
