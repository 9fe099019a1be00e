//! Sizes as people type them.

/// Parses `4096`, `500kB`, `1.5GiB` or `64M`. A bare prefix is binary, as it is for `sbatch` and `du`.
pub fn parse(text: &str) -> Result<u64, String> {
    let text = text.trim();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let scale: u64 = match unit.to_ascii_lowercase().as_str() {
        "" | "b" => 1,
        "k" | "kib" => 1 << 10,
        "m" | "mib" => 1 << 20,
        "g" | "gib" => 1 << 30,
        "t" | "tib" => 1 << 40,
        "kb" => 1_000,
        "mb" => 1_000_000,
        "gb" => 1_000_000_000,
        "tb" => 1_000_000_000_000,
        _ => return Err("expected a size such as 500kB, 64MiB or 2GiB".into()),
    };
    match number.trim_end().parse::<f64>().map(|number| number * scale as f64) {
        Ok(bytes) if (0.0..u64::MAX as f64).contains(&bytes) => Ok(bytes.round() as u64),
        _ => Err("expected a size from 0 to 16 million TiB, such as 64MiB".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn units_scale() {
        for (text, bytes) in [("0", 0), ("12 B", 12), ("64k", 65_536), ("5kB", 5_000), ("1.5gib", 3 << 29)] {
            assert_eq!(parse(text), Ok(bytes), "{text}");
        }
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["", "MiB", "-1", "1e3", "nan", "3 bananas", "1.2.3M", "99999999TiB"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
