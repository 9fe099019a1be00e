//! Functions of a message's size, in SimGrid's notation: rows of `threshold:value` or `threshold:a:b`,
//! between semicolons. A size takes the last row whose threshold is strictly below it.

use rankscope_format::Bytes;
use rankscope_platform::units;

use crate::Picos;

#[derive(Clone, Debug, Default, PartialEq)]
struct PiecewiseTable<const N: usize>(Vec<(u64, [f64; N])>);

impl<const N: usize> PiecewiseTable<N> {
    fn read(text: &str, form: &str, value: impl Fn(&str) -> Option<f64>) -> Result<Self, String> {
        let read_row = |row: &str| {
            let (threshold, values) = row.split_once(':')?;
            let mut values: Vec<_> =
                values.split(':').map(|text| value(text.trim())).collect::<Option<_>>()?;
            // SimGrid's default overhead has two more terms, which are 0.
            while values.len() > N && values.pop_if(|last| *last == 0.0).is_some() {}
            Some((threshold.trim().parse().ok()?, values.try_into().ok()?))
        };
        let rows = text.split(';').map(str::trim).filter(|row| !row.is_empty());
        let rows = rows.map(|row| read_row(row).ok_or_else(|| format!("expected {form}, found {row:?}")));
        let mut rows: Vec<_> = rows.collect::<Result<_, _>>()?;
        rows.sort_by_key(|row| row.0);
        Ok(Self(rows))
    }

    #[inline]
    fn row(&self, size: u64) -> Option<&[f64; N]> {
        self.0.iter().take_while(|row| row.0 < size).last().map(|row| &row.1)
    }
}

/// A correction to latency or bandwidth.
#[derive(Clone, Debug, PartialEq)]
pub struct SizeFactor {
    rows: PiecewiseTable<1>,
    /// Where no row applies.
    otherwise: f64,
}

impl SizeFactor {
    pub fn constant(factor: f64) -> Self {
        Self { rows: PiecewiseTable::default(), otherwise: factor }
    }

    pub fn stepped(rows: impl Iterator<Item = (u64, f64)>) -> Self {
        Self {
            rows: PiecewiseTable(rows.map(|(threshold, factor)| (threshold, [factor])).collect()),
            otherwise: 1.0,
        }
    }

    /// Reads rows, or one number. No factor may be below `least`.
    pub fn read(text: &str, least: f64) -> Result<Self, String> {
        let factor = |text: &str| text.parse().ok().filter(|factor| (least..f64::INFINITY).contains(factor));
        let form = if least > 0.0 { "SIZE:FACTOR with a factor above 0" } else { "SIZE:FACTOR" };
        match factor(text) {
            Some(factor) => Ok(Self::constant(factor)),
            None => Ok(Self { rows: PiecewiseTable::read(text, form, factor)?, otherwise: 1.0 }),
        }
    }

    #[inline]
    pub fn at(&self, size: u64) -> f64 {
        self.rows.row(size).map_or(self.otherwise, |row| row[0])
    }
}

/// Time that a message costs a rank: `a + b × size` seconds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SizeOverhead(PiecewiseTable<2>);

impl SizeOverhead {
    pub fn read(text: &str) -> Result<Self, String> {
        // Fitted rows may have a negative term.
        let seconds = |text: &str| {
            text.parse().ok().filter(|value: &f64| value.is_finite()).or_else(|| units::seconds(text).ok())
        };
        PiecewiseTable::read(text, "SIZE:SECONDS:SECONDS_A_BYTE", seconds).map(Self)
    }

    #[inline]
    pub fn time(&self, size: Bytes) -> Picos {
        let Some((_, first)) = self.0.0.first() else { return Picos::ZERO };
        let [fixed, per_byte] = self.0.row(size.0).unwrap_or(first);
        Picos::from_seconds(fixed + per_byte * size.0 as f64)
    }
}
