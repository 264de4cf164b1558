//! The sequences of glibc's `random` and `drand48`, the same on every platform.
//!
//! Scaling is done here as well, where no C compiler can fuse the multiply and the add.

use crate::shared;

const LARGEST_DRAW: u32 = i32::MAX as u32;

/// glibc's additive feedback generator: r[i] = r[i-31] + r[i-3].
struct Additive {
    /// r[i] is at i modulo 31.
    history: [u32; 31],
    next: usize,
}

impl Additive {
    fn new(seed: u32) -> Self {
        let mut history = [seed.max(1); 31];
        for i in 1..31 {
            history[i] =
                (16807 * i64::from(history[i - 1] as i32)).rem_euclid(LARGEST_DRAW.into()) as u32;
        }
        // r[31..34] repeat r[0..3], which are in their places already.
        let mut generator = Additive {
            history,
            next: 34 % 31,
        };
        for _ in 34..344 {
            generator.draw();
        }
        generator
    }

    fn draw(&mut self) -> u32 {
        let value = self.history[self.next].wrapping_add(self.history[(self.next + 28) % 31]);
        self.history[self.next] = value;
        self.next = (self.next + 1) % 31;
        value >> 1
    }

    fn fraction(&mut self) -> f64 {
        loop {
            let draw = self.draw();
            if draw != LARGEST_DRAW {
                return f64::from(draw) / f64::from(LARGEST_DRAW);
            }
        }
    }
}

struct Rand48(u64);

impl Rand48 {
    const MODULUS: u64 = 1 << 48;

    const fn new(seed: i64) -> Self {
        Rand48((seed as u32 as u64) << 16 | 0x330E)
    }

    fn fraction(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(0x5_DEEC_E66D).wrapping_add(11) % Self::MODULUS;
        self.0 as f64 / Self::MODULUS as f64
    }
}

/// They are part of the shared state, so that a host's fork never finds them locked.
pub struct Generators {
    /// Seeded when it is first drawn from.
    additive: Option<Additive>,
    rand48: Rand48,
}

impl Generators {
    pub const fn new() -> Self {
        Generators {
            additive: None,
            rand48: Rand48::new(1),
        }
    }

    fn additive(&mut self) -> &mut Additive {
        self.additive.get_or_insert_with(|| Additive::new(1))
    }
}

fn scale_int(fraction: f64, low: i32, high: i32) -> i32 {
    scale(fraction, low.into(), f64::from(high) + 1.0) as i32
}

fn scale(fraction: f64, low: f64, high: f64) -> f64 {
    fraction * (high - low) + low
}

#[unsafe(no_mangle)]
extern "C" fn sac_random_seed(seed: u32) {
    shared::lock().generators.additive = Some(Additive::new(seed));
}

#[unsafe(no_mangle)]
extern "C" fn sac_random_draw() -> i32 {
    shared::lock().generators.additive().draw() as i32
}

#[unsafe(no_mangle)]
extern "C" fn sac_random_int(low: i32, high: i32) -> i32 {
    scale_int(shared::lock().generators.additive().fraction(), low, high)
}

#[unsafe(no_mangle)]
extern "C" fn sac_random_double(low: f64, high: f64) -> f64 {
    scale(shared::lock().generators.additive().fraction(), low, high)
}

#[unsafe(no_mangle)]
extern "C" fn sac_rand48_seed(seed: i64) {
    shared::lock().generators.rand48 = Rand48::new(seed);
}

#[unsafe(no_mangle)]
extern "C" fn sac_rand48_int(low: i32, high: i32) -> i32 {
    scale_int(shared::lock().generators.rand48.fraction(), low, high)
}

#[unsafe(no_mangle)]
extern "C" fn sac_rand48_double(low: f64, high: f64) -> f64 {
    scale(shared::lock().generators.rand48.fraction(), low, high)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_additive_generator_gives_the_sequence_of_glibc() {
        let mut generator = Additive::new(1);
        assert_eq!(
            [generator.draw(), generator.draw()],
            [1804289383, 846930886]
        );
        assert_eq!(
            [(); 5].map(|()| scale_int(generator.fraction(), 1, 6)),
            [5, 5, 6, 2, 3]
        );
        assert_eq!(scale_int(generator.fraction(), -10, -5), -5);
        assert_eq!(
            [0, 7, 42].map(|seed| Additive::new(seed).draw()),
            [1804289383, 1045618677, 71876166]
        );
    }

    #[test]
    fn rand48_gives_the_sequence_of_drand48() {
        assert_eq!(
            format!("{:.12}", Rand48::new(1).fraction()),
            "0.041630344772"
        );
        assert_eq!(scale_int(Rand48::new(2024).fraction(), 10, 20), 17);
    }
}
