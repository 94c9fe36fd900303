//! A memory's vector, and the 512 bits that stand for it in the index.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use crate::domain::Digest;

const BITS: usize = 512;

/// The signs of a vector after a fixed rotation, which spreads any embedder's vectors over all the bits.
pub(super) type Sketch = [u8; BITS / 8];

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Vector {
    pub(super) embedder: String,
    /// Base64 of 16-bit integers. A cosine ignores their scale.
    values: String,
}

impl Vector {
    pub(super) fn new(embedder: &str, values: &[f32]) -> Self {
        let bytes = Vec::from_iter(scaled(values, i16::MAX).flat_map(i16::to_le_bytes));
        Self { embedder: embedder.into(), values: STANDARD.encode(bytes) }
    }

    pub(super) fn values(&self) -> Vec<f32> {
        let bytes = STANDARD.decode(&self.values).unwrap_or_default();
        bytes.as_chunks().0.iter().map(|pair| i16::from_le_bytes(*pair).into()).collect()
    }

    pub(super) fn sketch(&self) -> Sketch {
        let rotated = rotated(&self.values());
        let byte = |values: &[f32]| values.iter().rfold(0, |byte, value| byte << 1 | u8::from(*value > 0.0));
        std::array::from_fn(|at| byte(&rotated[at * 8..][..8]))
    }
}

/// What the index calls the embedder with this name.
pub(super) fn space(embedder: &str) -> i64 {
    Digest::of_text(embedder).short()
}

/// A query's dot product with every value of each byte of a sketch. The query keeps its precision, which ranks
/// better than comparing bits with bits.
pub(super) struct Probe(Vec<[i16; 256]>);

impl Probe {
    pub(super) fn new(query: &[f32]) -> Self {
        let weights = Vec::from_iter(scaled(&rotated(query), i16::MAX / 8));
        let table = |weights: &[i16]| {
            let mut sums = [0; 256];
            for byte in 1..sums.len() {
                sums[byte] = sums[byte & (byte - 1)] + weights[byte.trailing_zeros() as usize];
            }
            sums
        };
        Self(weights.chunks(8).map(table).collect())
    }

    /// It grows with the cosine.
    pub(super) fn score(&self, sketch: &Sketch) -> f32 {
        self.0.iter().zip(sketch).map(|(sums, byte)| i32::from(sums[usize::from(*byte)])).sum::<i32>() as f32
    }
}

fn scaled(values: &[f32], to: i16) -> impl Iterator<Item = i16> {
    let peak = values.iter().fold(f32::MIN_POSITIVE, |peak, value| value.abs().max(peak));
    values.iter().map(move |value| (value / peak * f32::from(to)).round() as i16)
}

/// Fixed random signs and a Walsh-Hadamard transform, twice. After once, a short vector's values would only repeat.
fn rotated(values: &[f32]) -> Vec<f32> {
    let (mut out, mut random) = (values.to_vec(), 0x9e37_79b9_7f4a_7c15_u64);
    out.resize(values.len().next_power_of_two().max(BITS), 0.0);
    for _ in 0..2 {
        for value in &mut out {
            random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            *value = if random >> 63 == 0 { *value } else { -*value };
        }
        for half in (0..out.len().ilog2()).map(|level| 1 << level) {
            for block in out.chunks_mut(2 * half) {
                let (left, right) = block.split_at_mut(half);
                left.iter_mut().zip(right).for_each(|(a, b)| (*a, *b) = (*a + *b, *a - *b));
            }
        }
    }
    out.truncate(BITS);
    out
}
