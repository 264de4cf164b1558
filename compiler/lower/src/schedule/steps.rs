//! The transformations of a with-loop's nest.

use std::fmt;

use itertools::Itertools;
use saccade_ir::{Output, Value};

use super::{Nest, Setting};

/// The most copies of a body that unrolling may make.
const MOST_UNROLLED: i64 = 64;

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Makes this axis the innermost loop.
    Interchange { axis: usize },
    /// Replaces the loop of this axis, which has a constant length, by copies of the body.
    Unroll { axis: usize },
    /// Runs the last axis within the loop of the one before.
    Interleave,
    /// Replaces all the loops by copies of the body.
    UnrollAll,
    /// Visits the two innermost loops in squares of this side.
    Tile { width: i64 },
    /// Visits these axes in tiles of these sizes.
    Tiles(Vec<(usize, i64)>),
    /// Each iteration of an outer loop handles this many of its indices, side by side in the loops within.
    Jam { axis: usize, factor: i64 },
    /// Runs the innermost loop in vector lanes, this many vectors an iteration.
    Vectorise { unroll: usize },
    /// Shares blocks of indices among the threads.
    Parallelise,
    /// Computes a contraction in cache tiles, from packed operands, by a tile of registers.
    Pack(Blocking),
}

/// The tile sizes of a contraction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blocking {
    /// The register tile is this many rows of this many vectors.
    pub rows: i64,
    pub vectors: i64,
    /// The most iterations of the fold that are packed at a time.
    pub depth: i64,
    /// How many register tiles high a thread's block is, and how many wide the shared panel.
    pub block_tiles: i64,
    pub panel_tiles: i64,
}

/// How a with-loop is to be built.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// The axes that become loops, outermost first; the others are unrolled or interleaved.
    pub order: Vec<usize>,
    /// The last axis runs within the innermost loop.
    pub interleaved: bool,
    pub tile_width: Option<i64>,
    pub tiles: Vec<(usize, i64)>,
    pub jam: Option<(usize, i64)>,
    pub vector_unroll: Option<usize>,
    pub parallel: bool,
    /// Sizes that are too small for it take the loops that the other fields describe.
    pub contraction: Option<Blocking>,
}

impl Plan {
    /// One loop for each axis, in order, on one thread.
    pub fn plain(nest: &Nest) -> Self {
        Self {
            order: (0..nest.with.axes.len()).collect(),
            ..Self::default()
        }
    }

    /// Whether it has tiles or a jammed loop, and so is not built in the usual blocks.
    pub fn is_cut(&self) -> bool {
        !self.tiles.is_empty() || self.jam.is_some()
    }

    pub fn innermost(&self) -> usize {
        self.order[self.order.len() - 1]
    }
}

