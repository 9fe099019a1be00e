//! The words of a line, and the numbers in them.

use crate::error::quote;

/// Why a line cannot be read.
pub type ParseCause = String;

#[derive(Clone)]
pub struct LineFields<'a>(&'a [u8]);

impl<'a> Iterator for LineFields<'a> {
    type Item = &'a [u8];

    /// A word that begins with `#` ends the line.
    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let text = self.0.trim_ascii_start();
        if text.first().is_none_or(|&first| first == b'#') {
            return None;
        }
        let (word, rest) = text.split_at(text.iter().position(u8::is_ascii_whitespace).unwrap_or(text.len()));
        self.0 = rest;
        Some(word)
    }
}

impl<'a> LineFields<'a> {
    pub fn new(line: &'a [u8]) -> Self {
        Self(line)
    }

    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    #[inline]
    pub fn has_more(&self) -> bool {
        matches!(self.0, [b' ', b'0'..=b'9', ..]) || self.clone().next().is_some()
    }

    /// A whole number, which may be written as `1e6`. As in SimGrid, a fraction is dropped.
    #[inline(always)]
    pub fn whole(&mut self, what: &str) -> Result<i64, ParseCause> {
        self.plain().map_or_else(|| self.any_whole(what), |number| Ok(number.into()))
    }

    #[inline(never)]
    fn any_whole(&mut self, what: &str) -> Result<i64, ParseCause> {
        let word = self.word(what)?;
        match digits(word) {
            Some(number) => Ok(number as i64),
            None => real(word, what).map(|number| number as i64),
        }
    }

    /// A number that is not negative.
    #[inline]
    pub fn amount(&mut self, what: &str) -> Result<f64, ParseCause> {
        let word = self.word(what)?;
        match digits(word).map_or_else(|| real(word, what), |number| Ok(number as f64))? {
            number if number < 0.0 => Err(format!("the {what} is negative: {}", quote(word))),
            number => Ok(number),
        }
    }

    /// A rank, a tag or a code.
    #[inline(always)]
    pub fn integer(&mut self, what: &str) -> Result<i32, ParseCause> {
        self.plain().map_or_else(|| self.any_integer(what), Ok)
    }

    #[inline(never)]
    fn any_integer(&mut self, what: &str) -> Result<i32, ParseCause> {
        let word = self.word(what)?;
        let number = match word {
            [b'-', rest @ ..] => digits(rest).map(|number| -(number as i64)),
            _ => digits(word).map(|number| number as i64),
        };
        number
            .and_then(|number| i32::try_from(number).ok())
            .ok_or_else(|| not_a("32-bit integer", what, word))
    }

    /// Takes the next word in one pass, if it is the usual one: up to nine digits after one space.
    #[inline(always)]
    fn plain(&mut self) -> Option<i32> {
        let [b' ', first @ b'0'..=b'9', rest @ ..] = self.0 else { return None };
        let (mut number, mut rest) = (i32::from(first - b'0'), rest);
        while let [digit @ b'0'..=b'9', after @ ..] = rest
            && number < 100_000_000
        {
            (number, rest) = (10 * number + i32::from(digit - b'0'), after);
        }
        matches!(rest, [] | [b' ', ..]).then(|| {
            self.0 = rest;
            number
        })
    }

    #[inline]
    fn word(&mut self, what: &str) -> Result<&'a [u8], ParseCause> {
        self.next().ok_or_else(|| format!("the line ends before the {what}"))
    }
}

/// The value of a word of up to 18 digits.
#[inline]
pub fn digits(word: &[u8]) -> Option<u64> {
    if word.is_empty() || word.len() > 18 {
        return None;
    }
    word.iter().try_fold(0, |sum, byte| byte.is_ascii_digit().then(|| sum * 10 + u64::from(byte - b'0')))
}

fn real(word: &[u8], what: &str) -> Result<f64, ParseCause> {
    let number = str::from_utf8(word).ok().and_then(|text| text.parse::<f64>().ok());
    number.filter(|number| number.is_finite()).ok_or_else(|| not_a("number", what, word))
}

#[cold]
fn not_a(kind: &str, what: &str, word: &[u8]) -> ParseCause {
    format!("the {what} is no {kind}: {}", quote(word))
}
