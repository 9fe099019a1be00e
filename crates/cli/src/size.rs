//! Sizes as people type them.

/// Parses `4096`, `500kB`, `1.5GiB` or `64M`. A bare prefix is binary, as it is for `sbatch` and `du`.
pub fn parse(text: &str) -> Result<u64, String> {
    let (text, units) = (text.trim(), parse_size::Config::new());
    let units = if text.ends_with(['b', 'B']) { units.with_decimal() } else { units.with_binary() };
    units
        .parse_size(text)
        .map_err(|_| "expected a size from 0 to 16 million TiB, such as 500kB or 64MiB".into())
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn units_scale() {
        for (text, bytes) in
            [("0", 0), ("1e3", 1000), ("12 B", 12), ("64k", 65_536), ("5kB", 5_000), ("1.5gib", 3 << 29)]
        {
            assert_eq!(parse(text), Ok(bytes), "{text}");
        }
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["", "MiB", "-1", "nan", "3 bananas", "1.2.3M", "99999999TiB"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
