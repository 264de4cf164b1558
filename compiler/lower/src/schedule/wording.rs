//! The steps of a with-loop as a schedule spells them.

use itertools::Itertools;
use saccade_ir::Label;
use saccade_schedule::{Kind, Place, Step as Written};

use super::{Blocking, Nest, Plan, Step};

const LARGEST_SIZE: i64 = 1 << 16;
const PACKING: [&str; 5] = ["rows", "vectors", "depth", "height", "width"];

pub struct Wording<'n, 'a> {
    nest: &'n Nest<'a>,
    label: &'n Label,
    /// The cost model's steps, which lend their parameters.
    defaults: &'n [Step],
    pub axes: Vec<String>,
}

impl Step {
    pub(super) fn kind(&self) -> Kind {
        match self {
            Self::Interchange { .. } => Kind::Interchange,
            Self::Unroll { .. } => Kind::Unroll,
            Self::UnrollAll => Kind::UnrollAll,
            Self::Interleave => Kind::Interleave,
            Self::Tile { .. } | Self::Tiles(_) => Kind::Tile,
            Self::Jam { .. } => Kind::UnrollAndJam,
            Self::Vectorise { .. } => Kind::Vectorise,
            Self::Parallelise => Kind::Parallelise,
            Self::Pack(_) => Kind::Pack,
        }
    }
}

impl Blocking {
    fn numbers(self) -> [i64; 5] {
        [
            self.rows,
            self.vectors,
            self.depth,
            self.block_tiles,
            self.panel_tiles,
        ]
    }
}

impl<'n, 'a> Wording<'n, 'a> {
    /// Axes have the names of the source's indices while they are as many or more, and else their numbers.
    pub fn new(nest: &'n Nest<'a>, label: &'n Label, defaults: &'n [Step]) -> Self {
        let rank = nest.with.axes.len();
        let name = |axis: usize| {
            label
                .axes
                .get(axis)
                .filter(|_| label.axes.len() <= rank)
                .cloned()
        };
        let axes = (0..rank)
            .map(|axis| name(axis).unwrap_or_else(|| axis.to_string()))
            .collect();
        Self {
            nest,
            label,
            defaults,
            axes,
        }
    }

    fn blocking(&self) -> Option<Blocking> {
        self.defaults.iter().find_map(|step| {
            if let Step::Pack(blocking) = step {
                Some(*blocking)
            } else {
                None
            }
        })
    }

    fn vectors(&self) -> usize {
        let unroll = |step: &Step| {
            if let Step::Vectorise { unroll } = step {
                Some(*unroll)
            } else {
                None
            }
        };
        self.defaults.iter().find_map(unroll).unwrap_or(1)
    }

    /// `plan` is the one that the step follows.
    pub fn write(&self, step: &Step, plan: &Plan) -> Written {
        let on = |axes: &[usize]| {
            let axes = axes.iter().map(|&axis| self.axes[axis].clone()).collect();
            Written::new(
                step.kind().name(),
                vec![Place {
                    axes,
                    ..Place::new(&self.label.name)
                }],
            )
        };
        match *step {
            Step::Interchange { axis } | Step::Unroll { axis } => on(&[axis]),
            Step::UnrollAll | Step::Interleave | Step::Parallelise => on(&[]),
            Step::Tile { width } => {
                on(&plan.order[plan.order.len() - 2..]).with("size", &[width; 2])
            }
            Step::Tiles(ref sizes) => {
                let (axes, sizes): (Vec<_>, Vec<_>) = sizes.iter().copied().unzip();
                on(&axes).with("size", &sizes)
            }
            Step::Jam { axis, factor } => on(&[axis]).with("factor", &[factor]),
            Step::Vectorise { unroll } => on(&[]).with("vectors", &[unroll as i64]),
            Step::Pack(blocking) => PACKING
                .iter()
                .zip(blocking.numbers())
                .fold(on(&[]), |step, (name, number)| step.with(name, &[number])),
        }
    }

    /// `None` if the step is for another stage of the optimiser.
    pub fn read(&self, written: &Written, plan: &Plan) -> Option<Result<Step, String>> {
        let kind = written.kind()?;
        let (counts, parameters): (_, &[&str]) = match kind {
            Kind::Interchange | Kind::Unroll => (1..=1, &[]),
            Kind::UnrollAll | Kind::Interleave | Kind::Parallelise => (0..=0, &[]),
            Kind::Tile => (1..=3, &["size"]),
            Kind::UnrollAndJam => (1..=1, &["factor"]),
            Kind::Vectorise => (0..=0, &["vectors"]),
            Kind::Pack if !(self.label.is_loop && written.parameters.is_empty()) => {
                (0..=0, &PACKING)
            }
            _ => return None,
        };
        let axes = &written.places[0].axes;
        if written.places.len() > 1 || !counts.contains(&axes.len()) || !axes.iter().all_unique() {
            let example = format!(
                "as in `{}:{}`",
                self.label.name,
                self.axes.first().map_or("0", String::as_str)
            );
            return Some(Err(match counts.end() {
                0 => "it takes one with-loop, and none of its axes".to_owned(),
                1 => format!("it takes one with-loop and one of its axes, {example}"),
                most => format!("it takes one with-loop and up to {most} of its axes, {example}"),
            }));
        }
        Some(
            written
                .takes(parameters)
                .and_then(|()| self.step(kind, written, plan)),
        )
    }

