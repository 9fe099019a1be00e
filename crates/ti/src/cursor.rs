//! One rank's way through its actions.

use std::fmt::Display;
use std::path::Path;

use crate::error::quote;
use crate::fields::{Cause, Fields, digits};
use crate::lines::Lines;
use crate::parse::Parser;
use crate::{Action, Error, list};

pub struct Cursor {
    lines: Lines,
    first_word: FirstWord,
    /// The number of the last action's line in the user's file.
    line: u64,
    parser: Parser,
}

#[derive(Clone, Copy)]
enum FirstWord {
    OwnRank,
    AnyRank,
    LineNumber,
}

impl Cursor {
    /// The actions of one rank of `ranks`, from a file of actions or from the one that a list names for it.
    /// Other ranks' lines are passed over. To read all ranks, [`Trace`](crate::Trace) is faster.
    pub fn open(path: &Path, rank: u32, ranks: u32) -> Result<Self, Error> {
        let files = list::files(path)?;
        let Some(file) = files.get(if files.len() == 1 { 0 } else { rank as usize }) else {
            return Err(Error::new(
                path,
                None,
                format!("it lists {} files, and none for rank {rank}", files.len()),
            ));
        };
        Ok(Self::new(Lines::of_file(file.clone(), 16 << 10), FirstWord::AnyRank, rank, ranks))
    }

    pub(crate) fn of_own_file(lines: Lines, rank: u32, ranks: u32) -> Self {
        Self::new(lines, FirstWord::OwnRank, rank, ranks)
    }

    pub(crate) fn of_sorted(lines: Lines, rank: u32, ranks: u32) -> Self {
        Self::new(lines, FirstWord::LineNumber, rank, ranks)
    }

    fn new(lines: Lines, first_word: FirstWord, rank: u32, ranks: u32) -> Self {
        Self { lines, first_word, line: 0, parser: Parser::new(rank, ranks) }
    }

    pub fn next_action(&mut self) -> Result<Option<Action>, Error> {
        while let Some(line) = self.lines.advance()? {
            let mut fields = Fields::new(self.lines.text(line));
            let Some(first) = fields.next() else { continue };
            self.line = self.lines.number();
            let (first, rank) = (rank_of(first).map_err(|cause| self.error(cause))?, self.parser.rank);
            match self.first_word {
                FirstWord::LineNumber => self.line = first,
                _ if first == u64::from(rank) => {}
                FirstWord::AnyRank => continue,
                FirstWord::OwnRank => {
                    return Err(self.error(format!(
                        "this line is rank {first}'s, but the list has the file in rank {rank}'s place"
                    )));
                }
            }
            match self.parser.action(fields) {
                Ok(None) => {}
                Ok(action) => return Ok(action),
                Err(cause) => return Err(self.error(cause)),
            }
        }
        Ok(None)
    }

    /// The file and the line of the last action.
    pub fn place(&self) -> (&Path, u64) {
        (self.lines.path(), self.line)
    }

    /// A fault of the last action.
    pub fn error(&self, cause: impl Display) -> Error {
        Error::new(self.lines.path(), Some(self.line), cause)
    }
}

#[inline]
pub(crate) fn rank_of(first_word: &[u8]) -> Result<u64, Cause> {
    digits(first_word).ok_or_else(|| format!("a line begins with a rank, not with {}", quote(first_word)))
}
