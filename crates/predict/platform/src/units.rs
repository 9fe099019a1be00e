//! Quantities as SimGrid writes them. Case matters, as `Bps` is eight times `bps`. A bare number is in
//! seconds, bytes a second or flop/s.

const DECIMAL: [&str; 9] = ["", "k", "M", "G", "T", "P", "E", "Z", "Y"];
const BINARY: [&str; 9] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei", "Zi", "Yi"];
const SPELLED: [&str; 9] = ["", "kilo", "mega", "giga", "tera", "peta", "exa", "zeta", "yotta"];

/// A time that is not negative, such as `2us`, in seconds.
pub fn seconds(text: &str) -> Result<f64, String> {
    quantity(text, "a time", "w, d, h, m, s, ms, us, ns or ps", |number, unit| {
        Some(match unit {
            "w" => number * 604_800.0,
            "d" => number * 86_400.0,
            "h" => number * 3600.0,
            "m" => number * 60.0,
            "s" => number,
            "ms" => number / 1e3,
            "us" | "µs" | "μs" => number / 1e6,
            "ns" => number / 1e9,
            "ps" => number / 1e12,
            _ => return None,
        })
    })
}

/// A bandwidth above zero, such as `25GBps` or `100Gbps`, in bytes a second.
pub fn bandwidth(text: &str) -> Result<f64, String> {
    above_zero(text, "a bandwidth", bandwidth_or_zero(text)?)
}

/// A cluster's optional links take 0 for "none".
pub(crate) fn bandwidth_or_zero(text: &str) -> Result<f64, String> {
    let units = "Bps (bytes) or bps (bits), after k, M, G, T or Ki, Mi, Gi, Ti";
    quantity(text, "a bandwidth", units, |number, unit| {
        let (prefix, bytes) = match unit.strip_suffix("Bps") {
            Some(prefix) => (prefix, number),
            None => (unit.strip_suffix("bps")?, number / 8.0),
        };
        Some(bytes * scale(prefix, DECIMAL, 1000.0).or(scale(prefix, BINARY, 1024.0))?)
    })
}

/// A speed above zero, such as `1Gf`, in flop/s.
pub fn speed(text: &str) -> Result<f64, String> {
    above_zero(text, "a speed", speed_or_zero(text)?)
}

/// A host has a speed of 0 in a power state in which it boots or sleeps.
pub(crate) fn speed_or_zero(text: &str) -> Result<f64, String> {
    let units = "f after k, M, G, T or P, or flops after kilo, mega, giga, tera or peta";
    quantity(text, "a speed", units, |number, unit| match unit.strip_suffix("flops") {
        Some(prefix) => Some(number * scale(prefix, SPELLED, 1000.0)?),
        None => Some(number * scale(unit.strip_suffix('f')?, DECIMAL, 1000.0)?),
    })
}

fn scale(prefix: &str, prefixes: [&str; 9], step: f64) -> Option<f64> {
    prefixes.iter().position(|known| *known == prefix).map(|power| step.powi(power as i32))
}

fn above_zero(text: &str, what: &str, value: f64) -> Result<f64, String> {
    if value > 0.0 { Ok(value) } else { Err(format!("{text:?} is zero, and {what} must be above zero")) }
}

fn quantity(
    text: &str,
    what: &str,
    units: &str,
    convert: impl Fn(f64, &str) -> Option<f64>,
) -> Result<f64, String> {
    let trimmed = text.trim();
    let digits = trimmed.trim_end_matches(|c: char| !c.is_ascii_digit() && c != '.');
    let Ok(number) = digits.parse::<f64>() else {
        return Err(format!("{text:?} is not {what}: expected a number such as 1.5, then {units}"));
    };
    let value = match trimmed[digits.len()..].trim_start() {
        "" => number,
        unit => convert(number, unit)
            .ok_or_else(|| format!("{unit:?} is not a unit of {what}: expected {units}"))?,
    };
    if value < 0.0 {
        Err(format!("{text:?} is negative, and {what} cannot be"))
    } else if value.is_finite() {
        Ok(value)
    } else {
        Err(format!("{text:?} is too large for {what}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_scale() {
        assert_eq!(
            ["2us", "1.5e3 ns", "2m", "0", " 3 "].map(seconds),
            [2e-6, 1.5e-6, 120.0, 0.0, 3.0].map(Ok)
        );
        assert_eq!(
            ["1.25GBps", "8kbps", "2KiBps", "1EBps"].map(bandwidth),
            [1.25e9, 1e3, 2048.0, 1e18].map(Ok)
        );
        assert_eq!(["1Gf", "2megaflops", "1E3f", "7"].map(speed), [1e9, 2e6, 1e3, 7.0].map(Ok));
    }

    #[test]
    fn faults_are_told_apart() {
        for (text, cause) in [
            ("1KBps", "\"KBps\" is not a unit"),
            ("1,5GBps", "expected a number"),
            ("inf", "expected a number"),
            ("", "expected a number"),
            ("-1Bps", "negative"),
            ("0Bps", "above zero"),
            ("1e308GBps", "too large"),
        ] {
            assert!(bandwidth(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
