//! The check digits that tell a real number or token from one that only looks like it.

/// ISO/IEC 7812-1: every second digit from the right is doubled, and the digits' sum ends in 0.
pub(super) fn luhn(digits: &[u32]) -> bool {
    let weighed = digits.iter().rev().zip([1, 2].iter().cycle()).map(|(digit, weight)| digit * weight);
    weighed.map(|it| it / 10 + it % 10).sum::<u32>().is_multiple_of(10)
}

/// ISO 13616: with its first four characters moved to the end and its letters as 10 to 35, it leaves 1 by 97.
pub(super) fn mod_97(iban: &str) -> bool {
    let values = iban.chars().skip(4).chain(iban.chars().take(4)).filter_map(|c| c.to_digit(36));
    values.fold(0, |rest, value| (rest * if value < 10 { 10 } else { 100 } + value) % 97) == 1
}

/// An NHS number: its digits, weighed 10 down to 1, add up to a multiple of 11.
pub(super) fn mod_11(digits: &[u32]) -> bool {
    digits.iter().rev().zip(1..).map(|(digit, weight)| digit * weight).sum::<u32>().is_multiple_of(11)
}

/// A token of GitHub's or npm's, after its prefix: the last six characters are the CRC-32 of the rest, in base 62.
pub(super) fn crc_in_base_62(token: &str) -> bool {
    const DIGITS: &str = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    let Some((random, check)) = token.split_at_checked(token.len().saturating_sub(6)) else { return false };
    let shift = |crc: u32, _| (crc >> 1) ^ (0xedb8_8320 * (crc & 1));
    let crc = !random.bytes().fold(!0, |crc, byte| (0..8).fold(crc ^ u32::from(byte), shift));
    check.chars().try_fold(0, |sum, c| Some(sum * 62 + DIGITS.find(c)? as u64)) == Some(crc.into())
}
