//! The hash that identifies a design in a study directory, and keys each condition's random streams.

use std::fmt::{self, Write};

use crate::base::stored::Canonical;
use crate::base::stored::canonical::Encoder;

/// The decimal places of computed numbers, whose last bits can differ between the nodes of a cluster.
const COMPUTED_VALUE_PRECISION: usize = 10;

/// The 128-bit FNV-1a hash of some text. Unlike the standard library's hashers, it is the same in every release.
pub(super) struct Digest(u128);

impl Default for Digest {
    fn default() -> Self {
        Self(0x6c62_272e_07bb_0142_62b8_2175_6295_c58d)
    }
}

impl Digest {
    pub fn add(&mut self, value: &impl Canonical) {
        self.add_record(None, |encoder| value.encode(encoder));
    }

    pub fn add_tuple(&mut self, values: &[&dyn Canonical]) {
        self.add_record(None, |encoder| encoder.write_tuple("", values));
    }

    /// Adds `value` with its numbers rounded to [`COMPUTED_VALUE_PRECISION`].
    pub fn add_rounded(&mut self, value: &impl Canonical) {
        self.add_record(Some(COMPUTED_VALUE_PRECISION), |encoder| value.encode(encoder));
    }

    fn add_record(&mut self, precision: Option<usize>, encode: impl FnOnce(&mut Encoder<'_>)) {
        let mut encoder = Encoder::new(self, precision);
        encode(&mut encoder);
        encoder.write_text(";");
    }

    pub fn value(&self) -> u128 {
        self.0
    }

    pub fn to_u64(&self) -> u64 {
        (self.0 >> 64) as u64 ^ self.0 as u64
    }
}

impl Write for Digest {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        const PRIME: u128 = (1 << 88) + 0x13b;
        self.0 = text.bytes().fold(self.0, |hash, byte| (hash ^ u128::from(byte)).wrapping_mul(PRIME));
        Ok(())
    }
}