impl Step {
    /// Why the step cannot follow those that made `plan`.
    pub fn check(&self, nest: &Nest, plan: &Plan) -> Result<(), &'static str> {
        let require = |holds: bool, reason| if holds { Ok(()) } else { Err(reason) };
        if *self == Self::UnrollAll {
            let copies = nest.values.static_volume(&nest.with.axes);
            return require(
                copies.is_some_and(|copies| (1..=MOST_UNROLLED).contains(&copies)),
                "its size is not a small constant",
            );
        }
        require(
            nest.setting != Setting::InLanes,
            "an outer loop runs in vector lanes",
        )?;
        require(!plan.order.is_empty(), "it has no loop left")?;
        match *self {
            Self::Interchange { .. }
            | Self::Unroll { .. }
            | Self::Interleave
            | Self::Tile { .. }
                if plan.is_cut() =>
            {
                Err("its loops are already tiled or jammed")
            }
            Self::Interchange { .. } | Self::Unroll { .. } if plan.interleaved => {
                Err("its last axes are interleaved")
            }
            Self::Tiles(_) | Self::Jam { .. } if plan.tile_width.is_some() => {
                Err("it is already tiled in squares")
            }
            Self::Tiles(ref sizes) => {
                require(plan.tiles.is_empty(), "it is already tiled")?;
                require(
                    sizes.iter().all(|size| plan.order.contains(&size.0)),
                    "there is no such loop",
                )?;
                nest.may_reorder()
            }
            Self::Jam { axis, factor } => {
                require(plan.jam.is_none(), "one of its loops is already jammed")?;
                require(
                    plan.order.contains(&axis) && axis != plan.innermost(),
                    "that loop has none within it",
                )?;
                let unrolled =
                    (0..nest.with.axes.len()).filter(|other| !plan.order.contains(other));
                let copies = nest
                    .values
                    .static_volume(&unrolled.map(|at| nest.with.axes[at]).collect::<Vec<_>>());
                require(
                    copies.is_some_and(|copies| copies * factor <= MOST_UNROLLED),
                    "there would be too many copies",
                )?;
                nest.may_reorder()
            }
            Self::Parallelise if plan.is_cut() && nest.with.has_folds() => {
                Err("a fold that is tiled or jammed stays on one thread")
            }
            Self::Interchange { axis } | Self::Unroll { axis } => {
                require(plan.order.contains(&axis), "there is no such loop")?;
                require(
                    plan.vector_unroll.is_none(),
                    "the innermost loop is already vectorised",
                )?;
                nest.may_reorder()?;
                if matches!(self, Self::Unroll { .. }) {
                    require(plan.order.len() > 1, "it is the only loop")?;
                    let unrolled = (0..nest.with.axes.len())
                        .filter(|other| *other == axis || !plan.order.contains(other));
                    let copies = nest
                        .values
                        .static_volume(&unrolled.map(|at| nest.with.axes[at]).collect::<Vec<_>>());
                    require(
                        copies.is_some_and(|copies| (1..=MOST_UNROLLED).contains(&copies)),
                        "its length is not a small constant",
                    )?;
                }
                Ok(())
            }
            Self::Interleave => {
                let (with, last) = (nest.with, nest.with.axes.len() - 1);
                let is_new = |(output, &cell): (&Output, &Value)| {
                    *output == Output::Fresh && !nest.values.ty(cell).is_counted()
                };
                require(
                    with.outputs.iter().zip(&with.body.results).all(is_new),
                    "it is not a new array of scalars",
                )?;
                require(
                    last > 0 && plan.order.ends_with(&[last - 1, last]),
                    "its last two axes are not the innermost loops",
                )?;
                nest.may_reorder().and(nest.fits_lanes(last))
            }
            Self::Tile { width } => {
                require(plan.order.len() > 1 && width > 0, "there are not two loops")
                    .and(nest.may_reorder())
            }
            Self::Vectorise { unroll } => {
                require(
                    (1..=16).contains(&unroll),
                    "an iteration takes from 1 to 16 vectors",
                )?;
                nest.may_reorder().and(nest.fits_lanes(plan.innermost()))
            }
            Self::Parallelise | Self::UnrollAll => nest.needs_order(),
            Self::Pack(blocking) => {
                let contraction = nest.contraction.as_ref().map_err(|reason| *reason)?;
                let sizes = [
                    blocking.rows,
                    blocking.vectors,
                    blocking.depth,
                    blocking.block_tiles,
                    blocking.panel_tiles,
                ];
                require(
                    sizes.iter().all(|&size| size > 0)
                        && blocking.rows * blocking.vectors <= MOST_UNROLLED,
                    "a size is out of range",
                )?;
                require(
                    !(nest.settings.strict_float && contraction.element.is_real()),
                    "--strict-float keeps the order of a fold of reals",
                )?;
                nest.may_reorder()
            }
        }
    }

    pub fn apply(&self, plan: &mut Plan) {
        match *self {
            Self::Interchange { axis } => plan.order.sort_by_key(|&other| other == axis),
            Self::Unroll { axis } => plan.order.retain(|&other| other != axis),
            Self::Interleave => plan.interleaved = plan.order.pop().is_some(),
            Self::UnrollAll => *plan = Plan::default(),
            Self::Tiles(ref sizes) => plan.tiles = sizes.clone(),
            Self::Jam { axis, factor } => plan.jam = Some((axis, factor)),
            Self::Tile { width } => plan.tile_width = Some(width),
            Self::Vectorise { unroll } => plan.vector_unroll = Some(unroll),
            Self::Parallelise => plan.parallel = true,
            Self::Pack(blocking) => plan.contraction = Some(blocking),
        }
    }

    pub fn participle(&self) -> &'static str {
        match self {
            Self::Interchange { .. } => "interchanged",
            Self::Unroll { .. } | Self::UnrollAll => "unrolled",
            Self::Interleave => "interleaved",
            Self::Tile { .. } | Self::Tiles(_) => "tiled",
            Self::Jam { .. } => "unrolled and jammed",
            Self::Vectorise { .. } => "vectorised",
            Self::Parallelise => "parallel",
            Self::Pack(_) => "packed",
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.participle())?;
        match self {
            Self::Interchange { axis } => write!(f, ", with axis {axis} innermost"),
            Self::Unroll { axis } => write!(f, " along axis {axis}"),
            Self::Tile { width } => write!(f, " in squares of {width}"),
            Self::Vectorise { unroll } => write!(
                f,
                ", {unroll} vector{} an iteration",
                if *unroll == 1 { "" } else { "s" }
            ),
            Self::Tiles(sizes) => write!(
                f,
                " in tiles of {}",
                sizes.iter().map(|size| size.1).format(" by ")
            ),
            Self::Jam { axis, factor } => write!(f, " {factor} times along axis {axis}"),
            Self::Parallelise | Self::UnrollAll | Self::Interleave => Ok(()),
            Self::Pack(Blocking {
                rows,
                vectors,
                depth,
                ..
            }) => {
                write!(
                    f,
                    " as a contraction: a register tile of {rows} rows by {vectors} vectors, panels {depth} deep"
                )
            }
        }
    }
}
