//! A sequence of spans on disk, under a tree of sums.
//!
//! Eight items make a *group*. The items of level 0 are spans; each group of one level is an item, a *node*,
//! of the next, with its extent, its sums and its place in the file. A search stops at nodes that are fine
//! enough, so its cost follows the resolution and not the spans. Spans may overlap and come in any order;
//! the nearer they are to the order of time, the narrower the nodes.
//!
//! Each level fills pages of its own, so that neighbours in time are neighbours in the file.

mod read;
mod write;

use rankscope_format::wire::{Cursor, Malformed, Wire};

pub use read::{TreeReader, WalkItem, damaged};
pub use write::{PageAllocator, TreeWriter};

const GROUP: u32 = 8;

/// Where a group is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GroupLocation {
    pub offset: u64,
    pub len: u32,
}

/// The top group of a tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TreeRoot {
    pub level: u32,
    pub place: GroupLocation,
    /// What is added to every offset of the tree, as its file has been appended to another.
    pub base: u64,
}

impl Wire for GroupLocation {
    fn put(&self, out: &mut Vec<u8>) {
        (self.offset, self.len).put(out);
    }

    fn take(input: &mut Cursor) -> Result<Self, Malformed> {
        Wire::take(input).map(|(offset, len)| Self { offset, len })
    }
}

impl Wire for TreeRoot {
    fn put(&self, out: &mut Vec<u8>) {
        (self.level, (self.place, self.base)).put(out);
    }

    fn take(input: &mut Cursor) -> Result<Self, Malformed> {
        Wire::take(input).map(|(level, (place, base))| Self { level, place, base })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::span::{ClassSums, Span};

    fn sorted(mut sums: ClassSums) -> ClassSums {
        sums.0.sort_by_key(|sum| sum.class);
        sums
    }

    #[test]
    fn a_search_finds_what_a_scan_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in [1, 7, 8, 9, 64, 65, 513, 5000] {
            let spans: Vec<_> = (0..count)
                .map(|index| {
                    let from = index * 100 + random.i64(-300..300);
                    let length = if random.u8(..) == 0 { 50_000 } else { random.i64(0..150) };
                    let (bytes, details) = (random.u64(..3), [0, random.u32(..), 0, 1]);
                    Span { bytes, details, ..Span::new(from, from + length, random.u32(..5)) }
                })
                .collect();
            let file = tempfile::tempfile().unwrap();
            let (mut pages, mut writer) = (PageAllocator::new(&file, 0, 256), TreeWriter::default());
            spans.iter().for_each(|span| writer.push(span, &mut pages).unwrap());
            let root = writer.finish(&mut pages).unwrap().unwrap();

            let mut reader = TreeReader::new(&file, root);
            for _ in 0..50 {
                let from = random.i64(-500..count * 100);
                let to = from + random.i64(1..count * 100);
                let wanted: Vec<_> =
                    spans.iter().copied().filter(|span| span.to >= from && span.from < to).collect();
                let mut found = Vec::new();
                let mut descend = |piece: WalkItem| {
                    found.extend(if let WalkItem::Span(span) = piece { Some(*span) } else { None });
                    false
                };
                reader.walk(from, to, &mut descend).unwrap();
                assert_eq!(found, wanted);

                let mut sums = ClassSums::default();
                wanted.iter().for_each(|span| sums.add(span.within(from, to)));
                assert_eq!(sorted(reader.sums(from, to).unwrap()), sorted(sums));
            }
        }
    }

    #[test]
    fn a_coarse_search_visits_few_pieces() {
        let file = tempfile::tempfile().unwrap();
        let (mut pages, mut writer) = (PageAllocator::new(&file, 0, 1024), TreeWriter::default());
        (0..100_000).for_each(|at| writer.push(&Span::new(at * 10, at * 10 + 5, 0), &mut pages).unwrap());
        let mut reader = TreeReader::new(&file, writer.finish(&mut pages).unwrap().unwrap());
        let mut pieces = 0;
        let mut take = |piece: WalkItem| {
            pieces += 1;
            matches!(piece, WalkItem::Node { from, to, .. } if to - from <= 10_000)
        };
        reader.walk(0, 1_000_000, &mut take).unwrap();
        assert!((100..=800).contains(&pieces), "{pieces}");
    }
}
