//! Where each member's part of a window lies.

use std::ptr::NonNull;
use std::sync::Mutex;

use rankscope_mpi_types::*;
use rankscope_sim_client::{self as client, CommRank, MemberContributions};

use crate::datatype::layout::{TypeLayout, narrow, product};
use crate::table::lock;
use crate::words;

#[derive(Clone, Copy)]
pub struct WindowSegment {
    pub base: i64,
    pub size: i64,
    pub unit: i64,
}

impl WindowSegment {
    pub fn pack(self) -> client::SharedBuffer {
        words::pack(&[self.base, self.size, self.unit])
    }
}

pub struct WindowMemory {
    flavor: i32,
    members: u32,
    /// The members' segments. There is one copy of them for all.
    segments: Mutex<MemberContributions>,
}

impl WindowMemory {
    /// For a shared window this allocates the memory.
    pub fn new(flavor: i32, members: u32, segments: MemberContributions) -> Result<Self> {
        let memory = Self { flavor, members, segments: Mutex::new(segments) };
        let is_missing = flavor == WIN_FLAVOR_SHARED && memory.shared_bound(0) == 0;
        ensure!(!is_missing, ERR_NO_MEM, "there is not enough shared memory for the window");
        Ok(memory)
    }

    pub fn flavor(&self) -> i32 {
        self.flavor
    }

    /// Where the segment of a shared window with this index begins, or the last one ends.
    fn shared_bound(&self, index: u32) -> i64 {
        let allocate = |segments: &MemberContributions| {
            let mut bounds = vec![0i64];
            for member in 0..self.members {
                let size = words::at(segments.of_local(CommRank(member)), 1);
                bounds.push(bounds[member as usize].saturating_add(size));
            }
            let Some(start) = client::allocate_shared(bounds[self.members as usize].max(1) as usize) else {
                return client::SharedBuffer::default();
            };
            bounds.iter_mut().for_each(|bound| *bound += start.as_ptr() as i64);
            words::pack(&bounds)
        };
        words::at(lock(&self.segments).digest(allocate), index as usize)
    }

    pub fn segment(&self, member: CommRank) -> WindowSegment {
        let [base, size, unit] = {
            let segments = lock(&self.segments);
            std::array::from_fn(|index| words::at(segments.of_local(member), index))
        };
        WindowSegment {
            base: if self.flavor == WIN_FLAVOR_SHARED { self.shared_bound(member.0) } else { base },
            size,
            unit,
        }
    }

    /// The address and length of each run that holds the first `len` bytes of some data in a target.
    pub fn runs(
        &self,
        target: CommRank,
        displacement: i64,
        count: i64,
        layout: &TypeLayout,
        len: usize,
    ) -> Result<Vec<[i64; 2]>> {
        let WindowSegment { base, size, unit } = self.segment(target);
        let is_dynamic = self.flavor == WIN_FLAVOR_DYNAMIC;
        ensure!(is_dynamic || displacement >= 0, ERR_DISP, "the displacement {displacement} is negative");
        let start = product(displacement, unit)?;
        narrow(i128::from(start) + i128::from(product(count, layout.extent())?))?;
        let (mut runs, mut rest, mut is_inside) = (Vec::<[i64; 2]>::new(), len as i64, true);
        layout.runs(count, &mut |offset, len| {
            let (offset, len) = (start.wrapping_add(offset), rest.min(len as i64));
            rest -= len;
            is_inside &= is_dynamic || len == 0 || (0..=size - len).contains(&offset);
            match runs.last_mut() {
                _ if len == 0 || !is_inside => {}
                Some(last) if last[0] + last[1] == base + offset => last[1] += len,
                _ => runs.push([base + offset, len]),
            }
        });
        ensure!(is_inside, ERR_RMA_RANGE, "the data reaches outside the {size} bytes of rank {}", target.0);
        Ok(runs)
    }

    /// Frees what MPI allocated.
    ///
    /// # Safety
    /// Each member calls it once, when none uses the window any more.
    pub unsafe fn release(&self, member: CommRank) {
        if self.flavor == WIN_FLAVOR_ALLOCATE {
            // SAFETY: it came from `alloc_mem`.
            unsafe { libc::free(self.segment(member).base as *mut _) };
        } else if self.flavor == WIN_FLAVOR_SHARED
            && member.0 == 0
            && let Some(start) = NonNull::new(self.shared_bound(0) as *mut u8)
        {
            let len = self.shared_bound(self.members) - self.shared_bound(0);
            // SAFETY: this is what `shared_bound` allocated, and only the first member frees it.
            unsafe { client::free_shared(start, len.max(1) as usize) };
        }
    }
}
