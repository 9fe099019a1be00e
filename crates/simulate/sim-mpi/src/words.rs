//! Lists of numbers that the ranks tell each other.

use rankscope_sim_client::SharedBuffer;

pub const WORD: usize = size_of::<i64>();

pub fn pack(words: &[i64]) -> SharedBuffer {
    let mut buffer = SharedBuffer::new(words.len() * WORD);
    write(&mut buffer, words.iter().copied());
    buffer
}

/// Fills the beginning of `bytes`.
pub fn write(bytes: &mut [u8], words: impl IntoIterator<Item = i64>) {
    bytes.as_chunks_mut().0.iter_mut().zip(words).for_each(|(room, word)| *room = word.to_ne_bytes());
}

pub fn all(bytes: &[u8]) -> impl Iterator<Item = i64> {
    bytes.as_chunks().0.iter().map(|&word| i64::from_ne_bytes(word))
}

/// 0 past the end, where only a program whose ranks make different calls has us look.
pub fn at(bytes: &[u8], index: usize) -> i64 {
    bytes.as_chunks().0.get(index).map_or(0, |&word| i64::from_ne_bytes(word))
}
