//! Where a producer's elements are read, and how often each is.

use saccade_ir::*;

use crate::timeline::{Timeline, Use};

pub struct Read<'a> {
    pub moment: usize,
    /// Those that choose the producer's element or cell; of a reshaped array, all.
    pub subscripts: &'a [Value],
    is_reshaped: bool,
}

#[derive(Default)]
pub struct Reads<'a> {
    pub reads: Vec<Read<'a>>,
    /// The reshapes through which some of them go.
    pub reshapes: Vec<&'a Statement>,
    /// Something else uses the array too.
    pub needs_whole: bool,
}

/// How often a read computes each element.
pub enum Repeats {
    /// It reads one element, outside any loop.
    Once,
    Each(u64),
    /// Once, by a `for` loop at its own index. That loop may get no threads or lanes.
    InSequence,
    Unknown,
}

/// The reads of the statement's arrays that have at least `depth` subscripts.
pub fn find<'a>(
    timeline: &Timeline<'a>,
    values: &Values,
    statement: &'a Statement,
    depth: usize,
    through_reshapes: bool,
) -> Reads<'a> {
    let mut found = Reads::default();
    let mut pending: Vec<_> = statement
        .results
        .iter()
        .filter(|&&result| values.ty(result).is_counted())
        .map(|&array| (array, false))
        .collect();
    while let Some((array, is_reshaped)) = pending.pop() {
        let rank = values.extents(array).len();
        for &used in timeline.uses.get(&array).into_iter().flatten() {
            let Use::Operand(moment) = used else {
                found.needs_whole = true;
                continue;
            };
            let user = timeline.moments[moment].statement;
            let needed = if is_reshaped { rank } else { depth };
            match &user.op {
                Op::Pure(Expr::Sel(_, subscripts) | Expr::Slice(_, subscripts))
                    if subscripts.len() >= needed =>
                {
                    found.reads.push(Read {
                        moment,
                        subscripts: &subscripts[..needed],
                        is_reshaped,
                    });
                }
                Op::Pure(Expr::Reshape(_)) if through_reshapes && rank == needed => {
                    found.reshapes.push(user);
                    pending.push((user.results[0], true));
                }
                _ => found.needs_whole = true,
            }
        }
    }
    found
}

