//! Finds the with-loops that make each row from nearby rows of earlier ones.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use saccade_analysis::{Loop, Selections};
use saccade_ir::*;

const LONGEST_REACH: i64 = 8;
/// A dearer element is bound by arithmetic, not by memory, and would not repay the rows that a time loop computes again.
const DEAREST_ELEMENT: u64 = 150;
const MOST_STAGES: usize = 12;
/// In iterations: how long a loop may hand an array on before it is read.
const LONGEST_DELAY: usize = 3;

pub struct Pipeline<'a> {
    pub stages: Vec<Stage<'a>>,
    /// The loop that repeats the stages, if any.
    pub time: Option<Loop<'a>>,
    /// What the loop's body computes besides, which each row does again.
    pub scalars: Vec<&'a Statement>,
    /// The stages, and the views of their arrays in another shape, in order.
    pub members: Vec<&'a Statement>,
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
    /// Something after a chain needs all of it.
    pub escapes: bool,
}

/// The array at this position of [`Pipeline::arrays`], as it was made this many iterations ago.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Source {
    pub array: usize,
    pub delay: usize,
}

#[derive(Clone, Copy)]
pub struct Read {
    /// That of the selection, or of the update whose base this is.
    pub result: Value,
    /// The old array that is read.
    pub from: Value,
    pub source: Source,
    /// How many rows away it may be.
    pub offsets: Interval,
    /// The subscript of its row, if that is clamped at the ends of the axis.
    pub clamped: Option<Value>,
}

fn as_stage<'a>(statement: &'a Statement, values: &Values) -> Option<&'a With> {
    let Op::With(with) = &statement.op else {
        return None;
    };
    let is_window = |code: &Statement| matches!(&code.op, Op::With(inner) if values.static_volume(&inner.axes).is_some_and(|n| n <= cost::LARGEST_WINDOW));
    let fits = !with.outputs.is_empty()
        && with.combine.is_none()
        && with.outputs.iter().map(std::mem::discriminant).all_equal()
        && statement
            .results
            .iter()
            .map(|&result| values.extents(result))
            .all_equal()
        && with.axes.len() > 1
        && values
            .static_length(with.axes[0])
            .is_none_or(|rows| rows > 32)
        && with.body.results.iter().all(|&cell| {
            !values.ty(cell).is_counted() || matches!(values.definition(cell), Some(Expr::Pack(_)))
        })
        && !with.body.any(&|code| code.op.is_loop() && !is_window(code))
        && !with.body.has_call()
        && with.body.effect() == Effect::None;
    if fits { Some(with) } else { None }
}

fn is_scalar_work(statement: &Statement, values: &Values) -> bool {
    matches!(statement.op, Op::Pure(_)) && !values.ty(statement.results[0]).is_counted()
}

fn viewed(statement: &Statement) -> Option<Value> {
    if let Op::Pure(Expr::Reshape(array)) = statement.op {
        Some(array)
    } else {
        None
    }
}

impl Read {
    /// What the reads of one row have in common.
    pub fn row(&self) -> (Value, i64, Option<Value>) {
        (self.from, self.offsets.min, self.clamped)
    }
}

impl Stage<'_> {
    pub fn is_update(&self) -> bool {
        matches!(self.with.outputs[0], Output::Into(_))
    }

    /// Only the last stage of a chain may be one.
    pub fn is_fold(&self) -> bool {
        !self.with.outputs[0].is_array()
    }

    /// The operator and the start of each fold.
    pub fn operators(&self) -> impl Iterator<Item = (BinaryOp, Value)> {
        self.with.outputs.iter().filter_map(|output| match *output {
            Output::Fold(op, start) => Some((op, start)),
            _ => None,
        })
    }

    /// How many rows its arrays have, or where those of a fold end.
    pub fn rows(&self, values: &Values) -> Value {
        let extents = values.extents(self.statement.results[0]);
        extents.first().copied().unwrap_or(self.with.axes[0].upper)
    }
}

