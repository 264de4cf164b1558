//! Checks, branches and loops.

use std::sync::Arc;

use super::{Builder, Kind, Mobility, OpenRegion};
use crate::program::Role;
use crate::*;

/// A branch of at most this many cheap operations is computed in any case, and its result selected.
const LONGEST_SPECULATED: usize = 8;

impl Builder {
    /// Stops the program unless `condition` holds; each `{}` of the message shows one of `values`.
    pub fn check(&mut self, condition: Value, message: impl Into<Arc<str>>, values: Vec<Value>) {
        let decided = self.decide(condition);
        if decided == Some(true) {
            return;
        }
        let condition = if decided.is_some() {
            self.bool(false)
        } else {
            condition
        };
        let floor = values
            .iter()
            .fold(self.depth_of(condition), |floor, &value| {
                floor.max(self.depth_of(value))
            });
        let depth = self.placement(floor, Mobility::OutOfEnteredLoops);
        let op = Op::Check(Check {
            condition,
            message: message.into(),
            values,
        });
        self.scopes[depth].statements.push(Statement {
            results: Vec::new(),
            op,
            site: self.site,
        });
        self.scopes[depth].guarded = true;
        let inner = self.scopes.split_off(depth + 1);
        self.assume(condition, true);
        self.scopes.extend(inner);
    }

    /// Opens the branch that runs when `condition` has this value.
    pub fn open_branch(&mut self, condition: Value, truth: bool) {
        self.open();
        self.assume(condition, truth);
    }

    /// Adds an `If` of two closed branches whose results agree in element type and rank, and gives those results.
    /// An extent that differs between the branches becomes a further result, which only the array's type shows.
    pub fn branch(
        &mut self,
        condition: Value,
        mut then: Region,
        mut otherwise: Region,
    ) -> Vec<Value> {
        assert_eq!(
            then.results.len(),
            otherwise.results.len(),
            "branches give equally many results"
        );
        if then
            .results
            .iter()
            .zip(&otherwise.results)
            .any(|(&a, &b)| self.are_lists(a, b))
        {
            return self.branch_on_elements(condition, then, otherwise);
        }
        let pairs: Vec<_> = then
            .results
            .drain(..)
            .zip(otherwise.results.drain(..))
            .collect();
        let scalars_only = pairs.iter().all(|&(a, _)| !self.ty(a).is_counted());
        if scalars_only && self.is_cheap(&then) && self.is_cheap(&otherwise) {
            let (thens, otherwises): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
            let (thens, otherwises) = (
                self.speculate(then, thens),
                self.speculate(otherwise, otherwises),
            );
            return thens
                .into_iter()
                .zip(otherwises)
                .map(|(a, b)| self.select(condition, a, b))
                .collect();
        }
        let mut joined = Vec::new();
        // A result that both branches share still has to pass their checks.
        let guards = then.may_fail() || otherwise.may_fail();
        let mut given = Vec::new();
        for (a, b) in pairs {
            if guards
                && a == b
                && self.ty(a).element() != Some(Scalar::Index)
                && self.depth_of(a) <= self.depth()
            {
                let result = self.fresh(self.ty(a).clone());
                joined.push(((a, b), result));
                given.push(result);
            } else {
                given.push(self.join((a, b), condition, &mut joined));
            }
        }
        (then.results, otherwise.results) = joined.iter().map(|&(pair, _)| pair).unzip();
        self.push(
            Op::If {
                condition,
                then,
                otherwise,
            },
            joined.into_iter().map(|(_, result)| result).collect(),
        );
        given
    }

    /// Whether both are short lists of scalars of one shape, and one of them is known only at run time.
    fn are_lists(&self, a: Value, b: Value) -> bool {
        let is_short = |value: Value| matches!(self.definition(value), Some(Expr::Pack(elements)) if elements.len() <= cost::LONGEST_LIST as usize);
        let is_list = |value: Value| {
            matches!(
                self.definition(value),
                Some(Expr::Pack(_) | Expr::Constant(_))
            )
        };
        a != b
            && is_list(a)
            && is_list(b)
            && (is_short(a) || is_short(b))
            && self.static_shape(a).is_some()
            && self.static_shape(a) == self.static_shape(b)
    }

