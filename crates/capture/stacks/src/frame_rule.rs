//! How to get from a function's frame to its caller's, by the unwind tables (`.eh_frame`) that code has even without
//! debug information.

use std::ops::Range;

use gimli::{
    AArch64, BaseAddresses, CfaRule, EhFrame, EhFrameHdr, LittleEndian, Operation, Register, RegisterRule,
    UnwindContext, UnwindContextStorage, UnwindSection, UnwindTableRow, Vendor, X86_64,
};

use crate::modules::ModuleImage;

/// Whether a call leaves its return address in a register, and not on the stack.
pub const HAS_LINK_REGISTER: bool = cfg!(target_arch = "aarch64");
const SP: Register = if HAS_LINK_REGISTER { AArch64::SP } else { X86_64::RSP };
const BP: Register = if HAS_LINK_REGISTER { AArch64::X29 } else { X86_64::RBP };
const RETURN_ADDRESS: Register = if HAS_LINK_REGISTER { AArch64::X30 } else { X86_64::RA };

/// The registers that unwinding needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameRegisters {
    pub pc: u64,
    pub sp: u64,
    /// The frame pointer.
    pub bp: u64,
    /// The link register. It is 0 if there is none, and in all frames but the innermost.
    pub link: u64,
}

/// Where a function has saved registers, from its frame address. A place is 0 while the register has its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SavedRegisters {
    bp: i32,
    return_address: i32,
}

/// The rule at one instruction. The *frame address* is the stack pointer before the call that made the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameRule {
    /// The frame address is the stack pointer plus `size`.
    FromSp {
        size: u32,
        saved: SavedRegisters,
    },
    /// The same from the frame pointer.
    FromBp {
        size: u32,
        saved: SavedRegisters,
    },
    /// An x86-64 function has aligned its stack, and keeps the frame address at this distance from the frame pointer.
    Realigned {
        at: i32,
    },
    /// The thread began here.
    Outermost,
    Unknown,
}

/// A return address without the signature that pointer authentication puts into its upper bits.
#[inline(always)]
pub fn unsigned(address: u64) -> u64 {
    if HAS_LINK_REGISTER { address & ((1 << 48) - 1) } else { address }
}

impl FrameRule {
    pub(crate) fn uses_bp(self) -> bool {
        matches!(self, Self::FromBp { .. } | Self::Realigned { .. })
    }

    /// How many words [`Self::caller`] reads before the saved frame pointer, which comes last if it is read.
    pub(crate) fn reads_before_bp(self) -> usize {
        if matches!(self, Self::Realigned { .. }) { 2 } else { 1 }
    }

    /// The caller's registers. `read` gives a word of the stack.
    #[inline(always)]
    pub fn caller(
        self,
        callee: FrameRegisters,
        mut read: impl FnMut(u64) -> Option<u64>,
    ) -> Option<FrameRegisters> {
        let (frame, saved) = match self {
            Self::FromSp { size, saved } => (callee.sp.wrapping_add(size.into()), saved),
            Self::FromBp { size, saved } => (callee.bp.wrapping_add(size.into()), saved),
            Self::Realigned { at } => {
                let frame =
                    read(callee.bp.wrapping_add_signed(at.into())).filter(|&frame| frame > callee.sp)?;
                return Some(FrameRegisters {
                    pc: read(frame - 8)?,
                    sp: frame,
                    bp: read(callee.bp)?,
                    link: 0,
                });
            }
            Self::Outermost | Self::Unknown => return None,
        };
        let pc = match saved.return_address {
            0 if HAS_LINK_REGISTER => Some(callee.link).filter(|&link| link != 0 && frame >= callee.sp)?,
            _ if frame <= callee.sp => return None,
            place => read(frame.wrapping_add_signed(if HAS_LINK_REGISTER { place.into() } else { -8 }))?,
        };
        // In an epilogue, the tables may still name a slot that has been popped.
        let slot = frame.wrapping_add_signed(saved.bp.into());
        let bp = if saved.bp == 0 || slot < callee.sp { callee.bp } else { read(slot)? };
        Some(FrameRegisters { pc: unsigned(pc), sp: frame, bp, link: 0 })
    }

