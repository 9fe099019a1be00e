//! One rank's way through its actions.

use std::fmt::Display;
use std::path::Path;

use crate::error::quote;
use crate::fields::{LineFields, ParseCause, digits};
use crate::lines::LineReader;
use crate::parse::ActionParser;
use crate::{Error, TraceAction, list};

pub struct ActionReader {
    lines: LineReader,
    first_word: FirstWord,
    /// The number of the last action's line in the user's file.
    line: u64,
    parser: ActionParser,
}

#[derive(Clone, Copy)]
enum FirstWord {
    OwnRank,
    AnyRank,
    LineNumber,
}

impl ActionReader {
    /// The actions of one rank of `ranks`, from a file of actions or from the one that a list names for it.
    /// Other ranks' lines are passed over. To read all ranks, [`SimgridTrace`](crate::SimgridTrace) is faster.
    pub fn open(path: &Path, rank: u32, ranks: u32) -> Result<Self, Error> {
        let files = list::files(path)?;
        let Some(file) = files.get(if files.len() == 1 { 0 } else { rank as usize }) else {
            return Err(Error::new(
                path,
                None,
                format!("it lists {} files, and none for rank {rank}", files.len()),
            ));
        };
        Ok(Self::new(LineReader::of_file(file.clone(), 16 << 10), FirstWord::AnyRank, rank, ranks))
    }

    pub(crate) fn of_own_file(lines: LineReader, rank: u32, ranks: u32) -> Self {
        Self::new(lines, FirstWord::OwnRank, rank, ranks)
    }

    pub(crate) fn of_sorted(lines: LineReader, rank: u32, ranks: u32) -> Self {
        Self::new(lines, FirstWord::LineNumber, rank, ranks)
    }

    fn new(lines: LineReader, first_word: FirstWord, rank: u32, ranks: u32) -> Self {
        Self { lines, first_word, line: 0, parser: ActionParser::new(rank, ranks) }
    }

    pub fn next_action(&mut self) -> Result<Option<TraceAction>, Error> {
        while let Some(line) = self.lines.advance()? {
            let mut fields = LineFields::new(self.lines.text(line));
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
pub(crate) fn rank_of(first_word: &[u8]) -> Result<u64, ParseCause> {
    digits(first_word).ok_or_else(|| format!("a line begins with a rank, not with {}", quote(first_word)))
}