impl<'a> Pipeline<'a> {
    fn new(members: &[&'a Statement], time: Option<Loop<'a>>, values: &Values) -> Option<Self> {
        let stages = members
            .iter()
            .filter(|member| viewed(member).is_none())
            .map(|&statement| {
                Some(Stage {
                    statement,
                    with: as_stage(statement, values)?,
                    reads: Vec::new(),
                    lag: 0,
                })
            });
        let stages: Vec<Stage> = stages.collect::<Option<_>>()?;
        let makers = stages.iter().take_while(|own| !own.is_fold());
        let arrays = makers.enumerate().flat_map(|(stage, own)| {
            own.statement.results.iter().map(move |&value| Made {
                value,
                stage,
                escapes: false,
            })
        });
        let arrays = arrays.collect();
        let mut pipeline = Self {
            stages,
            time,
            scalars: Vec::new(),
            members: members.to_vec(),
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
        for (view, array) in members
            .iter()
            .filter_map(|member| Some((member.results[0], viewed(member)?)))
        {
            let source = *sources.get(&array).filter(|_| {
                values.extents(view).len() > 1
                    && values.extents(view)[0] == values.extents(array)[0]
            })?;
            sources.insert(view, source);
        }
        let mut lag = 0;
        for stage in 0..pipeline.stages.len() {
            let Stage {
                statement, with, ..
            } = pipeline.stages[stage];
            let mut reads = pipeline.reads_of(
                statement,
                with,
                pipeline.stages[stage].rows(values),
                &sources,
                values,
            )?;
            for (from, &result) in with
                .outputs
                .iter()
                .filter_map(|output| output.operand())
                .zip(&statement.results)
            {
                reads.extend(sources.get(&from).map(|&source| Read {
                    result,
                    from,
                    source,
                    offsets: Interval { min: 0, max: 0 },
                    clamped: None,
                }));
            }
            lag += reads
                .iter()
                .map(|read| read.offsets.max.max(-read.offsets.min))
                .max()
                .unwrap_or(0);
            (pipeline.stages[stage].reads, pipeline.stages[stage].lag) = (reads, lag);
        }
        // Rows beyond the ends of a periodic axis stand for others, which all stages must agree on.
        let is_clamped = pipeline
            .stages
            .iter()
            .flat_map(|stage| &stage.reads)
            .any(|read| read.clamped.is_some());
        let has_one_period = pipeline
            .stages
            .iter()
            .map(|stage| stage.rows(values))
            .all_equal();
        if (1..=MOST_STAGES).contains(&pipeline.stages.len())
            && (has_one_period && !is_clamped || !pipeline.is_periodic)
        {
            Some(pipeline)
        } else {
            None
        }
    }

    /// Fails if the stage uses an array of the pipeline other than at nearby rows.
    fn reads_of(
        &mut self,
        statement: &Statement,
        with: &With,
        rows: Value,
        sources: &FxHashMap<Value, Source>,
        values: &Values,
    ) -> Option<Vec<Read>> {
        let mut reads = Vec::new();
        for selection in Selections::of(&with.body, &|array| sources.contains_key(&array)).only()? {
            let reach = selection.reach(statement, with, rows, LONGEST_REACH, values)?;
            self.is_periodic |= reach.is_periodic;
            reads.push(Read {
                result: selection.result,
                from: selection.array,
                source: sources[&selection.array],
                offsets: reach.offsets,
                clamped: reach.clamped,
            });
        }
        Some(reads)
    }

    /// The pipeline that is the body of a loop.
    pub fn of_loop(root: Loop<'a>, values: &Values) -> Option<Self> {
        let inside = root.body.defined();
        let is_outer_view =
            |code: &Statement| viewed(code).is_some_and(|array| !inside.contains(&array));
        let (scalars, members): (Vec<_>, Vec<_>) = root
            .body
            .statements
            .iter()
            .partition(|code| is_scalar_work(code, values) || is_outer_view(code));
        let pipeline = Self::new(&members, Some(root), values)?;
        let has_fixed_box = |stage: &Stage| {
            !stage
                .with
                .axes
                .iter()
                .any(|axis| inside.contains(&axis.lower) || inside.contains(&axis.upper))
        };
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
        let repeats_cheaply = |stage: &Stage| {
            !stage.is_fold()
                && stage.with.body.cycles(values)
                    <= DEAREST_ELEMENT * stage.with.outputs.len() as u64
        };
        let fits = pipeline.arrays.iter().all(has_fixed_shape)
            && pipeline.stages.iter().all(repeats_cheaply)
            && pipeline.stages.iter().all(has_fixed_box)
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

    /// The runs of stages in a function that read each other's arrays.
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
            let mut rest = &region.statements[..];
            while !rest.is_empty() {
                let longest = chain_ends(rest, values)
                    .into_iter()
                    .rev()
                    .find_map(|end| Some((end, Self::of_chain(&rest[..end], &uses, values)?)));
                rest = &rest[longest.as_ref().map_or(1, |longest| longest.0)..];
                chains.extend(longest.map(|longest| longest.1));
            }
        }
        chains
    }

    /// All its stages run at the place of the last, so nothing else between them may use their arrays.
    fn of_chain(statements: &'a [Statement], uses: &[u32], values: &Values) -> Option<Self> {
        let (mut members, mut own): (Vec<&Statement>, Vec<Value>) = Default::default();
        for statement in statements {
            let mut uses_own = false;
            statement
                .op
                .for_each_operand(|operand| uses_own |= own.contains(&operand));
            if matches!(statement.op, Op::With(_)) || uses_own && viewed(statement).is_some() {
                members.push(statement);
                own.extend(&statement.results);
            } else if uses_own {
                return None;
            }
        }
        let mut chain = Self::new(&members, None, values)?;
        let mut within = chain
            .stages
            .iter()
            .flat_map(|stage| &stage.reads)
            .counts_by(|read| read.from);
        members
            .iter()
            .filter_map(|member| viewed(member))
            .for_each(|array| *within.entry(array).or_default() += 1);
        let escapes =
            |array: Value| within.get(&array).copied().unwrap_or(0) != uses[array.index()] as usize;
        chain
            .arrays
            .iter_mut()
            .for_each(|made| made.escapes = escapes(made.value));
        let is_read = |array: usize| {
            chain
                .stages
                .iter()
                .flat_map(|stage| &stage.reads)
                .any(|read| read.source.array == array)
        };
        let fits = !members
            .iter()
            .any(|member| viewed(member).is_some() && escapes(member.results[0]))
            && chain.arrays.iter().any(|made| !made.escapes)
            && (0..chain.arrays.len())
                .any(|array| chain.arrays[array].stage == 0 && is_read(array))
            && chain
                .stages
                .last()
                .is_some_and(|last| !last.reads.is_empty());
        if fits { Some(chain) } else { None }
    }

    /// Whether a stage reads the array in the iteration that makes it.
    pub fn is_read_at_once(&self, array: usize) -> bool {
        self.stages
            .iter()
            .flat_map(|stage| &stage.reads)
            .any(|read| read.source == Source { array, delay: 0 })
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
            .map(|(lag, read)| {
                read.source.delay as i64 * self.lag() + lag - made - read.offsets.min
            });
        behind.max().unwrap_or(0) + 1
    }
}

/// The lengths of those starts of the statements that begin with a new array's stage, end with another or a fold, and hold little else.
fn chain_ends(statements: &[Statement], values: &Values) -> Vec<usize> {
    let mut ends = Vec::new();
    for (at, statement) in statements.iter().enumerate() {
        let is_light = is_scalar_work(statement, values)
            || matches!(statement.op, Op::Check(_))
            || viewed(statement).is_some();
        let stage = as_stage(statement, values).filter(|_| ends.len() < MOST_STAGES);
        match stage.map(|with| with.outputs[0]) {
            Some(Output::Fresh) => ends.push(at + 1),
            Some(Output::Fold(..)) => {
                ends.push(at + 1);
                break;
            }
            _ if ends.is_empty() || !is_light => break,
            _ => {}
        }
    }
    ends.into_iter().skip(1).collect()
}