    /// Has the branches give the elements of their lists, which are packed again afterwards, so that none need be made.
    fn branch_on_elements(
        &mut self,
        condition: Value,
        mut then: Region,
        mut otherwise: Region,
    ) -> Vec<Value> {
        let pairs: Vec<_> = then
            .results
            .drain(..)
            .zip(otherwise.results.drain(..))
            .collect();
        let mut lists = Vec::new();
        for (a, b) in pairs {
            let is_list = self.are_lists(a, b);
            let [these, those] = [a, b].map(|value| {
                if is_list {
                    self.unpack(value)
                } else {
                    vec![value]
                }
            });
            lists.push(is_list.then(|| (self.ty(a).clone(), these.len())));
            then.results.extend(these);
            otherwise.results.extend(those);
        }
        let mut elements = self.branch(condition, then, otherwise).into_iter();
        let result = |list: Option<(Type, usize)>| match list {
            Some((ty, count)) => self.pack_as(ty, elements.by_ref().take(count).collect()),
            None => elements.next().expect("each result is given"),
        };
        lists.into_iter().map(result).collect()
    }

    fn join(
        &mut self,
        (a, b): (Value, Value),
        condition: Value,
        joined: &mut Vec<((Value, Value), Value)>,
    ) -> Value {
        let visible = |builder: &Self, value: Value| builder.depth_of(value) <= builder.depth();
        if a == b && visible(self, a) {
            return a;
        }
        if let Some(&(_, result)) = joined.iter().find(|(pair, _)| *pair == (a, b)) {
            return result;
        }
        let is_extent = |value: Value| self.values[value].interval.within(Type::Extent.interval());
        let ty = match self.ty(a).clone() {
            Type::Array(element, extents) | Type::Buffer(element, extents) => {
                let is_undefined = |value: Value| self.definition(value) == Some(&Expr::Undefined);
                let (without_a, without_b) = (is_undefined(a), is_undefined(b));
                let pairs: Vec<_> = extents.into_iter().zip(self.extents(b).to_vec()).collect();
                let extents = pairs.into_iter().map(|pair| match pair {
                    (_, y) if without_a && visible(self, y) => y,
                    (x, _) if without_b && visible(self, x) => x,
                    _ => self.join(pair, condition, joined),
                });
                let ty = Type::Array(element, extents.collect());
                if self.ty(a).is_buffer() && self.ty(b).is_buffer() {
                    ty.buffer()
                } else {
                    ty
                }
            }
            Type::Handle => Type::Handle,
            _ if self.element(a) != Scalar::Index => Type::Scalar(self.element(a)),
            _ if visible(self, a) && visible(self, b) => {
                return if self.proves_equal(a, b) {
                    a.min(b)
                } else {
                    self.select(condition, a, b)
                };
            }
            _ if is_extent(a) && is_extent(b) => Type::Extent,
            _ => Type::INDEX,
        };
        let result = self.fresh(ty);
        joined.push(((a, b), result));
        result
    }

    fn is_cheap(&self, region: &Region) -> bool {
        region.statements.len() <= LONGEST_SPECULATED
            && region
                .statements
                .iter()
                .all(|statement| match statement.op {
                    Op::Pure(Expr::Binary(
                        BinaryOp::Div | BinaryOp::Rem | BinaryOp::Mod,
                        _,
                        divisor,
                    )) => self.as_integer(divisor).is_some_and(|divisor| divisor != 0),
                    Op::Pure(
                        Expr::Affine(_)
                        | Expr::Unary(..)
                        | Expr::Binary(..)
                        | Expr::MulAdd(..)
                        | Expr::Convert(..)
                        | Expr::Select(..)
                        | Expr::Pack(_),
                    ) => true,
                    _ => false,
                })
    }

