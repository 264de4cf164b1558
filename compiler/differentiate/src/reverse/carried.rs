//! Chooses how each value that a loop carries is found again on the way back.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_analysis::{Access, Contexts, Dependences, Loop};
use saccade_ir::*;

use super::Reverse;
use super::tapes::Shape;
use crate::Obstacle;

/// A loop whose arrays have at most this many elements keeps them for every iteration.
const LARGEST_WITHOUT_CHECKPOINTS: i64 = 512;

#[derive(Clone)]
pub enum Keeping {
    /// It is known, or nothing reads it.
    Nothing,
    Taped(Shape),
    /// Every selection from the array sees the element that it had before the loop, or has after it.
    Settled {
        early: Vec<Value>,
        late: Vec<Value>,
        versions: Vec<Value>,
    },
    /// The elements that the updates overwrite are kept. These are the arrays that the updates give.
    Trailed(FxHashSet<Value>),
}

/// A `for` or `while` loop.
#[derive(Clone, Copy)]
pub struct Sequence<'a> {
    pub statement: &'a Statement,
    pub axis: Option<Axis>,
    pub inits: &'a [Value],
    pub carried: &'a [Value],
    pub body: &'a Region,
}

impl<'a> Sequence<'a> {
    pub fn of(statement: &'a Statement) -> Option<Self> {
        let (axis, inits, body) = match &statement.op {
            Op::For { axis, inits, body } => (Some(*axis), inits, body),
            Op::While { inits, body } => (None, inits, body),
            _ => return None,
        };
        Some(Self {
            statement,
            axis,
            inits,
            carried: statement.op.carried(),
            body,
        })
    }

    pub fn shape(self, position: usize, values: &Values) -> Shape {
        let is_carried = |extent| self.carried.contains(extent);
        if values
            .extents(self.carried[position])
            .iter()
            .any(is_carried)
        {
            Shape::Free
        } else {
            Shape::Fixed
        }
    }
}

impl<'a> Reverse<'a> {
    /// Gives the choices, and whether the loop keeps checkpoints.
    pub(super) fn choose_keeping(&mut self, sequence: Sequence<'a>) -> (Vec<Keeping>, bool) {
        let values = self.values;
        let root = Loop::of(sequence.statement)
            .filter(|root| root.inits.iter().any(|&init| values.ty(init).is_counted()));
        let dependences = root.map(|root| {
            let contexts = self
                .contexts
                .get_or_init(|| Contexts::of(self.copier.source));
            Dependences::of(root, contexts.around(root.body), values)
        });
        let choose = |(position, &param): (usize, &Value)| {
            let shape = sequence.shape(position, values);
            if *values.ty(param) == Type::Handle {
                let mut is_read = false;
                sequence.body.walk(&mut |own| {
                    own.op.for_each_operand(|operand| {
                        is_read |= operand == param && own.op.regions().next().is_none()
                    })
                });
                self.refusal = self
                    .refusal
                    .or(is_read.then_some((Obstacle::CarriedHandle, sequence.statement.site)));
                return Keeping::Nothing;
            }
            if sequence.axis.is_none() && position == 0 || self.settled.contains(&param) {
                return Keeping::Nothing;
            }
            if !values.ty(param).is_counted() || shape == Shape::Free {
                return Keeping::Taped(shape);
            }
            let settled = dependences.as_ref().and_then(|own| settled(own, position));
            let trailed = || {
                Chain::of(sequence, position, values)
                    .filter(|_| !is_small(param, values))
                    .map(Keeping::Trailed)
            };
            settled.or_else(trailed).unwrap_or(Keeping::Taped(shape))
        };
        let mut keeping = sequence
            .carried
            .iter()
            .enumerate()
            .map(choose)
            .collect_vec();
        let highest_rank = |keeping: &[Keeping], test: fn(&Keeping) -> bool| {
            let chosen = sequence
                .carried
                .iter()
                .zip(keeping)
                .filter(|&(&param, own)| test(own) && !is_small(param, values));
            chosen.map(|(&param, _)| values.extents(param).len()).max()
        };
        let taped = highest_rank(&keeping, |own| matches!(own, Keeping::Taped(_)));
        let trailed = highest_rank(&keeping, |own| matches!(own, Keeping::Trailed(_)));
        // Trails and checkpoints do not mix, so the arrays that are likely to be the largest decide.
        let has_checkpoints = taped.is_some() && taped >= trailed;
        for own in keeping
            .iter_mut()
            .filter(|own| has_checkpoints && matches!(own, Keeping::Trailed(_)))
        {
            *own = Keeping::Taped(Shape::Fixed);
        }
        (keeping, has_checkpoints)
    }
}

fn is_small(value: Value, values: &Values) -> bool {
    let most = values.extents(value).iter().fold(1i64, |most, &extent| {
        most.saturating_mul(values[extent].interval.max)
    });
    most <= LARGEST_WITHOUT_CHECKPOINTS
}

