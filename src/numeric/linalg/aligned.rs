//! Cache-aligned buffers, in which no vector load crosses a cache line.

use std::ops::{Deref, DerefMut};

/// The number of `f64` values in a cache line, and in the widest register.
pub(crate) const CACHE_LINE_LENGTH: usize = 8;

/// A buffer that starts on a cache line and is padded to a multiple of its length.
#[derive(Debug)]
pub(crate) struct AlignedBuffer {
    storage: Vec<f64>,
    start: usize,
}

impl AlignedBuffer {
    /// A buffer of at least `length` zeros.
    pub(crate) fn zeros(length: usize) -> Self {
        let length = length.next_multiple_of(CACHE_LINE_LENGTH);
        let mut storage = vec![0.0; length + CACHE_LINE_LENGTH];
        let start = storage.as_ptr().align_offset(CACHE_LINE_LENGTH * size_of::<f64>()).min(CACHE_LINE_LENGTH);
        storage.truncate(start + length);
        Self { storage, start }
    }
}

impl Clone for AlignedBuffer {
    fn clone(&self) -> Self {
        let mut copy = Self::zeros(self.len());
        copy.copy_from_slice(self);
        copy
    }
}

impl Deref for AlignedBuffer {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &self.storage[self.start..]
    }
}

impl DerefMut for AlignedBuffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.storage[self.start..]
    }
}
