//! Numbers as unsigned keys of the same order.

use bytemuck::Pod;

pub trait Key: Pod + Ord + Send + Sync + Into<u64> + TryFrom<u64> {}

impl Key for u32 {}

impl Key for u64 {}

pub trait Keyed: Pod + Send + Sync {
    type Key: Key;

    fn to_key(self) -> Self::Key;
    fn from_key(key: Self::Key) -> Self;

    /// Equal for numbers that a stable order must not tell apart.
    fn to_rank(self) -> Self::Key {
        self.to_key()
    }
}

macro_rules! keyed {
    ($key:ty, $integer:ty, $real:ty) => {
        impl Keyed for $integer {
            type Key = $key;

            fn to_key(self) -> $key {
                (self ^ Self::MIN) as $key
            }

            fn from_key(key: $key) -> Self {
                key as Self ^ Self::MIN
            }
        }

        impl Keyed for $real {
            type Key = $key;

            /// Every NaN comes last, as in NumPy.
            fn to_key(self) -> $key {
                let bits = if self.is_nan() { Self::NAN.abs() } else { self }.to_bits() as $integer;
                (bits ^ (bits >> (<$key>::BITS - 1) | <$integer>::MIN)) as $key
            }

            fn from_key(key: $key) -> Self {
                Self::from_bits(
                    key ^ (!key as $integer >> (<$key>::BITS - 1) | <$integer>::MIN) as $key,
                )
            }

            fn to_rank(self) -> $key {
                // Adding zero turns -0.0 into 0.0.
                (self + 0.0).to_key()
            }
        }
    };
}

keyed!(u32, i32, f32);
keyed!(u64, i64, f64);
