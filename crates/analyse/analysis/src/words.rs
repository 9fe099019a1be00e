//! Numbers and lists of ranks as people read them.

use rankscope_format::{Bytes, Nanos, WorldRank};

/// 0 if `whole` is.
pub fn ratio(part: Nanos, whole: Nanos) -> f64 {
    if whole.0 > 0 { part.0 as f64 / whole.0 as f64 } else { 0.0 }
}

fn three_digits(value: f64) -> String {
    let decimals = match value.abs() {
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}")
}

pub fn time(time: Nanos) -> String {
    let ns = time.0 as f64;
    match ns.abs() {
        0.0 => "0 s".into(),
        ..1e3 => format!("{ns} ns"),
        ..999.5e3 => format!("{} us", three_digits(ns / 1e3)),
        ..999.5e6 => format!("{} ms", three_digits(ns / 1e6)),
        ..999.5e9 => format!("{} s", three_digits(ns / 1e9)),
        ..7200e9 => format!("{} min", three_digits(ns / 60e9)),
        _ => format!("{} h", three_digits(ns / 3600e9)),
    }
}

pub fn size(bytes: Bytes) -> String {
    const UNITS: [&str; 6] = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    match bytes.0.checked_ilog(1024).unwrap_or(0) {
        0 => format!("{} B", bytes.0),
        power => {
            format!(
                "{} {}",
                three_digits(bytes.0 as f64 / 1024f64.powi(power as i32)),
                UNITS[power as usize - 1]
            )
        }
    }
}

/// With thousands apart.
pub fn count(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", self::count(count / 1000), count % 1000),
    }
}

/// `1 rank`, `1,024 ranks`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// A share of 1, to two digits.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        0.0 => "0%".into(),
        0.0..0.05 => "<0.1%".into(),
        small @ -9.95..9.95 => format!("{small:.1}%"),
        large => format!("{large:.0}%"),
    }
}

/// `rank 3`, `ranks 0-2, 7`, or for a long list `512 ranks (0, 2, 4, 6, ...)`.
pub fn ranks(ranks: impl IntoIterator<Item = WorldRank>) -> String {
    numbered("rank", ranks.into_iter().map(|rank| rank.0))
}

/// As [`ranks`], for other things with numbers.
pub fn numbered(noun: &str, numbers: impl IntoIterator<Item = u32>) -> String {
    const RANGES_NAMED: usize = 6;
    let mut numbers: Vec<u32> = numbers.into_iter().collect();
    numbers.sort_unstable();
    numbers.dedup();
    let ranges = numbers.chunk_by(|&a, &b| a + 1 == b).take(RANGES_NAMED + 1).map(|range| match range {
        [first, second] => format!("{first}, {second}"),
        [first, .., last] => format!("{first}-{last}"),
        _ => range[0].to_string(),
    });
    let ranges: Vec<_> = ranges.collect();
    match numbers.len() {
        0 => format!("no {noun}"),
        1 => format!("{noun} {}", ranges[0]),
        _ if ranges.len() <= RANGES_NAMED => format!("{noun}s {}", ranges.join(", ")),
        many => format!("{} {noun}s ({}, ...)", count(many as u64), ranges[..4].join(", ")),
    }
}

/// The form of a word that agrees with `number`.
pub fn agree<T>(number: usize, one: T, many: T) -> T {
    if number == 1 { one } else { many }
}

pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_carries_into_the_next_unit() {
        let times = [0, 999, 9_996, 999_499, 999_500, -1_500_000_000, 1_800_000_000_000].map(Nanos).map(time);
        assert_eq!(times, ["0 s", "999 ns", "10.0 us", "999 us", "1.00 ms", "-1.50 s", "30.0 min"]);
        assert_eq!([0, 1023, 1024, u64::MAX].map(Bytes).map(size), ["0 B", "1023 B", "1.00 KiB", "16.0 EiB"]);
        assert_eq!([0.0, 1e-5, 0.0994, 0.0996, 1.0].map(percent), ["0%", "<0.1%", "9.9%", "10%", "100%"]);
        assert_eq!([999, 1_000, 4_003_020].map(count), ["999", "1,000", "4,003,020"]);
    }

    #[test]
    fn lists_of_ranks_stay_short() {
        assert_eq!(ranks([3].map(WorldRank)), "rank 3");
        assert_eq!(ranks([7, 1, 0, 2, 9, 10].map(WorldRank)), "ranks 0-2, 7, 9, 10");
        assert_eq!(ranks((0..2048).step_by(2).map(WorldRank)), "1,024 ranks (0, 2, 4, 6, ...)");
    }
}