    /// Builds a cheap region's expressions again in the present one.
    fn speculate(&mut self, region: Region, mut results: Vec<Value>) -> Vec<Value> {
        let mut renamed: Vec<(Value, Value)> = Vec::new();
        let rename = |renamed: &[(Value, Value)], value| {
            renamed
                .iter()
                .find(|pair| pair.0 == value)
                .map_or(value, |p| p.1)
        };
        for statement in region.statements {
            let Op::Pure(expr) = statement.op else {
                unreachable!("a cheap region holds only expressions")
            };
            let expr = expr.map_operands(&self.values, |value| rename(&renamed, value));
            let new = self.expr(expr, self.ty(statement.results[0]).clone());
            renamed.push((statement.results[0], new));
        }
        results
            .iter_mut()
            .for_each(|result| *result = rename(&renamed, *result));
        results
    }

    /// Builds an `If` from two closures, or only the branch that is taken if that is known.
    pub fn choose(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Vec<Value>,
        otherwise: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        match self.decide(condition) {
            Some(true) => then(self),
            Some(false) => otherwise(self),
            None => {
                self.open_branch(condition, true);
                let results = then(self);
                let then = self.close(results);
                self.open_branch(condition, false);
                let results = otherwise(self);
                let otherwise = self.close(results);
                self.branch(condition, then, otherwise)
            }
        }
    }

    /// The axis `0..upper`.
    pub fn axis_to(&mut self, upper: Value) -> Axis {
        Axis {
            lower: self.index(0),
            upper,
        }
    }

    /// The box of an array with these extents.
    pub fn axes_to(&mut self, extents: &[Value]) -> Vec<Axis> {
        extents.iter().map(|&extent| self.axis_to(extent)).collect()
    }

    /// An axis of length one at each subscript.
    pub fn single_axes(&mut self, index: &[Value]) -> Vec<Axis> {
        let single = |&lower: &Value| Axis {
            lower,
            upper: self.plus(lower, 1),
        };
        index.iter().map(single).collect()
    }

    /// The number of indices of an axis.
    pub fn length(&mut self, axis: Axis) -> Value {
        let (gap, zero) = (self.sub(axis.upper, axis.lower), self.index(0));
        self.max(gap, zero)
    }

    /// The same for each axis of a box.
    pub fn lengths(&mut self, axes: &[Axis]) -> Vec<Value> {
        axes.iter().map(|&axis| self.length(axis)).collect()
    }

    /// The quotient of a count, rounded up.
    pub fn divide_up(&mut self, count: Value, by: Value) -> Value {
        let raised = self.from_affine(self.affine(count) + self.affine(by) - 1);
        self.binary(BinaryOp::Div, raised, by)
    }

    /// The numbers of the strips of this size that cover an axis.
    pub fn strips(&mut self, axis: Axis, size: i64) -> Axis {
        let (length, divisor) = (self.length(axis), self.index(size));
        let count = self.divide_up(length, divisor);
        self.axis_to(count)
    }

    /// One of those strips.
    pub fn strip(&mut self, axis: Axis, size: i64, number: Value) -> Axis {
        let size = self.index(size);
        self.strip_of(axis, size, number)
    }

    /// The same for a size that may vary.
    pub fn strip_of(&mut self, axis: Axis, size: Value, number: Value) -> Axis {
        let offset = self.mul(number, size);
        let lower = self.add(axis.lower, offset);
        let rest = self.sub(axis.upper, lower);
        let length = self.min(rest, size);
        self.assume_non_negative(self.affine(length) - 1);
        Axis {
            lower,
            upper: self.add(lower, length),
        }
    }

