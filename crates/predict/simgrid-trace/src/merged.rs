//! Dealing the lines of one file out to their ranks.
//!
//! A rank's next line may be anywhere in the file, so one pass sorts them: each rank collects its lines in
//! memory, and full buffers go to a temporary file. A line's rank is replaced by its number in the original.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use crate::cursor::rank_of;
use crate::fields::LineFields;
use crate::lines::LineReader;
use crate::{ActionReader, Error, MAX_RANKS, buffer_bytes};

#[derive(Default)]
struct RankLines {
    spilled: Vec<Range<u64>>,
    tail: Vec<u8>,
}

#[derive(Default)]
struct SplitFile {
    file: Option<File>,
    length: u64,
}

impl SplitFile {
    fn take(&mut self, hand: &mut RankLines) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        file.write_all(&hand.tail)?;
        let start = self.length;
        self.length += hand.tail.len() as u64;
        hand.spilled.push(start..self.length);
        hand.tail.clear();
        Ok(())
    }
}

pub fn split(path: &Arc<Path>) -> Result<Vec<ActionReader>, Error> {
    let mut lines = LineReader::of_file(Arc::clone(path), 256 << 10);
    let (mut hands, mut spill, mut room) = (Vec::<RankLines>::new(), SplitFile::default(), 0);
    while let Some(line) = lines.advance()? {
        let fail = |cause| Error::new(path, Some(lines.number()), cause);
        let mut fields = LineFields::new(lines.text(line));
        let Some(first) = fields.next() else { continue };
        let rank = rank_of(first).map_err(fail)?;
        if rank >= u64::from(MAX_RANKS) {
            return Err(fail(format!("rank {rank} is past the limit of {MAX_RANKS} ranks")));
        }
        if rank as usize >= hands.len() {
            hands.resize_with(rank as usize + 1, RankLines::default);
            room = buffer_bytes(hands.len() as u32);
        }
        let hand = &mut hands[rank as usize];
        if hand.tail.len() + fields.rest().len() + 21 > room && !hand.tail.is_empty() {
            spill.take(hand).map_err(|cause| {
                let folder = std::env::temp_dir();
                Error::new(
                    path,
                    None,
                    format!("cannot sort it by rank in {} (TMPDIR): {cause}", folder.display()),
                )
            })?;
        }
        push_decimal(&mut hand.tail, lines.number());
        hand.tail.extend_from_slice(fields.rest());
        hand.tail.push(b'\n');
    }
    if hands.is_empty() {
        return Err(Error::new(path, None, "the trace is empty"));
    }
    if let Some(rank) = hands.iter().position(|hand| hand.tail.is_empty()) {
        let cause = format!(
            "rank {} has actions, but rank {rank} has none; is this only one of the trace's files?",
            hands.len() - 1
        );
        return Err(Error::new(path, None, cause));
    }
    let (ranks, file) = (hands.len() as u32, spill.file.map(Arc::new));
    let cursor = |(rank, hand): (u32, RankLines)| {
        ActionReader::of_sorted(
            LineReader::of_pieces(Arc::clone(path), file.clone(), hand.spilled, hand.tail),
            rank,
            ranks,
        )
    };
    Ok((0..).zip(hands).map(cursor).collect())
}

fn push_decimal(text: &mut Vec<u8>, mut number: u64) {
    let (mut digits, mut at) = ([0; 20], 20);
    while number > 0 {
        at -= 1;
        digits[at] = b'0' + (number % 10) as u8;
        number /= 10;
    }
    text.extend_from_slice(&digits[at..]);
}
