//! The ranges of the rank's memory whose contents mean nothing, as they are folded onto a shared block.
//! A message costs its full size, but such bytes are not copied.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The addresses that shared allocations have, so that any other is told from them at a glance.
pub const ZONE: Range<usize> = 0x3000_0000_0000..0x4000_0000_0000;

/// The end of each range by its start.
static FOLDED: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

fn folded() -> MutexGuard<'static, BTreeMap<usize, usize>> {
    FOLDED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Notes a range in the [`ZONE`] that overlaps no other.
pub fn add(range: Range<usize>) {
    folded().insert(range.start, range.end);
}

/// Forgets the ranges that start within `whole`.
pub fn remove(whole: Range<usize>) {
    let mut folded = folded();
    while let Some((&start, _)) = folded.range(whole.clone()).next() {
        folded.remove(&start);
    }
}

/// Visits the parts of `bytes` that are not folded, as offsets.
#[inline]
pub(super) fn private_parts(bytes: *const [u8], mut visit: impl FnMut(Range<usize>)) {
    let (start, end) = (bytes.addr(), bytes.addr() + bytes.len());
    let mut next = start;
    if ZONE.contains(&start) {
        let folded = folded();
        let first = folded.range(..=start).next_back().map_or(start, |(&first, _)| first);
        for (&from, &to) in folded.range(first..end) {
            if next < from {
                visit(next - start..from - start);
            }
            next = next.max(to);
        }
    }
    if next < end {
        visit(next - start..end - start);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_private_parts_are_what_lies_between_the_folded_ranges() {
        let parts = |from: usize, len| {
            let mut parts = Vec::new();
            let bytes = std::ptr::slice_from_raw_parts((ZONE.start + from) as *const u8, len);
            private_parts(bytes, |part| parts.push((part.start, part.end)));
            parts
        };
        add(ZONE.start + 10..ZONE.start + 20);
        add(ZONE.start + 30..ZONE.start + 40);
        assert_eq!(parts(0, 50), [(0, 10), (20, 30), (40, 50)]);
        assert_eq!(parts(15, 20), [(5, 15)]);
        assert_eq!(parts(22, 3), [(0, 3)]);
        assert_eq!(parts(31, 9), []);
        remove(ZONE.start..ZONE.start + 25);
        assert_eq!(parts(0, 35), [(0, 30)]);
    }
}
