//! Integers as users write them.

/// Reads a decimal, `0x` or `0b` integer with an optional sign and `_` separators.
///
/// The result lies in `-2^63..2^64`, so it is a 64-bit pattern under one reading or the other.
pub fn parse_integer(text: &str) -> Option<i128> {
    let text = text.trim().replace('_', "").to_lowercase();
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(&text);
    let (digits, radix) = match unsigned.split_at_checked(2) {
        Some(("0x", digits)) => (digits, 16),
        Some(("0b", digits)) => (digits, 2),
        _ => (unsigned, 10),
    };
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let value = if text.starts_with('-') { -magnitude } else { magnitude };
    (value >= i64::MIN.into()).then_some(value)
}