    /// The stack pointer of a function with this rule, if its callee has saved its return address at `slot` and
    /// its frame pointer was `bp`. On AArch64 only the frame pointer tells, as it points at its own saved value.
    pub fn stack_pointer(self, slot: u64, bp: u64) -> u64 {
        match self {
            Self::FromSp { size, saved } if HAS_LINK_REGISTER && saved.bp != 0 && bp > slot => {
                bp.wrapping_add_signed(-i64::from(saved.bp)).wrapping_sub(size.into())
            }
            _ => slot.wrapping_add(8),
        }
    }
}

/// The rule at an address of a module, and the function that holds it. For a return address, ask about the byte before.
pub fn at(image: &impl ModuleImage, address: u64) -> Option<(FrameRule, Range<u64>)> {
    let index = image.segments().iter().find(|segment| segment.p_type == libc::PT_GNU_EH_FRAME)?.p_vaddr;
    let bases = BaseAddresses::default().set_eh_frame_hdr(index);
    let header = EhFrameHdr::new(image.bytes_at(index)?, LittleEndian).parse(&bases, 8).ok()?;
    let start = header.eh_frame_ptr().direct().ok()?;
    let (bases, mut section) =
        (bases.set_eh_frame(start), EhFrame::new(image.bytes_at(start)?, LittleEndian));
    section.set_vendor(if HAS_LINK_REGISTER { Vendor::AArch64 } else { Vendor::Default });
    let entry = header.table()?.fde_for_address(&section, &bases, address, EhFrame::cie_from_offset).ok()?;
    let mut context = UnwindContext::<usize, SmallRows>::new_in();
    let row = entry.unwind_info_for_address(&section, &bases, &mut context, address).ok()?;

    let place = |register| match row.register(register) {
        Some(RegisterRule::Offset(offset)) => offset as i32,
        _ => 0,
    };
    let saved = SavedRegisters { bp: place(BP), return_address: place(RETURN_ADDRESS) };
    let rule = match (row.register(RETURN_ADDRESS), row.cfa()) {
        (Some(RegisterRule::Undefined), _) => FrameRule::Outermost,
        (None, _) if !HAS_LINK_REGISTER => FrameRule::Outermost,
        (
            None | Some(RegisterRule::SameValue | RegisterRule::Offset(_)),
            &CfaRule::RegisterAndOffset { register, offset },
        ) if HAS_LINK_REGISTER || saved.return_address == -8 => match (register, u32::try_from(offset)) {
            (SP, Ok(size)) => FrameRule::FromSp { size, saved },
            (BP, Ok(size)) => FrameRule::FromBp { size, saved },
            _ => FrameRule::Unknown,
        },
        (Some(RegisterRule::Offset(-8)), CfaRule::Expression(expression)) if !HAS_LINK_REGISTER => {
            let mut operations = expression.get(&section).ok()?.operations(entry.cie().encoding());
            let mut next = || operations.next().ok().flatten();
            match (next().and_then(register_offset), next(), next()) {
                (Some((X86_64::RBP, at)), Some(Operation::Deref { .. }), None) => {
                    FrameRule::Realigned { at: at as i32 }
                }
                // The linker's one rule for all stubs of the PLT, of which each pushes a word after 11 of its 16 bytes.
                (Some((X86_64::RSP, 8)), Some(Operation::RegisterOffset { register: X86_64::RA, .. }), _) => {
                    FrameRule::FromSp {
                        size: if address & 15 >= 11 { 16 } else { 8 },
                        saved: SavedRegisters { bp: 0, ..saved },
                    }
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

/// gimli's own rows have room for 192 registers, and take eight pages of a rank's stack and heap.
struct SmallRows;

impl UnwindContextStorage<usize> for SmallRows {
    type Rules = [(Register, RegisterRule<usize>); if HAS_LINK_REGISTER { 64 } else { 32 }];
    type Stack = [UnwindTableRow<usize, Self>; 4];
}
