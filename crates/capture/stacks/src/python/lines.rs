//! CPython's three tables of lines. Each function says how many lines after its code's first an instruction is, from
//! its offset in bytes.

/// 3.9: pairs of distances, in bytes and in lines, from the start of one line to the next.
pub fn by_starts(table: &[u8], offset: usize) -> i64 {
    let (mut start, mut line) = (0, 0);
    for &[bytes, lines] in table.as_chunks().0 {
        start += usize::from(bytes);
        if start > offset {
            break;
        }
        line += i64::from(lines as i8);
    }
    line
}

/// 3.10: pairs of a range's length and the distance of its line, which is -128 if it has none.
pub fn by_ranges(table: &[u8], offset: usize) -> i64 {
    let (mut end, mut line) = (0, 0);
    for &[bytes, lines] in table.as_chunks().0 {
        end += usize::from(bytes);
        line += if lines as i8 == i8::MIN { 0 } else { i64::from(lines as i8) };
        if end > offset {
            break;
        }
    }
    line
}

/// From 3.11: entries whose first byte alone has its top bit set, and holds a code and a count of instructions.
pub fn by_locations(table: &[u8], offset: usize) -> i64 {
    let (mut end, mut line) = (0, 0);
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        line += match entry[0] >> 3 & 15 {
            code @ 10..=12 => i64::from(code) - 10,
            13 | 14 => signed_number(&entry[1..]),
            _ => 0,
        };
        end += 2 * (usize::from(entry[0] & 7) + 1);
        if end > offset {
            break;
        }
    }
    line
}

/// Six bits a byte, the lowest first, and the sign in the lowest of all.
fn signed_number(bytes: &[u8]) -> i64 {
    let len = bytes.iter().position(|byte| byte & 0x40 == 0).map_or(0, |last| last + 1).min(6);
    let number = bytes[..len].iter().rfold(0, |number, byte| number << 6 | i64::from(byte & 0x3f));
    if number & 1 == 1 { -(number >> 1) } else { number >> 1 }
}
