//! Keeps the real machine's interruptions out of measured computation.
//!
//! A thread's processor time includes interrupts, and in a virtual machine the hypervisor's too, which nothing reports.
//! One of 25 us doubles a short burst, and with many ranks one of them is hit in every step, so all would wait. Where the
//! bursts from one place are steady, an excess that is no longer than an interruption is therefore not charged.

use std::cell::{Cell, RefCell};

/// In nanoseconds: the most that is taken off one burst.
const LONGEST_INTERRUPTION: u32 = 60_000;
/// A shorter burst has had none.
const SHORTEST_INTERRUPTION: u32 = 4000;
const HISTORY: usize = 7;
const PLACES: usize = 32;

/// The latest bursts that began at one place.
#[derive(Clone, Copy)]
struct BurstHistory {
    place: usize,
    count: usize,
    nanos: [u32; HISTORY],
}

impl BurstHistory {
    const fn at(place: usize) -> Self {
        Self { place, count: 0, nanos: [0; HISTORY] }
    }

    /// Adds a burst, and returns what is to be charged for it.
    fn filter(&mut self, measured: u64) -> u64 {
        let (nanos, mut sorted) = (measured.try_into().unwrap_or(u32::MAX), self.nanos);
        self.nanos[self.count % HISTORY] = nanos;
        self.count += 1;
        if self.count <= HISTORY || nanos < SHORTEST_INTERRUPTION {
            return measured;
        }
        sorted.sort_unstable();
        // One of the latest may itself have been interrupted. Two that stand out are the program's own doing.
        let [_, low, _, usual, _, high, _] = sorted;
        let is_steady = high - low <= usual / 2 + SHORTEST_INTERRUPTION / 4;
        if is_steady && (usual..usual.saturating_add(LONGEST_INTERRUPTION)).contains(&nanos) {
            usual.into()
        } else {
            measured
        }
    }
}

thread_local! {
    /// The call path that the thread has last entered, plus the number of bursts since.
    static PLACE: Cell<usize> = const { Cell::new(0) };
    static HISTORIES: RefCell<[BurstHistory; PLACES]> = const { RefCell::new([BurstHistory::at(0); PLACES]) };
}

/// The next burst begins after a call on the path with this address.
pub(super) fn set_place(path: usize) {
    PLACE.set(path);
}

/// The nanoseconds to charge for the burst that has just ended.
#[inline]
pub(super) fn filter(measured: u64) -> u64 {
    if measured == 0 {
        return 0;
    }
    let place = PLACE.replace(PLACE.get() + 1);
    HISTORIES.with_borrow_mut(|histories| {
        let history =
            &mut histories[place.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - PLACES.ilog2())];
        if history.place != place {
            *history = BurstHistory::at(place);
        }
        history.filter(measured)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is charged for the last of some bursts, in microseconds, after a pattern that has gone on for long.
    fn charged(pattern: &[u64], last: &[u64]) -> u64 {
        let mut history = BurstHistory::at(1);
        pattern
            .iter()
            .cycle()
            .take(60)
            .chain(last)
            .map(|micros| history.filter(1000 * micros) / 1000)
            .collect::<Vec<_>>()[59 + last.len()]
    }

    #[test]
    fn an_interruption_of_steady_work_is_not_charged() {
        assert_eq!(charged(&[20], &[45]), 20);
        assert_eq!(charged(&[20], &[45, 20, 50]), 20);
        assert_eq!(charged(&[0], &[25]), 0);
    }

    #[test]
    fn the_programs_own_variation_is() {
        assert_eq!(charged(&[20], &[200]), 200);
        assert_eq!(charged(&[20], &[10]), 10);
        assert_eq!(charged(&[20, 20, 60], &[20, 20, 60]), 60);
        assert_eq!(charged(&[20], &[45, 45, 45]), 45);
    }
}