impl Read<'_> {
    fn loops<'t, 'a>(&self, timeline: &'t Timeline<'a>, producer: usize) -> &'t [usize] {
        &timeline.moments[self.moment].loops[timeline.moments[producer].loops.len()..]
    }

    /// `is_parallel` tells of a `for` loop, by its number.
    pub fn repeats(
        &self,
        timeline: &Timeline,
        values: &Values,
        producer: usize,
        is_parallel: &dyn Fn(usize) -> bool,
    ) -> Repeats {
        let mut axes = Vec::new();
        for &number in self.loops(timeline, producer) {
            match &timeline.moments[number].statement.op {
                Op::With(with) if !timeline.has_effect(&timeline.moments[number].span) => {
                    axes.extend(with.body.params.iter().copied().zip(&with.axes));
                }
                Op::For { axis, body, .. } if is_parallel(number) => {
                    axes.push((body.params[0], axis))
                }
                Op::For { body, .. }
                    if self.loops(timeline, producer).len() == 1
                        && self.subscripts == &body.params[..1] =>
                {
                    return Repeats::InSequence;
                }
                _ => return Repeats::Unknown,
            }
        }
        if axes.is_empty() {
            return Repeats::Once;
        }
        let indices: Vec<_> = axes.iter().map(|axis| axis.0).collect();
        let mut times = 1u64;
        // A short window is counted in full, so that the long axis beside it in a subscript is the only one there.
        let (short, long): (Vec<_>, Vec<_>) = axes.iter().partition(|axis| {
            values
                .static_length(*axis.1)
                .is_some_and(|length| length <= cost::LARGEST_WINDOW)
        });
        let long: Vec<_> = long
            .into_iter()
            .map(|axis: &(Value, &Axis)| axis.0)
            .collect();
        let fixes = |index: Value, among: &[Value]| {
            self.subscripts
                .iter()
                .any(|&subscript| determines(values, subscript, index, among))
        };
        for &(index, &axis) in short {
            let is_few = values.static_length(axis) <= Some(cost::FEW);
            let is_once = is_few
                && (self.picks_component(timeline, index)
                    || self.is_chosen_by(timeline, values, index));
            if !fixes(index, &indices) && !is_once {
                times =
                    times.saturating_mul(values.static_length(axis).expect("a short axis") as u64);
            }
        }
        if long.iter().all(|&index| fixes(index, &long)) {
            Repeats::Each(times)
        } else {
            Repeats::Unknown
        }
    }

    /// Whether the index only goes through the producer's cell. Its axis will be written out, and the cell computed once.
    fn picks_component(&self, timeline: &Timeline, index: Value) -> bool {
        matches!(&timeline.moments[self.moment].statement.op, Op::Pure(Expr::Sel(_, all)) if all[self.subscripts.len()..] == [index])
    }

    /// Whether a branch on that index alone holds it, as where arrays are stacked.
    fn is_chosen_by(&self, timeline: &Timeline, values: &Values, index: Value) -> bool {
        let parent = |&number: &usize| timeline.moments[number].parent;
        std::iter::successors(Some(self.moment), parent).any(|number| {
            matches!(timeline.moments[number].statement.op, Op::If { condition, .. }
                if matches!(values.definition(condition), Some(&Expr::Unary(_, tested)) if values.affine(tested).atoms().eq([index])))
        })
    }

    /// Whether a branch within its loop holds it.
    pub fn is_in_branch(&self, timeline: &Timeline, producer: usize) -> bool {
        self.loops(timeline, producer)
            .last()
            .is_some_and(|&reader| timeline.moments[self.moment].parent != Some(reader))
    }

    /// Whether it is in a fold within a with-loop of several axes, as the operands of a contraction are.
    pub fn is_packed(&self, timeline: &Timeline, producer: usize) -> bool {
        let rank = |number: usize| match &timeline.moments[number].statement.op {
            Op::With(with) => with.axes.len(),
            _ => 0,
        };
        matches!(*self.loops(timeline, producer), [.., outer, inner] if rank(outer) > 1 && rank(inner) > 0)
    }

    /// The with-loop that reads the element at its own index, and has no loop of its own.
    pub fn as_epilogue(
        &self,
        timeline: &Timeline,
        values: &Values,
        producer: usize,
    ) -> Option<usize> {
        let &[reader] = self.loops(timeline, producer) else {
            return None;
        };
        let Op::With(with) = &timeline.moments[reader].statement.op else {
            return None;
        };
        let is_flat =
            |(output, &cell): (&Output, &Value)| output.is_array() && !values.ty(cell).is_counted();
        let fits = !self.is_reshaped
            && timeline.moments[self.moment].parent == Some(reader)
            && self.subscripts == with.body.params
            && with.outputs.iter().zip(&with.body.results).all(is_flat)
            && !with.body.has_loop()
            && !with.body.has_call();
        fits.then_some(reader)
    }
}

/// Whether the subscript takes a new value for nearly each value of `index`, whatever the other indices are.
fn determines(values: &Values, subscript: Value, index: Value, indices: &[Value]) -> bool {
    let form = values.affine(subscript);
    let mut found = false;
    for atom in form.atoms() {
        match values.definition(atom) {
            None if atom == index => found = true,
            None if indices.contains(&atom) => return false,
            Some(&Expr::Unary(UnaryOp::Wrap, inner)) => {
                found |= determines(values, inner, index, indices)
            }
            Some(&Expr::Binary(BinaryOp::Mod, inner, period))
                if values.as_integer(period).is_none_or(|period| period > 32) =>
            {
                found |= determines(values, inner, index, indices);
            }
            _ => {}
        }
    }
    found
}
