//! Numbers as words of 32 bits. They take a third more room than variable-length integers, and a third of the instructions.

use rankscope_format::Nanos;
use rankscope_format::wire::Malformed;

use crate::history::ActivityIndex;

pub type Word = [u8; 4];

/// Stands before numbers that do not fit, each of which then takes two words.
const ESCAPE: u32 = u32::MAX;
const SMALL_BITS: u32 = 12;
/// The most words that one call of [`WordWriter::number`] or [`WordWriter::pair`] writes.
pub const LONGEST: usize = 5;

/// It panics if it runs out of room.
pub struct WordWriter<'a> {
    pub words: &'a mut [Word],
    pub len: usize,
}

impl WordWriter<'_> {
    #[inline(always)]
    fn word(&mut self, word: u32) {
        self.words[self.len] = word.to_le_bytes();
        self.len += 1;
    }

    #[inline(always)]
    fn escaped<const N: usize>(&mut self, numbers: [u64; N]) {
        self.word(ESCAPE);
        for number in numbers {
            self.word(number as u32);
            self.word((number >> 32) as u32);
        }
    }

    #[inline(always)]
    pub fn number(&mut self, number: u64) {
        if number < ESCAPE.into() { self.word(number as u32) } else { self.escaped([number]) }
    }

    #[inline(always)]
    pub fn pair(&mut self, small: u32, large: u64) {
        if small < (1 << SMALL_BITS) - 1 && large < 1 << (u32::BITS - SMALL_BITS) {
            self.word(small | (large as u32) << SMALL_BITS);
        } else {
            self.escaped([small.into(), large]);
        }
    }

    #[inline(always)]
    pub fn copy(&mut self, words: &[Word]) {
        self.words[self.len..][..words.len()].copy_from_slice(words);
        self.len += words.len();
    }

    #[inline(always)]
    pub fn times(&mut self, times: &[(ActivityIndex, Nanos)]) {
        for &(slot, time) in times {
            self.pair(slot.0, time.0 as u64);
        }
    }
}

#[derive(Clone, Copy)]
pub struct WordReader<'a>(pub &'a [Word]);

impl WordReader<'_> {
    #[inline(always)]
    fn word(&mut self) -> Result<u32, Malformed> {
        Ok(u32::from_le_bytes(
            *self.0.split_off_first().ok_or(Malformed("it ends in the middle of a record"))?,
        ))
    }

    #[inline(always)]
    fn long(&mut self) -> Result<u64, Malformed> {
        Ok(u64::from(self.word()?) | u64::from(self.word()?) << 32)
    }

    #[inline(always)]
    pub fn number(&mut self) -> Result<u64, Malformed> {
        match self.word()? {
            ESCAPE => self.long(),
            word => Ok(word.into()),
        }
    }

    #[inline(always)]
    pub fn pair(&mut self) -> Result<(u32, u64), Malformed> {
        match self.word()? {
            ESCAPE => Ok((self.long()? as u32, self.long()?)),
            word => Ok((word % (1 << SMALL_BITS), (word >> SMALL_BITS).into())),
        }
    }

    /// Reads a list of this length that [`WordWriter::times`] wrote.
    #[inline(always)]
    pub fn times(&mut self, len: u32, mut each: impl FnMut(ActivityIndex, Nanos)) -> Result<(), Malformed> {
        for _ in 0..len {
            let (slot, time) = self.pair()?;
            each(ActivityIndex(slot), Nanos(time as i64));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_on_both_sides_of_each_limit_come_back() {
        for large in [0, (1 << 20) - 1, 1 << 20, u64::from(ESCAPE) - 1, ESCAPE.into(), u64::MAX] {
            for small in [0, 4094, 4095, 4096, u32::MAX] {
                let mut words = [Word::default(); 2 * LONGEST];
                let mut writer = WordWriter { words: &mut words, len: 0 };
                writer.pair(small, large);
                writer.number(large);
                let mut reader = WordReader(&writer.words[..writer.len]);
                assert_eq!((reader.pair(), reader.number()), (Ok((small, large)), Ok(large)));
                assert!(reader.number().is_err());
            }
        }
    }
}
