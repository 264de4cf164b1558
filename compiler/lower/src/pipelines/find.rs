//! Finds the with-loops that make each row from nearby rows of earlier ones.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use saccade_analysis::Loop;
use saccade_ir::*;

const LONGEST_REACH: i64 = 4;
/// A dearer element is bound by arithmetic, not by memory.
const DEAREST_ELEMENT: u64 = 150;
const MOST_STAGES: usize = 8;
/// In iterations: how long a loop may hand an array on before it is read.
const LONGEST_DELAY: usize = 3;

pub struct Pipeline<'a> {
    pub stages: Vec<Stage<'a>>,
    /// The loop that repeats the stages, if any.
    pub time: Option<Loop<'a>>,
    /// What the loop's body computes besides, which each row does again.
    pub scalars: Vec<&'a Statement>,
    /// The arrays that the stages make.
    pub arrays: Vec<Made>,
    /// For each array that the loop carries, where it comes from.
    pub carried: Vec<Source>,
    pub is_periodic: bool,
}

pub struct Stage<'a> {
    pub statement: &'a Statement,
    pub with: &'a With,
    pub reads: Vec<Read>,
    /// How many rows it runs behind the first stage of its iteration, and its own reach besides.
    pub lag: i64,
}

#[derive(Clone, Copy)]
pub struct Made {
    pub value: Value,
    pub stage: usize,
}

/// The array at this position of [`Pipeline::arrays`], as it was made this many iterations ago.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Source {
    pub array: usize,
    pub delay: usize,
}

#[derive(Clone, Copy)]
pub struct Read {
    pub result: Value,
    /// The old array that is read.
    pub from: Value,
    pub source: Source,
    /// How many rows away.
    pub offset: i64,
}

fn as_stage<'a>(statement: &'a Statement, values: &Values) -> Option<&'a With> {
    let Op::With(with) = &statement.op else {
        return None;
    };
    let is_window = |code: &Statement| matches!(&code.op, Op::With(inner) if values.static_volume(&inner.axes).is_some_and(|n| n <= 32));
    let fits = !with.outputs.is_empty()
        && with.outputs.iter().all(|output| *output == Output::Fresh)
        && with.axes.len() > 1
        && values
            .static_length(with.axes[0])
            .is_none_or(|rows| rows > 32)
        && !with
            .body
            .results
            .iter()
            .any(|&element| values.ty(element).is_counted())
        && !with.body.any(&|code| code.op.is_loop() && !is_window(code))
        && !with.body.has_call()
        && with.body.effect() == Effect::None
        && with.body.cycles(values) <= DEAREST_ELEMENT * with.outputs.len() as u64;
    if fits { Some(with) } else { None }
}

fn is_scalar_work(statement: &Statement, values: &Values) -> bool {
    matches!(statement.op, Op::Pure(_)) && !values.ty(statement.results[0]).is_counted()
}

