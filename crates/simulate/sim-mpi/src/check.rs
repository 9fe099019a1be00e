//! Refusing invalid arguments.

use rankscope_mpi_types::{ERR_ARG, ERR_COUNT, Result};

/// An `Err` of an MPI error class, with a formatted detail.
macro_rules! refuse {
    ($class:expr, $($detail:tt)*) => {
        Err(rankscope_mpi_types::Error::new($class, format!($($detail)*)))
    };
}

/// Returns the error unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)*) => {
        if !$condition {
            return refuse!($($error)*);
        }
    };
}

/// A number of items.
pub fn count(count: impl Into<i64>) -> Result<usize> {
    let count = count.into();
    ensure!(count >= 0, ERR_COUNT, "the count {count} is negative");
    Ok(count as usize)
}

/// Any other number that cannot be negative.
pub fn natural(number: impl Into<i64>, what: &str) -> Result<usize> {
    let number = number.into();
    ensure!(number >= 0, ERR_ARG, "{what} is negative: {number}");
    Ok(number as usize)
}

/// As many whole characters as `room` bytes hold.
pub fn beginning(text: &str, room: usize) -> String {
    text.char_indices()
        .take_while(|(start, next)| start + next.len_utf8() <= room)
        .map(|pair| pair.1)
        .collect()
}

/// What a buffer of `room` bytes holds of a text and its NUL. `room` becomes what all of it needs.
pub fn fitted(text: &str, room: &mut i32) -> Result<Option<String>> {
    let given = natural(*room, "the buffer's length")?;
    *room = text.len() as i32 + 1;
    Ok(given.checked_sub(1).map(|room| beginning(text, room)))
}
