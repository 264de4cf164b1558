//! A program as the choices that made it. Every recipe gives a valid program, so shrinking one needs no knowledge of SaC.

use fastrand::Rng;

const CHOICES_IN_A_STEP: usize = 800;

/// The choices of each step. Zero, which is also what follows the last choice, is always the simplest.
#[derive(Clone, Debug, PartialEq)]
pub struct Recipe(pub Vec<Vec<u32>>);

impl Recipe {
    pub fn random(rng: &mut Rng) -> Self {
        let steps = rng.usize(1..=4);
        Self(
            (0..steps)
                .map(|_| (0..CHOICES_IN_A_STEP).map(|_| rng.u32(..)).collect())
                .collect(),
        )
    }

    /// Simpler recipes, the boldest first.
    pub fn simpler(&self) -> Vec<Self> {
        let steps = &self.0;
        let edited = |at: usize, edit: &dyn Fn(&mut Vec<u32>)| {
            let mut steps = steps.clone();
            edit(&mut steps[at]);
            Self(steps)
        };
        let mut recipes = Vec::new();
        recipes.extend((0..steps.len()).map(|at| Self([&steps[..at], &steps[at + 1..]].concat())));
        for at in 0..steps.len() {
            recipes.extend(
                (0..8).map(|eighths| edited(at, &|step| step.truncate(step.len() * eighths / 8))),
            );
        }
        for (at, step) in steps.iter().enumerate() {
            recipes.extend((0..step.len()).map(|choice| edited(at, &|step| step[choice] = 0)));
        }
        recipes.retain(|recipe| recipe != self);
        recipes
    }
}

/// Hands out the choices of one step, and notes what they came to.
#[derive(Default)]
pub struct Choices {
    given: Vec<u32>,
    pub made: Vec<u32>,
}

impl Choices {
    pub fn new(given: &[u32]) -> Self {
        Self {
            given: given.to_vec(),
            made: Vec::new(),
        }
    }

    pub fn below(&mut self, count: usize) -> usize {
        let choice = self
            .given
            .get(self.made.len())
            .map_or(0, |choice| choice % count as u32);
        self.made.push(choice);
        choice as usize
    }

    /// Both ends are included.
    pub fn between(&mut self, least: i64, most: i64) -> i64 {
        least + self.below((most - least + 1) as usize) as i64
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == count - 1
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())].clone()
    }
}