fn settled(dependences: &Dependences, variable: usize) -> Option<Keeping> {
    let accesses = &dependences.accesses;
    if accesses.irregular[variable].is_some() {
        return None;
    }
    let (mut early, mut late) = (Vec::new(), Vec::new());
    for read in accesses.reads(variable) {
        let is_selection = matches!(read.statement.op, Op::Pure(Expr::Sel(..) | Expr::Slice(..)));
        let no_write =
            |meets: &dyn Fn(&Access) -> bool| is_selection && !accesses.writes(variable).any(meets);
        if no_write(&|write| dependences.may_follow(read, write)) {
            late.push(read.statement.results[0]);
        } else if no_write(&|write| dependences.may_follow(write, read)) {
            early.push(read.statement.results[0]);
        } else {
            return None;
        }
    }
    let versions = accesses
        .variables
        .iter()
        .filter(|&(_, &own)| own == variable);
    Some(Keeping::Settled {
        early,
        late,
        versions: versions.map(|(&version, _)| version).collect(),
    })
}

/// The updates that lead from a carried array to its next value.
struct Chain<'c> {
    values: &'c Values,
    inside: FxHashSet<Value>,
    index: Option<Value>,
    /// The loops around the present statement, within the body.
    loops: Vec<(Value, Axis)>,
    versions: FxHashSet<Value>,
    overwrites_most: bool,
}

impl<'c> Chain<'c> {
    /// The versions, if an iteration only updates a small part of the array.
    fn of(sequence: Sequence, position: usize, values: &'c Values) -> Option<FxHashSet<Value>> {
        let mut chain = Self {
            values,
            inside: sequence.body.defined(),
            index: sequence.axis.map(|_| sequence.body.params[0]),
            loops: Vec::new(),
            versions: FxHashSet::default(),
            overwrites_most: false,
        };
        let first = chain.origin(sequence.body, sequence.body.results[position])?;
        (first == sequence.carried[position] && !chain.overwrites_most).then_some(chain.versions)
    }

    /// The parameter or outer array of which `version` is an update.
    fn origin(&mut self, region: &Region, mut version: Value) -> Option<Value> {
        for statement in region.statements.iter().rev() {
            let Some(position) = statement
                .results
                .iter()
                .position(|&result| result == version)
            else {
                continue;
            };
            self.versions.insert(version);
            let depth = self.loops.len();
            version = match &statement.op {
                Op::Pure(Expr::Update(array, subscripts, _)) => {
                    self.note_write(*array, subscripts);
                    *array
                }
                Op::With(with) => {
                    let Output::Into(base) = with.outputs[position] else {
                        return None;
                    };
                    self.loops.extend(
                        with.body
                            .params
                            .iter()
                            .copied()
                            .zip(with.axes.iter().copied()),
                    );
                    self.note_write(base, &with.own_index(self.values));
                    base
                }
                Op::If {
                    then, otherwise, ..
                } => {
                    let origins =
                        [then, otherwise].map(|arm| self.origin(arm, arm.results[position]));
                    origins[0].filter(|_| origins[0] == origins[1])?
                }
                _ => {
                    let inner = Sequence::of(statement)?;
                    self.loops
                        .extend(inner.axis.map(|axis| (inner.body.params[0], axis)));
                    let first = self.origin(inner.body, inner.body.results[position])?;
                    (first == inner.carried[position]).then_some(inner.inits[position])?
                }
            };
            self.loops.truncate(depth);
        }
        Some(version)
    }

    fn note_write(&mut self, array: Value, subscripts: &[Value]) {
        let mut axes = subscripts.iter().zip(self.values.extents(array));
        self.overwrites_most |= axes.all(|(&subscript, &extent)| self.sweeps(subscript, extent));
    }

    /// Whether a subscript runs over a good part of its axis in each iteration, as far as bounds show.
    fn sweeps(&self, subscript: Value, extent: Value) -> bool {
        let values = self.values;
        let axis_of = |atom: Value| self.loops.iter().find(|own| own.0 == atom).map(|own| own.1);
        let atoms = |value: Value| {
            values
                .affine(value)
                .atoms()
                .flat_map(|atom| unwrapped(atom, values))
                .collect_vec()
        };
        let is_invariant = |value: Value| !self.inside.contains(&value);
        let is_regular = |bound: Value| {
            atoms(bound).into_iter().all(|atom| {
                is_invariant(atom) || Some(atom) == self.index || axis_of(atom).is_some()
            })
        };
        let is_long = |axis: Axis| match values.static_length(axis) {
            Some(length) => values
                .as_integer(extent)
                .is_some_and(|extent| 4 * length >= extent),
            None => {
                (is_invariant(axis.lower) || is_invariant(axis.upper))
                    && is_regular(axis.lower)
                    && is_regular(axis.upper)
            }
        };
        let moving = atoms(subscript)
            .into_iter()
            .filter(|&atom| !is_invariant(atom))
            .collect_vec();
        moving.iter().all(|&atom| axis_of(atom).is_some())
            && moving.into_iter().filter_map(axis_of).any(is_long)
    }
}

/// The atoms of an index, seen through wrapping, products and clamps.
fn unwrapped(atom: Value, values: &Values) -> Vec<Value> {
    let parts = match values.definition(atom) {
        Some(&Expr::Unary(UnaryOp::Wrap, inner)) => vec![inner],
        Some(&Expr::Binary(BinaryOp::Mul | BinaryOp::Min | BinaryOp::Max, a, b)) => vec![a, b],
        _ => return vec![atom],
    };
    let atoms = parts
        .into_iter()
        .flat_map(|part| values.affine(part).atoms().collect_vec());
    atoms.flat_map(|atom| unwrapped(atom, values)).collect()
}