    fn step(&self, kind: Kind, written: &Written, plan: &Plan) -> Result<Step, String> {
        let axis = |name: &String| {
            let by_number = name.parse().ok().filter(|&axis| axis < self.axes.len());
            let found = self.axes.iter().position(|own| own == name).or(by_number);
            found.ok_or_else(|| {
                format!("it has no axis `{name}`, only `{}`", self.axes.join("`, `"))
            })
        };
        let axes: Vec<usize> = written.places[0].axes.iter().map(axis).try_collect()?;
        Ok(match kind {
            Kind::Interchange => Step::Interchange { axis: axes[0] },
            Kind::Unroll => Step::Unroll { axis: axes[0] },
            Kind::UnrollAll => Step::UnrollAll,
            Kind::Interleave => Step::Interleave,
            Kind::Parallelise => Step::Parallelise,
            Kind::Tile => {
                match written.numbers("size", &vec![32; axes.len()], 1, LARGEST_SIZE)?[..] {
                    [width, other]
                        if width == other && plan.order.ends_with(&axes) && !plan.is_cut() =>
                    {
                        Step::Tile { width }
                    }
                    ref sizes => Step::Tiles(axes.into_iter().zip(sizes.iter().copied()).collect()),
                }
            }
            Kind::UnrollAndJam => Step::Jam {
                axis: axes[0],
                factor: written.number("factor", 4, 2, 16)?,
            },
            Kind::Vectorise => Step::Vectorise {
                unroll: written.number("vectors", self.vectors() as i64, 1, 16)? as usize,
            },
            _ => {
                let defaults = self
                    .nest
                    .contraction
                    .as_ref()
                    .map_err(|reason| *reason)
                    .map(|_| self.blocking())?;
                let defaults = defaults.ok_or("it is too small")?.numbers();
                let number = |at: usize| written.number(PACKING[at], defaults[at], 1, LARGEST_SIZE);
                let (rows, vectors, depth) = (number(0)?, number(1)?, number(2)?);
                Step::Pack(Blocking {
                    rows,
                    vectors,
                    depth,
                    block_tiles: number(3)?,
                    panel_tiles: number(4)?,
                })
            }
        })
    }

    /// The steps that are worth trying after `plan`: each transformation with its parameters, the best guess first.
    pub fn guesses(&self, plan: &Plan) -> Vec<Vec<Step>> {
        let mut guesses = vec![
            vec![Step::Parallelise],
            vec![Step::UnrollAll],
            vec![Step::Interleave],
        ];
        guesses.push(
            [self.vectors(), 1, 2, 4, 8]
                .into_iter()
                .unique()
                .map(|unroll| Step::Vectorise { unroll })
                .collect(),
        );
        guesses.extend(self.blocking().map(|own| {
            let tiles = [
                (own.rows, own.vectors),
                (4, 2),
                (4, 4),
                (8, 2),
                (8, 3),
                (12, 2),
                (4, 3),
            ];
            let tiles = tiles.into_iter().unique().map(|(rows, vectors)| Blocking {
                rows,
                vectors,
                ..own
            });
            let depths =
                [(own.depth + 1) / 2, own.depth * 2].map(|depth| Blocking { depth, ..own });
            let heights = [(own.block_tiles + 1) / 2, own.block_tiles * 2]
                .map(|block_tiles| Blocking { block_tiles, ..own });
            tiles.chain(depths).chain(heights).map(Step::Pack).collect()
        }));
        for &axis in &plan.order {
            guesses.push(vec![Step::Unroll { axis }]);
            guesses.extend((axis != plan.innermost()).then(|| vec![Step::Interchange { axis }]));
            guesses.push([4, 2, 8].map(|factor| Step::Jam { axis, factor }).to_vec());
        }
        for count in 1..=plan.order.len().min(3) {
            let axes = &plan.order[plan.order.len() - count..];
            let tiles = |(outer, innermost)| {
                Step::Tiles(
                    axes.iter()
                        .map(|&axis| {
                            (
                                axis,
                                if axis == plan.innermost() {
                                    innermost
                                } else {
                                    outer
                                },
                            )
                        })
                        .collect(),
                )
            };
            guesses.push(
                [(16, 256), (32, 32), (64, 64), (8, 1024)]
                    .map(tiles)
                    .to_vec(),
            );
        }
        guesses
    }
}
