//! Visits the iterations of up to three nested loops a tile at a time.
//!
//! ```text
//! for (i) for (j) ..   ==>   for (i.tile) for (j.tile) for (i in its tile) for (j in its tile) ..
//! ```
//!
//! Legal when no dependence goes backwards along any of the loops.

use saccade_ir::Function;
use saccade_schedule::Parameters;

use crate::{Band, Names, Shape, Target, Transformation};

const LARGEST_SIZE: i64 = 1 << 16;

pub struct Tile;

fn sizes(target: &Target) -> Result<Vec<i64>, String> {
    target
        .step
        .numbers("size", &vec![32; target.loops.len()], 2, LARGEST_SIZE)
}

impl Transformation for Tile {
    fn name(&self) -> &'static str {
        "tile"
    }

    fn shape(&self) -> Shape {
        Shape::Nested(1..=3)
    }

    fn parameters(&self) -> &'static [&'static str] {
        &["size"]
    }

    fn matches(&self, target: &Target) -> Vec<Parameters> {
        let sizes =
            |(outer, innermost)| [vec![outer; target.loops.len() - 1], vec![innermost]].concat();
        [(32, 32), (16, 256), (64, 64), (8, 8)]
            .map(|pair| vec![("size".to_owned(), sizes(pair))])
            .to_vec()
    }

    fn check(&self, target: &Target) -> Result<(), String> {
        sizes(target)?;
        target.has_affine_bounds()?;
        (1..target.loops.len()).try_for_each(|level| target.keeps_order(&[target.distance(level)]))
    }

    fn apply(&self, target: &Target, names: &mut Names) -> Result<Function, String> {
        let count = target.loops.len();
        let indices: Vec<_> = (0..count)
            .map(|level| target.variable(count + level))
            .collect();
        let constraints = sizes(target)?
            .into_iter()
            .enumerate()
            .flat_map(|(level, size)| {
                let offset = indices[level].clone() - target.variable(level) * size;
                [offset.clone(), -offset + (size - 1)]
            });
        let own = target.loops.iter().map(|own| own.site());
        let sites = own
            .clone()
            .map(|site| names.derive(site, "tile"))
            .chain(own)
            .collect();
        target.rebuild(&Band {
            sites,
            constraints: constraints.collect(),
            indices,
        })
    }
}
