//! Independent random number generators, so that no result depends on the order in which jobs run.

use rand::SeedableRng;

/// The default seed of every random procedure.
pub const DEFAULT_SEED: u64 = 1;

/// A portable generator: the same key gives the same numbers on every platform.
pub(crate) type ReplicationRng = rand::rngs::ChaCha8Rng;

/// Creates the generator of one replication of one condition.
///
/// `purpose` separates the uses of one seed. It is a label of exactly eight bytes, such as `b"rotation"`, because it
/// fills the last quarter of the cipher's key. Changing a label changes the results.
pub(crate) fn create_rng(seed: u64, purpose: &[u8; 8], condition: u64, replication: u64) -> ReplicationRng {
    let words = [seed.to_le_bytes(), condition.to_le_bytes(), replication.to_le_bytes(), *purpose];
    let mut key = [0; 32];
    key.copy_from_slice(words.as_flattened());
    ReplicationRng::from_seed(key)
}