    /// The indices that both axes have.
    pub fn intersection(&mut self, a: Axis, b: Axis) -> Axis {
        Axis {
            lower: self.max(a.lower, b.lower),
            upper: self.min(a.upper, b.upper),
        }
    }

    /// The indices of `axis` at which `factor × index + rest` is not negative.
    pub fn clipped(&mut self, axis: Axis, factor: i64, rest: Value) -> Axis {
        if factor == 0 {
            let holds = self.non_negative(self.affine(rest));
            return Axis {
                upper: self.select(holds, axis.upper, axis.lower),
                ..axis
            };
        }
        let size = self.index(factor.abs());
        let excess = self.binary(BinaryOp::Mod, rest, size);
        let multiple = self.sub(rest, excess);
        let floor = self.binary(BinaryOp::Div, multiple, size);
        if factor > 0 {
            let least = self.times(floor, -1);
            Axis {
                lower: self.max(axis.lower, least),
                ..axis
            }
        } else {
            let end = self.plus(floor, 1);
            Axis {
                upper: self.min(axis.upper, end),
                ..axis
            }
        }
    }

    /// Whether a box holds any index.
    pub fn is_inhabited(&mut self, axes: &[Axis]) -> Value {
        let conditions: Vec<_> = axes
            .iter()
            .map(|axis| self.less(axis.lower, axis.upper))
            .collect();
        self.all(conditions)
    }

    /// Opens the body of a `With` or `For`, and gives its indices. That of an axis of length one is its lower bound.
    /// Carried values are further [`Self::param`]s.
    pub fn open_loop(&mut self, axes: &[Axis]) -> Vec<Value> {
        let spans: Vec<_> = axes
            .iter()
            .map(|axis| self.affine(axis.upper) - self.affine(axis.lower) - 1)
            .collect();
        let kind = if spans.iter().all(|span| self.proves(span)) {
            Kind::EnteredLoop
        } else {
            Kind::Loop
        };
        self.scopes.push(OpenRegion {
            kind,
            ..OpenRegion::default()
        });
        spans
            .into_iter()
            .for_each(|span| self.assume_non_negative(span));
        let mut indices = Vec::new();
        for &axis in axes {
            let index = self.param(Type::INDEX);
            let (min, max) = (
                self.values[axis.lower].interval.min,
                self.values[axis.upper].interval.max,
            );
            let data = &mut self.values.0[index.index()];
            (data.role, data.interval) = (
                Role::LoopIndex,
                Interval {
                    min,
                    max: max.saturating_sub(1).max(min),
                },
            );
            self.assume_within(index, axis);
            indices.push(if self.static_length(axis) == Some(1) {
                axis.lower
            } else {
                index
            });
        }
        indices
    }

    pub fn is_in_loop(&self) -> bool {
        self.scopes.iter().any(|scope| scope.kind != Kind::Branch)
    }

    /// Claims that the iterations of the `For` just opened may run in any order. A pass that rebuilds the loop other than
    /// by copying it drops the claim.
    pub fn declare_unordered(&mut self) {
        let index = self.scope().params[0];
        self.values.0[index.index()].is_unordered = true;
    }

    /// Opens the body of a `While`. All carried values are [`Self::param`]s, the condition first.
    pub fn open_while(&mut self) {
        self.scopes.push(OpenRegion {
            kind: Kind::Loop,
            ..OpenRegion::default()
        });
    }

    /// Adds a `While` or `For`, whose results have the types of its carried parameters.
    pub fn push_loop(&mut self, op: Op) -> Vec<Value> {
        let carried = match &op {
            Op::While { body, .. } => &body.params[..],
            Op::For { body, .. } => &body.params[1..],
            _ => panic!("only While and For carry values"),
        };
        let mut results: Vec<Value> = Vec::new();
        for &param in carried {
            let mut ty = self.ty(param).clone();
            if let Type::Array(_, extents) | Type::Buffer(_, extents) = &mut ty {
                for extent in extents {
                    *extent = carried
                        .iter()
                        .position(|param| param == extent)
                        .map_or(*extent, |at| results[at]);
                }
            }
            results.push(self.fresh(ty));
        }
        self.push(op, results.clone());
        results
    }

