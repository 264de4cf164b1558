//! Builds the steps of one strip.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use saccade_analysis::Loop;
use saccade_ir::*;

use super::plan::{Plan, Run, Step};
use crate::pass::Pass;

pub struct Strip<'p, 'a> {
    plan: &'p Plan<'a>,
    /// The indices of all the strips.
    all: Axis,
    first: Value,
    /// From zero.
    lanes: Axis,
    /// For an old value, the array with a last axis for the lanes.
    widened: FxHashMap<Value, Value>,
    /// For the result of a selection, the copy of the strip's cells that it reads, and its subscripts in a cell.
    copies: FxHashMap<Value, (Value, &'a [Value])>,
}

/// The code of one iteration, within a loop over the strip.
struct Lane<'s, 'p, 'a> {
    strip: &'s mut Strip<'p, 'a>,
    number: Value,
    /// The old values that have been bound for it.
    bound: FxHashSet<Value>,
}

impl<'p, 'a> Strip<'p, 'a> {
    pub fn new(
        pass: &mut Pass<'a>,
        plan: &'p Plan<'a>,
        all: Axis,
        length: i64,
        number: Value,
    ) -> Self {
        let builder = pass.builder();
        let own = builder.strip(all, length, number);
        let count = builder.sub(own.upper, own.lower);
        let mut strip = Self {
            copies: FxHashMap::default(),
            plan,
            all,
            first: own.lower,
            lanes: builder.axis_to(count),
            widened: FxHashMap::default(),
        };
        strip.copy_cells(pass);
        strip
    }

    /// Gathers each iteration's operands once, so that the loops within read them along the lanes.
    fn copy_cells(&mut self, pass: &mut Pass<'a>) {
        let mut made = FxHashMap::default();
        for read in &self.plan.cell_reads {
            let copy = *made.entry((read.array, &read.cell)).or_insert_with(|| {
                let array = pass.copier.value(read.array);
                let builder = pass.builder();
                let extents = builder.extents(array)[read.cell.len()..].to_vec();
                let axes = builder.axes_to(&extents);
                self.with_lanes(pass, axes, vec![Output::Fresh], |pass, _, rest| {
                    let mut index = read
                        .cell
                        .iter()
                        .map(|form| pass.copier.form(form))
                        .collect_vec();
                    index.extend(rest);
                    vec![pass.read_if_within(array, &index)]
                })[0]
            });
            self.copies.insert(read.result, (copy, read.rest));
        }
    }

    pub fn start_at_identity(&mut self, pass: &mut Pass<'a>, old: Value, op: BinaryOp) {
        let element = pass.values.element(old);
        let identities = pass.builder().tabulate(&[self.lanes.upper], |builder, _| {
            builder.identity(op, element)
        });
        self.widened.insert(old, identities);
    }

    /// Folds the iterations' values of a scalar into a total.
    pub fn fold(&mut self, pass: &mut Pass<'a>, op: BinaryOp, total: Value, old: Value) -> Value {
        let outputs = vec![Output::Fold(op, total)];
        self.with_lanes(pass, Vec::new(), outputs, |pass, lane, _| {
            vec![lane.element(pass, old, &[])]
        })[0]
    }

    /// Stores the iterations' cells into an array, at their indices after these leading ones.
    pub fn store_cells(
        &mut self,
        pass: &mut Pass<'a>,
        array: Value,
        leading: &[Value],
        cell: Value,
    ) -> Value {
        let mut axes = pass.builder().single_axes(leading);
        axes.push(Axis {
            lower: self.first,
            upper: pass.builder().add(self.first, self.lanes.upper),
        });
        let outer = axes.len();
        axes.extend(whole_box(pass, cell));
        let body = pass.over(&axes, |pass, index| {
            let number = pass.builder().sub(index[outer - 1], self.first);
            vec![self.lane(pass, number).element(pass, cell, &index[outer..])]
        });
        pass.builder()
            .plain_with(axes, body, vec![Output::Into(array)])[0]
    }