impl<'a> Pipeline<'a> {
    fn new(statements: &[&'a Statement], time: Option<Loop<'a>>, values: &Values) -> Option<Self> {
        let stages = statements.iter().map(|&statement| {
            Some(Stage {
                statement,
                with: as_stage(statement, values)?,
                reads: Vec::new(),
                lag: 0,
            })
        });
        let stages: Vec<Stage> = stages.collect::<Option<_>>()?;
        let arrays = stages.iter().enumerate().flat_map(|(stage, own)| {
            own.statement
                .results
                .iter()
                .map(move |&value| Made { value, stage })
        });
        let arrays = arrays.collect();
        let mut pipeline = Self {
            stages,
            time,
            scalars: Vec::new(),
            arrays,
            carried: Vec::new(),
            is_periodic: false,
        };
        let mut sources: FxHashMap<Value, Source> = (0..)
            .zip(&pipeline.arrays)
            .map(|(array, made)| (made.value, Source { array, delay: 0 }))
            .collect();
        if let Some(root) = time {
            for (&param, &next) in
                (0..LONGEST_DELAY).flat_map(|_| root.carried().iter().zip(&root.body.results))
            {
                sources.extend(sources.get(&next).map(|source| {
                    (
                        param,
                        Source {
                            delay: source.delay + 1,
                            ..*source
                        },
                    )
                }));
            }
            pipeline.carried = root
                .carried()
                .iter()
                .map(|param| sources.get(param).copied())
                .collect::<Option<_>>()?;
        }
        let mut lag = 0;
        for stage in 0..pipeline.stages.len() {
            let reads = pipeline.reads_of(pipeline.stages[stage].with, &sources, values)?;
            lag += reads
                .iter()
                .map(|read| read.offset.abs())
                .max()
                .unwrap_or(0);
            (pipeline.stages[stage].reads, pipeline.stages[stage].lag) = (reads, lag);
        }
        // Rows beyond the ends of a periodic axis stand for others, which all stages must agree on.
        let has_one_period = pipeline
            .stages
            .iter()
            .map(|stage| stage.with.axes[0])
            .all_equal();
        if (1..=MOST_STAGES).contains(&pipeline.stages.len())
            && (has_one_period || !pipeline.is_periodic)
        {
            Some(pipeline)
        } else {
            None
        }
    }

    /// Fails if the stage uses an array of the pipeline other than at nearby rows.
    fn reads_of(
        &mut self,
        with: &With,
        sources: &FxHashMap<Value, Source>,
        values: &Values,
    ) -> Option<Vec<Read>> {
        let (mut selections, mut uses) = (Vec::new(), 0);
        with.body.walk(&mut |code| match &code.op {
            Op::Pure(Expr::Sel(array, subscripts)) if sources.contains_key(array) => {
                selections.push((code.results[0], *array, subscripts[0]))
            }
            _ => {}
        });
        with.body
            .for_each_use(&mut |value| uses += usize::from(sources.contains_key(&value)));
        if uses != selections.len() {
            return None;
        }
        let read = |(result, from, mut row): (Value, Value, Value)| {
            if let Some(&Expr::Binary(BinaryOp::Mod, inner, period)) = values.definition(row)
                && period == with.axes[0].upper
            {
                (row, self.is_periodic) = (inner, true);
            } else if let Some(&Expr::Unary(UnaryOp::Wrap, inner)) = values.definition(row) {
                // A subscript that did wrap fails its check.
                row = inner;
            }
            let offset = (values.affine(row) - Affine::atom(with.body.params[0])).as_constant()?;
            if offset.abs() <= LONGEST_REACH {
                Some(Read {
                    result,
                    from,
                    source: sources[&from],
                    offset,
                })
            } else {
                None
            }
        };
        selections.into_iter().map(read).collect()
    }

    /// The pipeline that is the body of a loop.
    pub fn of_loop(root: Loop<'a>, values: &Values) -> Option<Self> {
        let (scalars, stages): (Vec<_>, Vec<_>) = root
            .body
            .statements
            .iter()
            .partition(|code| is_scalar_work(code, values));
        let pipeline = Self::new(&stages, Some(root), values)?;
        let inside = root.body.defined();
        let has_fixed_shape = |made: &Made| {
            !values
                .extents(made.value)
                .iter()
                .any(|extent| inside.contains(extent))
        };
        let keeps_its_shape = |(&param, source): (&Value, &Source)| {
            values.ty(param) == values.ty(pipeline.arrays[source.array].value)
        };
        let reads_no_array = |code: &&Statement| !matches!(code.op, Op::Pure(Expr::Sel(array, _)) if inside.contains(&array));
        let fits = pipeline.arrays.iter().all(has_fixed_shape)
            && root
                .carried()
                .iter()
                .zip(&pipeline.carried)
                .all(keeps_its_shape)
            && scalars.iter().all(reads_no_array);
        if fits {
            Some(Self {
                scalars,
                ..pipeline
            })
        } else {
            None
        }
    }

    /// The runs of stages in a function, each of whose arrays but the last stage's only later stages read.
    pub fn all_chains(function: &'a Function) -> Vec<Self> {
        let (values, uses) = (&function.values, function.use_counts());
        let mut regions = vec![&function.body];
        function.body.walk(&mut |statement| {
            regions.extend(
                statement
                    .op
                    .regions()
                    .filter(|_| !matches!(statement.op, Op::With(_))),
            )
        });
        let mut chains = Vec::new();
        for region in regions {
            let work = region
                .statements
                .iter()
                .filter(|code| !is_scalar_work(code, values) && !matches!(code.op, Op::Check(_)))
                .collect_vec();
            let mut rest = &work[..];
            while rest.len() > 1 {
                let most = rest
                    .iter()
                    .take(MOST_STAGES)
                    .take_while(|code| as_stage(code, values).is_some())
                    .count();
                let longest = (2..=most).rev().find_map(|length| {
                    Self::new(&rest[..length], None, values).filter(|chain| chain.is_closed(&uses))
                });
                rest = &rest[longest.as_ref().map_or(1, |chain| chain.stages.len())..];
                chains.extend(longest);
            }
        }
        chains
    }

    fn is_closed(&self, uses: &[u32]) -> bool {
        let reads = self
            .stages
            .iter()
            .flat_map(|stage| &stage.reads)
            .counts_by(|read| read.from);
        let mut between = self
            .arrays
            .iter()
            .filter(|made| made.stage + 1 < self.stages.len());
        between
            .all(|made| reads.get(&made.value).copied() == Some(uses[made.value.index()] as usize))
    }

    /// How many rows an iteration runs behind the one before.
    pub fn lag(&self) -> i64 {
        self.stages.last().map_or(0, |stage| stage.lag)
    }

    /// How many rows of an array must be kept until all its readers have passed them.
    pub fn kept_rows(&self, array: usize) -> i64 {
        let made = self.stages[self.arrays[array].stage].lag;
        let reads = self
            .stages
            .iter()
            .flat_map(|stage| stage.reads.iter().map(move |read| (stage.lag, read)));
        let behind = reads
            .filter(|(_, read)| read.source.array == array)
            .map(|(lag, read)| read.source.delay as i64 * self.lag() + lag - made - read.offset);
        behind.max().unwrap_or(0) + 1
    }
}