    /// Builds a `For` whose carried values keep their types. `body` gets the index and those values.
    pub fn repeat(
        &mut self,
        axis: Axis,
        inits: Vec<Value>,
        body: impl FnOnce(&mut Self, Value, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        let index = self.open_loop(&[axis])[0];
        let carried = inits
            .iter()
            .map(|&init| self.param(self.ty(init).clone()))
            .collect();
        let results = body(self, index, carried);
        let body = self.close(results);
        self.push_loop(Op::For { axis, inits, body })
    }

    /// Adds a with-loop. `cells` has the extents of each `Fresh` output's elements, in order; they must be
    /// visible outside the body. A `combine` that only applies known operators gives way to [`Output::Fold`].
    pub fn with(&mut self, mut with: With, cells: &[Vec<Value>]) -> Vec<Value> {
        self.recognise_reducers(&mut with);
        let mut cells = cells.iter();
        let mut results = Vec::new();
        for (output, &element) in with.outputs.iter().zip(&with.body.results) {
            let ty = match output.operand() {
                Some(operand) if output.is_array() => self.ty(operand).clone(),
                Some(_) => Type::Scalar(self.element(element)),
                None => {
                    let cell = cells
                        .next()
                        .expect("each fresh output has the extents of its cells");
                    let extents = with
                        .axes
                        .iter()
                        .map(|axis| axis.upper)
                        .chain(cell.iter().copied());
                    Type::Array(self.element(element), extents.collect())
                }
            };
            let result = self.fresh(ty);
            if let Output::Fold(BinaryOp::Add, start) = *output
                && self.element(start) == Scalar::I64
            {
                self.values.0[result.index()].interval =
                    self.range_of_sum(&with.axes, start, element);
            }
            results.push(result);
        }
        self.push(Op::With(Box::new(with)), results.clone());
        results
    }

    /// The same if the elements of its new arrays are scalars, and all its folds have known operators.
    pub fn plain_with(
        &mut self,
        axes: Vec<Axis>,
        body: Region,
        outputs: Vec<Output>,
    ) -> Vec<Value> {
        let cells = vec![Vec::new(); outputs.len()];
        self.with(
            With {
                axes,
                body,
                outputs,
                combine: None,
            },
            &cells,
        )
    }

    /// Builds an array of scalars from a closure on its indices.
    pub fn tabulate(
        &mut self,
        extents: &[Value],
        element: impl FnOnce(&mut Self, &[Value]) -> Value,
    ) -> Value {
        let axes = self.axes_to(extents);
        let indices = self.open_loop(&axes);
        let element = element(self, &indices);
        let body = self.close(vec![element]);
        self.plain_with(axes, body, vec![Output::Fresh])[0]
    }

    fn recognise_reducers(&self, with: &mut With) {
        let Some(combine) = with.combine.as_ref().filter(|combine| !combine.may_fail()) else {
            return;
        };
        let (accumulators, elements) = combine.params.split_at(combine.results.len());
        let reducer = |at: usize| match self.definition(combine.results[at]) {
            Some(&Expr::Binary(op, a, b)) if op.is_reducer() => [(a, b), (b, a)]
                .contains(&(accumulators[at], elements[at]))
                .then_some(op),
            _ => None,
        };
        let Some(reducers) = (0..accumulators.len())
            .map(reducer)
            .collect::<Option<Vec<_>>>()
        else {
            return;
        };
        let mut reducers = reducers.into_iter();
        for output in &mut with.outputs {
            if let Output::Combine(start) = *output {
                *output = Output::Fold(
                    reducers
                        .next()
                        .expect("combine has a result for each output"),
                    start,
                );
            }
        }
        with.combine = None;
    }
}