    pub fn steps(&mut self, pass: &mut Pass<'a>, steps: &[Step<'a>]) {
        for step in steps {
            match *step {
                Step::Uniform(statement) => pass.statements([statement]),
                Step::Run(ref run) => self.run(pass, run),
                Step::Arrays(statement) => {
                    pass.builder().site = statement.site;
                    let arrays = self.arrays(pass, statement);
                    self.bind(pass, &statement.results, &arrays);
                }
                Step::Control(statement, ref regions) => {
                    pass.builder().site = statement.site;
                    let results = self.control(pass, statement, regions);
                    self.bind(pass, &statement.results, &results);
                }
            }
            if !matches!(step, Step::Uniform(_)) {
                // What follows may rely on the checks within the step's loops.
                pass.builder().guard();
            }
        }
    }

    /// The array with an axis for the lanes that a selection now reads, and its other subscripts.
    fn source_of(&self, read: &'a Statement) -> Option<(Value, &'a [Value])> {
        let Op::Pure(Expr::Sel(old, at)) = &read.op else {
            return None;
        };
        let widened = self.widened.get(old).map(|&array| (array, &at[..]));
        widened.or(self.copies.get(&read.results[0]).copied())
    }

    fn lane<'s>(&'s mut self, pass: &mut Pass<'a>, number: Value) -> Lane<'s, 'p, 'a> {
        let builder = pass.builder();
        let index = builder.add(self.first, number);
        builder.assume_within(index, self.all);
        pass.copier.bind(self.plan.index, index);
        Lane {
            bound: FxHashSet::from_iter([self.plan.index]),
            strip: self,
            number,
        }
    }

    /// A with-loop over these axes and then the lanes.
    fn with_lanes(
        &mut self,
        pass: &mut Pass<'a>,
        mut axes: Vec<Axis>,
        outputs: Vec<Output>,
        elements: impl FnOnce(&mut Pass<'a>, &mut Lane<'_, 'p, 'a>, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        axes.push(self.lanes);
        let body = pass.over(&axes, |pass, index| {
            let (&number, own) = index.split_last().expect("the lanes come last");
            let mut lane = self.lane(pass, number);
            elements(pass, &mut lane, own)
        });
        pass.builder().plain_with(axes, body, outputs)
    }

    /// What stands for an old value outside the loops over the strip: a widened array, unless it is shared.
    fn whole(&mut self, pass: &mut Pass<'a>, old: Value) -> Value {
        if self.plan.is_shared(old) {
            return pass.copier.value(old);
        }
        if let Some(&array) = self.widened.get(&old) {
            return array;
        }
        if pass.values.definition(old) == Some(&Expr::Unset) {
            return self.unset(pass, old);
        }
        if let Some(Expr::Pack(elements)) = pass.values.definition(old) {
            return self.list(pass, old, elements);
        }
        let axes = whole_box(pass, old);
        self.with_lanes(pass, axes, vec![Output::Fresh], |pass, lane, index| {
            vec![lane.element(pass, old, index)]
        })[0]
    }

    fn list(&mut self, pass: &mut Pass<'a>, old: Value, elements: &[Value]) -> Value {
        let shape = pass
            .values
            .static_shape(old)
            .expect("a list has a constant shape");
        let places = shape
            .into_iter()
            .map(|extent| 0..extent)
            .multi_cartesian_product();
        let unset = self.unset(pass, old);
        pass.repeat(self.lanes, vec![unset], |pass, number, mut array| {
            let mut lane = self.lane(pass, number);
            for (place, &element) in places.zip(elements) {
                let (element, builder) = (lane.element(pass, element, &[]), pass.builder());
                let mut index = place.into_iter().map(|at| builder.index(at)).collect_vec();
                index.push(number);
                array[0] = builder.update(array[0], &index, element);
            }
            array
        })[0]
    }

    fn all_whole(&mut self, pass: &mut Pass<'a>, old: &[Value]) -> Vec<Value> {
        old.iter().map(|&old| self.whole(pass, old)).collect()
    }

    fn unset(&self, pass: &mut Pass<'a>, like: Value) -> Value {
        let mut extents = pass.copier.values(pass.values.extents(like));
        extents.push(self.lanes.upper);
        let ty = Type::Array(pass.values.element(like), extents);
        pass.builder().expr(Expr::Unset, ty)
    }

    fn bind(&mut self, pass: &mut Pass<'a>, old: &[Value], new: &[Value]) {
        for (&old, &new) in old.iter().zip(new) {
            if self.plan.is_shared(old) {
                pass.copier.bind(old, new);
            } else {
                pass.copier.name_after(old, new);
                self.widened.insert(old, new);
            }
        }
    }

    fn run(&mut self, pass: &mut Pass<'a>, run: &Run<'a>) {
        let (bases, lasts): (Vec<_>, Vec<_>) = run.updated.iter().copied().unzip();
        pass.builder().site = run.statements[0].site;
        let starts = self.all_whole(pass, &bases);
        let mut inits = starts.clone();
        inits.extend(run.kept.iter().map(|&scalar| self.unset(pass, scalar)));
        let outside = self.widened.clone();
        let results = pass.repeat(self.lanes, inits, |pass, number, carried| {
            let (arrays, slots) = carried.split_at(bases.len());
            self.bind(pass, &bases, arrays);
            let mut lane = self.lane(pass, number);
            for statement in &run.statements {
                lane.statement(pass, statement);
            }
            let mut next = self.all_whole(pass, &lasts);
            for (&slot, &scalar) in slots.iter().zip(&run.kept) {
                let scalar = pass.copier.value(scalar);
                next.push(pass.builder().update(slot, &[number], scalar));
            }
            next
        });
        self.widened = outside;
        self.bind(pass, &[lasts, run.kept.clone()].concat(), &results);
    }

    fn arrays(&mut self, pass: &mut Pass<'a>, statement: &'a Statement) -> Vec<Value> {
        match &statement.op {
            Op::With(with) => {
                let output = |output: &Output| match *output {
                    Output::Into(base) => Output::Into(self.whole(pass, base)),
                    fresh => fresh,
                };
                let outputs = with.outputs.iter().map(output).collect();
                let axes = pass.copier.axes(&with.axes);
                self.with_lanes(pass, axes, outputs, |pass, lane, index| {
                    pass.copier.bind_all(&with.body.params, index);
                    for own in &with.body.statements {
                        lane.statement(pass, own);
                    }
                    let elements = with.body.results.iter();
                    elements.map(|&own| lane.element(pass, own, &[])).collect()
                })
            }
            Op::Pure(Expr::Update(base, at, part)) => {
                let (array, at) = (self.whole(pass, *base), pass.copier.values(at));
                vec![self.update(pass, array, &at, *part)]
            }
            Op::Pure(Expr::Slice(array, at)) => {
                let axes = whole_box(pass, statement.results[0]);
                self.with_lanes(pass, axes, vec![Output::Fresh], |pass, lane, rest| {
                    let mut index = at
                        .iter()
                        .map(|&own| lane.element(pass, own, &[]))
                        .collect_vec();
                    index.extend(rest);
                    vec![lane.element(pass, *array, &index)]
                })
            }
            op => unreachable!("{op:?} makes no arrays from scalars"),
        }
    }

    /// A widened array with each iteration's `part` at the same new index.
    fn update(&mut self, pass: &mut Pass<'a>, array: Value, at: &[Value], part: Value) -> Value {
        let mut axes = pass.builder().single_axes(at);
        axes.extend(whole_box(pass, part));
        self.with_lanes(
            pass,
            axes,
            vec![Output::Into(array)],
            |pass, lane, index| vec![lane.element(pass, part, &index[at.len()..])],
        )[0]
    }

    fn control(
        &mut self,
        pass: &mut Pass<'a>,
        statement: &'a Statement,
        regions: &[Vec<Step<'a>>],
    ) -> Vec<Value> {
        match &statement.op {
            Op::If {
                condition,
                then,
                otherwise,
            } => {
                let condition = pass.copier.value(*condition);
                pass.choose(condition, |pass, truth| {
                    self.steps(pass, &regions[usize::from(!truth)]);
                    self.all_whole(pass, &if truth { then } else { otherwise }.results)
                })
            }
            Op::With(with) => self.with_loop_as_nest(pass, statement, with, &regions[0]),
            _ => {
                let inner = Loop::of(statement).expect("it is a counted loop");
                let (axis, inits) = (
                    pass.copier.axis(inner.axis),
                    self.all_whole(pass, inner.inits),
                );
                pass.repeat(axis, inits, |pass, index, carried| {
                    pass.copier.bind(inner.index(), index);
                    self.bind(pass, inner.carried(), &carried);
                    self.steps(pass, &regions[0]);
                    pass.builder().site = statement.site;
                    self.all_whole(pass, &inner.body.results)
                })
            }
        }
    }

    fn with_loop_as_nest(
        &mut self,
        pass: &mut Pass<'a>,
        statement: &'a Statement,
        with: &'a With,
        steps: &[Step<'a>],
    ) -> Vec<Value> {
        let start = |(output, &result): (&Output, &Value)| match output.operand() {
            Some(operand) => self.whole(pass, operand),
            None => self.unset(pass, result),
        };
        let inits = with
            .outputs
            .iter()
            .zip(&statement.results)
            .map(start)
            .collect();
        let axes = pass.copier.axes(&with.axes);
        let strip = std::cell::RefCell::new(self);
        pass.nest(&axes, Vec::new(), inits, &|pass, index, carried| {
            let mut strip = strip.borrow_mut();
            pass.copier.bind_all(&with.body.params, index);
            strip.steps(pass, steps);
            pass.builder().site = statement.site;
            let next = |((output, &cell), so_far): ((&Output, &Value), Value)| {
                let &Output::Fold(op, _) = output else {
                    return strip.update(pass, so_far, index, cell);
                };
                strip.with_lanes(pass, Vec::new(), vec![Output::Fresh], |pass, lane, _| {
                    let total = pass.builder().sel(so_far, &[lane.number]);
                    let element = lane.element(pass, cell, &[]);
                    vec![pass.builder().binary(op, total, element)]
                })[0]
            };
            let outputs = with.outputs.iter().zip(&with.body.results).zip(carried);
            outputs.map(next).collect()
        })
    }
}

impl<'a> Lane<'_, '_, 'a> {
    /// This iteration's element of an old array, or with no index its value of a scalar.
    fn element(&mut self, pass: &mut Pass<'a>, old: Value, index: &[Value]) -> Value {
        if let Some(&array) = self.strip.widened.get(&old) {
            return pass.builder().sel(array, &[index, &[self.number]].concat());
        }
        self.provide(pass, old);
        let own = pass.copier.value(old);
        pass.builder().sel(own, index)
    }

    /// Binds a value that an earlier step made. An array is copied out, which is dead code unless it is used whole.
    fn provide(&mut self, pass: &mut Pass<'a>, old: Value) {
        if !self.strip.plan.varies(old) || !self.bound.insert(old) {
            return;
        }
        if let Some(&maker) = self.strip.plan.recomputed.get(&old) {
            return self.statement(pass, maker);
        }
        let Some(&array) = self.strip.widened.get(&old) else {
            return;
        };
        let extents = pass.copier.values(pass.values.extents(old));
        let element = |builder: &mut Builder, index: &[Value]| {
            builder.sel(array, &[index, &[self.number]].concat())
        };
        let own = match extents[..] {
            [] => element(pass.builder(), &[]),
            _ => pass.builder().tabulate(&extents, element),
        };
        pass.copier.bind(old, own);
    }

    fn statement(&mut self, pass: &mut Pass<'a>, statement: &'a Statement) {
        let (mut used, number) = (Vec::new(), self.number);
        statement.for_each_use(&mut |value| used.push(value));
        used.into_iter().for_each(|value| self.provide(pass, value));
        pass.builder().site = statement.site;
        if let Op::Pure(Expr::Update(base, at, new)) = &statement.op
            && let Some(&array) = self.strip.widened.get(base)
        {
            let index = [pass.copier.values(at), vec![number]].concat();
            let new = pass.copier.value(*new);
            let updated = pass.builder().update(array, &index, new);
            return self.strip.bind(pass, &statement.results, &[updated]);
        }
        pass.locally(|pass| {
            statement.walk(&mut |read| {
                if let Some((array, at)) = self.strip.source_of(read) {
                    pass.replace(read.results[0], move |pass, read| {
                        let index = [pass.copier.values(at), vec![number]].concat();
                        let element = pass.builder().sel(array, &index);
                        pass.copier.bind(read.results[0], element);
                    });
                }
            });
            pass.statement(statement);
        });
        self.bound.extend(&statement.results);
    }
}

fn whole_box(pass: &mut Pass, old: Value) -> Vec<Axis> {
    let extents = pass.copier.values(pass.values.extents(old));
    pass.builder().axes_to(&extents)
}
