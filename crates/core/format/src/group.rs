//! Ordered sets of ranks, kept as arithmetic runs so that a world of any size takes a few bytes.

use crate::wire::{Cursor, Malformed, Wire};
use crate::{CommRank, WorldRank};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Stride {
    /// The position of its first member in the group.
    start: u32,
    first: u32,
    /// Wraps, so that descending runs need no sign.
    step: u32,
    len: u32,
}

impl Stride {
    fn member(&self, offset: u32) -> WorldRank {
        WorldRank(self.first.wrapping_add(self.step.wrapping_mul(offset)))
    }
}

/// The members of a communicator's group, in its rank order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Group {
    strides: Vec<Stride>,
}

impl Group {
    pub fn world(size: u32) -> Self {
        let all = Stride { start: 0, first: 0, step: (size > 1).into(), len: size };
        Self { strides: (size > 0).then_some(all).into_iter().collect() }
    }

    pub fn len(&self) -> u32 {
        self.strides.last().map_or(0, |last| last.start + last.len)
    }

    pub fn is_empty(&self) -> bool {
        self.strides.is_empty()
    }

    /// Whether it is one arithmetic run, in which [`Self::position`] takes constant time.
    pub fn is_regular(&self) -> bool {
        self.strides.len() <= 1
    }

    #[inline]
    pub fn member(&self, rank: CommRank) -> Option<WorldRank> {
        let stride = match self.strides.as_slice() {
            [only] => only,
            all => all.get(all.partition_point(|stride| stride.start + stride.len <= rank.0))?,
        };
        let offset = rank.0 - stride.start;
        (offset < stride.len).then(|| stride.member(offset))
    }

    pub fn position(&self, member: WorldRank) -> Option<CommRank> {
        self.strides.iter().find_map(|stride| {
            let distance = i64::from(member.0.wrapping_sub(stride.first) as i32);
            let offset = distance.checked_div(i64::from(stride.step as i32)).unwrap_or(0);
            let offset = u32::try_from(offset).ok().filter(|&offset| offset < stride.len)?;
            (stride.member(offset) == member).then_some(CommRank(stride.start + offset))
        })
    }

    pub fn members(&self) -> impl Iterator<Item = WorldRank> + '_ {
        self.strides.iter().flat_map(|stride| (0..stride.len).map(|offset| stride.member(offset)))
    }

    /// Whether every member is a rank below `world_size` or [`WorldRank::OUTSIDE`].
    pub(crate) fn fits(&self, world_size: u32) -> bool {
        self.members().all(|member| member.0 < world_size || member == WorldRank::OUTSIDE)
    }

    /// A number that depends on the members and their order alone, the same in every process.
    pub fn fingerprint(&self) -> u64 {
        self.strides.iter().fold(0, |hash, stride| {
            [stride.first, stride.step, stride.len]
                .into_iter()
                .fold(hash, |hash, word| mix(hash, word.into()))
        })
    }
}

/// Folds `word` into `hash`, with SplitMix64's finaliser.
pub fn mix(hash: u64, word: u64) -> u64 {
    let mut x = (hash.rotate_left(23) ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

impl FromIterator<WorldRank> for Group {
    fn from_iter<I: IntoIterator<Item = WorldRank>>(members: I) -> Self {
        let mut strides: Vec<Stride> = Vec::new();
        for (start, member) in (0..).zip(members) {
            match strides.last_mut() {
                Some(last) if last.len == 1 => (last.step, last.len) = (member.0.wrapping_sub(last.first), 2),
                Some(last) if last.member(last.len) == member => last.len += 1,
                _ => strides.push(Stride { start, first: member.0, step: 0, len: 1 }),
            }
        }
        Self { strides }
    }
}

impl Wire for Group {
    fn put(&self, out: &mut Vec<u8>) {
        let strides = self.strides.iter().map(|stride| (stride.first, (stride.step as i32, stride.len)));
        strides.collect::<Vec<_>>().put(out);
    }

    fn take(input: &mut Cursor) -> Result<Self, Malformed> {
        let mut group = Self::default();
        for (first, (step, len)) in Vec::<(u32, (i32, u32))>::take(input)? {
            if len == 0 || len > WorldRank::LIMIT - group.len() {
                return Err(Malformed("a group has an impossible size"));
            }
            group.strides.push(Stride { start: group.len(), first, step: step as u32, len });
        }
        Ok(group)
    }
}
