//! A rhythm as one string: the bytes of its fields in hex, so that nothing is rounded.

use super::Rhythm;
use super::shape::Shape;

const FORMAT: u8 = 1;

impl From<Rhythm> for String {
    fn from(rhythm: Rhythm) -> Self {
        let Rhythm { looked, age, quiet, streak, rates, explained, foretold, shape } = rhythm;
        let Shape { habit, recent, week, belief, counted } = shape;
        let Some(looked) = looked else { return Self::new() };
        let mut bytes = Vec::with_capacity(300);
        bytes.extend([FORMAT, streak]);
        bytes.extend(looked.to_le_bytes());
        bytes.extend([age, quiet].iter().chain(&rates).flat_map(|number| number.to_le_bytes()));
        bytes
            .extend(explained.iter().chain(&foretold).chain(&belief).flat_map(|number| number.to_le_bytes()));
        let counts = habit.iter().chain(&recent).chain(&week).chain([&counted]);
        bytes.extend(counts.flat_map(|count| count.to_le_bytes()));
        const_hex::encode(bytes)
    }
}

impl TryFrom<String> for Rhythm {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.is_empty() {
            return Ok(Self::default());
        }
        const_hex::decode(text)
            .ok()
            .and_then(|bytes| read(&bytes))
            .ok_or("the rhythm is not as it was stored")
    }
}

fn read(mut bytes: &[u8]) -> Option<Rhythm> {
    let bytes = &mut bytes;
    let [format, streak] = take(bytes, u8::from_le_bytes)?;
    let [looked] = take(bytes, i64::from_le_bytes)?;
    let [age, quiet] = take(bytes, f64::from_le_bytes)?;
    let rates = take(bytes, f64::from_le_bytes)?;
    let explained = take(bytes, f32::from_le_bytes)?;
    let foretold = take(bytes, f32::from_le_bytes)?;
    let belief = take(bytes, f32::from_le_bytes)?;
    let habit = take(bytes, u16::from_le_bytes)?;
    let recent = take(bytes, u16::from_le_bytes)?;
    let week = take(bytes, u16::from_le_bytes)?;
    let [counted] = take(bytes, u16::from_le_bytes)?;

    let singles = explained.into_iter().chain(foretold).chain(belief).map(f64::from);
    let sound = singles.chain(rates).chain([age, quiet]).all(|number| number.is_finite() && number >= 0.0);
    let shape = Shape { habit, recent, week, belief, counted };
    let rhythm = Rhythm { looked: Some(looked), age, quiet, streak, rates, explained, foretold, shape };
    (format == FORMAT && sound && bytes.is_empty()).then_some(rhythm)
}

/// Takes `N` numbers of `SIZE` bytes off the front.
fn take<T, const SIZE: usize, const N: usize>(
    bytes: &mut &[u8],
    number: fn([u8; SIZE]) -> T,
) -> Option<[T; N]> {
    let chunks: [[u8; SIZE]; N] = bytes.split_off(..N * SIZE)?.as_chunks().0.try_into().ok()?;
    Some(chunks.map(number))
}
