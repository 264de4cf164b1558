//! Index-set splitting: a sweep's body is built twice, once in general and once for an interior.
//!
//!     { [i] -> a[mod(i - 1, n)] + b[i + 1] }   ==>   a[i - 1] + b[i + 1], unchecked, for 1 <= i < m - 1
//!
//! While the fast copy is built, each check, wrap, `mod` and border condition asks for the affine fact that would
//! remove it. The interior is where all those facts hold. The general copy does the rest, and reports any error.

use crate::narrow_indices;
use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_ir::Function;
use saccade_ir::*;

use crate::interleaving::{Interleaving, Row};
use crate::lowering::Lowering;
use crate::schedule::Setting;

/// A condition counts as a border's if it fails for at most this many indices at an end.
const WIDEST_BORDER: i64 = 16;
const DEEPEST_OFFSET: u32 = 6;

pub struct Interior {
    index: Value,
    /// The whole axis, of which the sweep may run a part.
    whole: Axis,
    /// Values of a lesser depth are visible before the sweep.
    pub depth: usize,
    /// The loops that are open within the body.
    inner_loops: Vec<(Value, Axis)>,
    /// Forms of the index and outer values that are not negative in the interior.
    requirements: Vec<Affine>,
    /// Conditions from outside that the interior needs.
    flags: Vec<Value>,
    /// A check in a branch may fail for all indices that do not take the branch, so it asks for nothing.
    in_branch: bool,
    /// With one, `index` is its outer index, and not the sweep's own.
    interleaving: Option<Interleaving>,
}

pub type Body<'b, 'a> = &'b dyn Fn(&mut Lowering<'a>, Value) -> Vec<Value>;

/// The atoms of the bounds of a function's loops, and those that they take the least or greatest of.
pub fn loop_ends(function: &Function) -> FxHashSet<Value> {
    let mut pending = Vec::new();
    function.body.walk(&mut |statement| {
        let axes = match &statement.op {
            Op::With(with) => &with.axes[..],
            Op::For { axis, .. } => std::slice::from_ref(axis),
            _ => &[],
        };
        pending.extend(axes.iter().flat_map(|axis| [axis.lower, axis.upper]));
    });
    let mut ends = FxHashSet::default();
    while let Some(end) = pending.pop() {
        for atom in function.values.affine(end).atoms() {
            if let Some(&Expr::Binary(BinaryOp::Min | BinaryOp::Max, a, b)) =
                function.values.definition(atom)
                && ends.insert(atom)
            {
                pending.extend([a, b]);
            }
        }
    }
    ends
}

impl<'a> Lowering<'a> {
    /// A vectorised loop over `part` of the axis `whole`. `body` makes its stores last, and gives the folds' elements.
    pub fn sweep(
        &mut self,
        part: Axis,
        whole: Axis,
        folds: Vec<(BinaryOp, Value)>,
        stepping: Stepping,
        body: Body<'_, 'a>,
    ) -> Vec<Value> {
        self.sweep_row(part, whole, None, folds, stepping, &|this, index| {
            body(this, index[0])
        })
    }

    /// If the row is interleaved with a further axis, `body` gets that index too.
    pub fn sweep_row(
        &mut self,
        part: Axis,
        whole: Axis,
        row: Option<&Row>,
        folds: Vec<(BinaryOp, Value)>,
        stepping: Stepping,
        body: &dyn Fn(&mut Self, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let site = self.builder().site;
        let widen = |builder: &mut Builder, axis| {
            row.map_or(axis, |row| Interleaving::widen(builder, axis, row.length))
        };
        let indices = |builder: &mut Builder, index: Value| {
            let interleaving = row.map(|row| Interleaving::at(builder, index, part, row));
            (
                interleaving
                    .as_ref()
                    .map_or(vec![index], |both| vec![both.outer, both.inner]),
                interleaving,
            )
        };
        let axis = widen(self.builder(), part);
        let general = self.over(&[axis], |this, index| {
            let (index, _) = indices(this.builder(), index[0]);
            body(this, &index)
        });
        let fast = self.over(&[axis], |this, index| {
            // What is safe only in the interior must not be placed before the loop.
            this.builder().guard();
            let (inner_loops, requirements, flags, in_branch) = Default::default();
            let (depth, (own, interleaving)) =
                (this.builder().depth(), indices(this.builder(), index[0]));
            this.interior = Some(Interior {
                index: own[0],
                whole,
                depth,
                inner_loops,
                requirements,
                flags,
                in_branch,
                interleaving,
            });
            this.within(Setting::InLanes, |this| body(this, &own))
        });
        let interior = self
            .interior
            .take()
            .expect("set above")
            .bounds(self.builder(), part);
        let interior = widen(self.builder(), interior);
        let builder = self.builder();
        let results: Vec<_> = folds
            .iter()
            .map(|fold| builder.fresh(Type::Scalar(builder.element(fold.1))))
            .collect();
        let sweep = Sweep {
            axis,
            interior,
            general,
            fast,
            folds,
            stepping,
            lanes: None,
            streams: Vec::new(),
        };
        builder.site = site;
        builder.push(Op::Sweep(Box::new(sweep)), results.clone());
        results
    }

    /// Where a fast body finds an element.
    pub fn flatten(&mut self, array: Value, index: Vec<Value>) -> (Value, Vec<Value>) {
        let (Some(interior), builder) = (&self.interior, &mut self.copier.builder) else {
            return (array, index);
        };
        let (array, index) = interior
            .interleaving
            .as_ref()
            .and_then(|both| both.flatten(builder, array, &index))
            .unwrap_or((array, index));
        (
            array,
            index
                .into_iter()
                .map(|at| narrow_indices::subscript(builder, at, interior.depth))
                .collect(),
        )
    }

    /// The integer as the fast body best computes it.
    pub fn narrowed(&mut self, value: Value) -> Value {
        match &self.interior {
            Some(interior) => {
                let value = narrow_indices::stored(&mut self.copier.builder, value, interior.depth);
                self.copier.builder.narrowed(value, interior.depth)
            }
            None => value,
        }
    }

    fn counted_loop_in_lanes(&mut self, statement: &'a Statement, axis: Axis) {
        let root = saccade_analysis::Loop::of(statement).expect("it is a counted loop");
        let (inits, inner_loops) = (
            self.copier.values(root.inits),
            self.interior
                .as_ref()
                .map_or(0, |own| own.inner_loops.len()),
        );
        let results = self.repeat(axis, inits, |this, index, carried| {
            this.enter_inner_loop(index, axis);
            this.inline(root.body, &[vec![index], carried].concat())
        });
        self.interior
            .iter_mut()
            .for_each(|interior| interior.inner_loops.truncate(inner_loops));
        self.copier.bind_all(&statement.results, &results);
    }

    /// Like [`Rewriter::choose`], for a branch that may lie in a fast body.
    pub fn branching(
        &mut self,
        condition: Value,
        arm: impl FnMut(&mut Self, bool) -> Vec<Value>,
    ) -> Vec<Value> {
        let was_in_branch = self
            .interior
            .as_mut()
            .map(|interior| std::mem::replace(&mut interior.in_branch, true));
        let results = self.choose(condition, arm);
        if let (Some(interior), Some(was_in_branch)) = (&mut self.interior, was_in_branch) {
            interior.in_branch = was_in_branch;
        }
        results
    }

    /// Notes a loop that was just opened within the fast body.
    pub fn enter_inner_loop(&mut self, index: Value, axis: Axis) {
        if let Some(interior) = &mut self.interior {
            interior.inner_loops.push((index, axis));
        }
    }

    pub fn interior_statement(&mut self, statement: &'a Statement) {
        if self.networks.build(&mut self.copier, statement) {
            return;
        }
        let mut interior = self.interior.take().expect("a fast body is being built");
        let was_in_branch = interior.in_branch;
        let copier = &mut self.copier;
        let mut form = |old: Value| {
            let new = copier.value(old);
            copier.builder.affine(new)
        };
        match statement.op {
            Op::Pure(Expr::Unary(UnaryOp::Wrap, a)) => {
                let a = form(a);
                if a.coefficient(interior.index).abs() <= WIDEST_BORDER {
                    interior.require_all(
                        self.builder(),
                        [a.clone() - Interval::INT.min, -a + Interval::INT.max],
                    );
                }
            }
            Op::Pure(Expr::Unary(UnaryOp::NonNegative, a)) => {
                let a = form(a);
                let builder = self.builder();
                interior.require_likely(builder, [a.clone(), -a.clone() - 1]);
                if let Some(both) = &interior.interleaving
                    && !builder.proves(&a)
                    && !builder.proves(&(-a.clone() - 1))
                    && let Some(test) = both.non_negative(builder, &a)
                {
                    self.interior = Some(interior);
                    return self.copier.bind(statement.results[0], test);
                }
                if let Some(test) = narrow_indices::bound(builder, a, interior.depth) {
                    self.interior = Some(interior);
                    return self.copier.bind(statement.results[0], test);
                }
            }
            Op::Pure(Expr::Unary(UnaryOp::IsZero, a)) => {
                let a = form(a);
                interior.require_likely(self.builder(), [a.clone() - 1, -a - 1]);
            }
            Op::Pure(Expr::Binary(op, a, b)) if self.source().element(a) == Scalar::Index => {
                let (a, b) = (self.copier.value(a), self.copier.value(b));
                let is_loop_end = self.loop_ends.contains(&statement.results[0]);
                let builder = self.builder();
                let (a, b) = (builder.affine(a), builder.affine(b));
                match op {
                    BinaryOp::Min | BinaryOp::Max if is_loop_end => {
                        interior.require_fixed(builder, op, [a, b])
                    }
                    BinaryOp::Min | BinaryOp::Max => {
                        interior.require_likely(
                            builder,
                            [a.clone() - b.clone(), b.clone() - a.clone()],
                        );
                        interior.expect_unclamped(builder, op, [a, b])
                    }
                    // A row's subscript then leaves its branch and the sweep.
                    BinaryOp::Mod if interior.is_periodic_row(builder, &a, &b) => {
                        let row = builder.safe_modulo(a, b);
                        self.interior = Some(interior);
                        return self.copier.bind(statement.results[0], row);
                    }
                    BinaryOp::Mod | BinaryOp::Rem => interior.require_period(builder, a, b),
                    _ => {}
                }
            }
            Op::Check(ref check) => {
                let condition = self.copier.value(check.condition);
                let builder = self.builder();
                if !interior.in_branch {
                    interior.require_condition(builder, condition);
                }
                // A check that remains only sends its lanes to the general copy, which has the message.
                if builder.decide(condition) != Some(true) {
                    let narrow = narrow_indices::condition(builder, condition, interior.depth);
                    builder.check(narrow, "", Vec::new());
                    builder.assume(condition, true);
                }
                self.interior = Some(interior);
                return;
            }
            Op::If {
                condition,
                ref then,
                ref otherwise,
            } if then.exits() || otherwise.exits() => {
                let condition = self.copier.value(condition);
                let builder = self.builder();
                let goes_on = if then.exits() {
                    builder.not(condition)
                } else {
                    condition
                };
                let never = builder.bool(false);
                builder.check(
                    if then.exits() && otherwise.exits() {
                        never
                    } else {
                        goes_on
                    },
                    "",
                    Vec::new(),
                );
                self.interior = Some(interior);
                let results = match [otherwise, then].into_iter().find(|branch| !branch.exits()) {
                    Some(branch) => self.contents(branch),
                    None => statement
                        .results
                        .iter()
                        .map(|&result| {
                            let ty = self.copier.ty(result);
                            self.builder().undefined(ty)
                        })
                        .collect(),
                };
                return self.copier.bind_all(&statement.results, &results);
            }
            Op::For { axis, .. } => {
                self.interior = Some(interior);
                let axis = self.copier.axis(axis);
                return self.counted_loop_in_lanes(statement, axis);
            }
            Op::If { condition, .. } => {
                let condition = self.copier.value(condition);
                interior.in_branch |= self.builder().decide(condition).is_none();
            }
            _ => {}
        }
        self.interior = Some(interior);
        self.copy(statement);
        self.interior.as_mut().expect("still being built").in_branch = was_in_branch;
    }
}

impl Interior {
    /// The least value of `form` over the inner loops, if that is made of the index and outer values alone.
    fn weakest(&self, builder: &Builder, mut form: Affine) -> Option<Affine> {
        for &(index, axis) in self.inner_loops.iter().rev() {
            let end = if form.coefficient(index) > 0 {
                builder.affine(axis.lower)
            } else {
                builder.affine(axis.upper) - 1
            };
            form = form.substitute(index, &end);
        }
        let is_known = form
            .atoms()
            .all(|atom| atom == self.index || builder.depth_of(atom) < self.depth);
        is_known.then_some(form)
    }

    fn require_all<const N: usize>(&mut self, builder: &mut Builder, forms: [Affine; N]) {
        let Some(weakest) = forms
            .iter()
            .map(|form| self.weakest(builder, form.clone()))
            .collect::<Option<Vec<_>>>()
        else {
            return;
        };
        for (form, weakest) in forms.into_iter().zip(weakest) {
            if !builder.proves(&form) {
                self.requirements.push(weakest);
                builder.assume_non_negative(form);
            }
        }
    }

    /// Requires the first of the forms that is negative only near an end of the axis.
    fn require_likely(&mut self, builder: &mut Builder, forms: [Affine; 2]) {
        let likely = forms.iter().find(|form| self.is_likely(builder, form));
        // A window of any width leaves the axis only near an end. Both sides of a triangle's diagonal would pass.
        let sliding = || {
            forms
                .iter()
                .filter(|form| self.holds_for_some(builder, form))
                .exactly_one()
                .ok()
        };
        if let Some(form) = likely.or_else(sliding).cloned() {
            self.require_all(builder, [form]);
        }
    }

    /// A subscript that is clamped to its axis seldom is, even where its offset is unknown. Its lanes then go to the general
    /// copy, and the others load a vector instead of gathering one.
    fn expect_unclamped(&self, builder: &mut Builder, op: BinaryOp, [a, b]: [Affine; 2]) {
        let (end, moving) = match [&a, &b].map(|form| form.coefficient(self.index)) {
            [0, 1] => (a, b),
            [1, 0] => (b, a),
            _ => return,
        };
        let (room, own_end) = match op {
            BinaryOp::Min => (end.clone() - moving.clone(), self.whole.upper),
            _ => (moving.clone() - end.clone(), self.whole.lower),
        };
        let offset = moving.without(self.index);
        if (end - builder.affine(own_end)).as_constant().is_some()
            && offset
                .atoms()
                .all(|atom| self.is_uniform(builder, atom, DEEPEST_OFFSET))
            && !offset.terms.is_empty()
            && self.interleaving.is_none()
        {
            let is_within = builder.non_negative(room);
            if builder.decide(is_within).is_none() {
                builder.check(is_within, "", Vec::new());
            }
        }
    }

    /// Whether the value is the same in all lanes.
    fn is_uniform(&self, builder: &Builder, value: Value, depth: u32) -> bool {
        if builder.depth_of(value) < self.depth
            || self.inner_loops.iter().any(|inner| inner.0 == value)
        {
            return true;
        }
        let mut is_uniform = depth > 0;
        let Some(expr) = builder.definition(value) else {
            return false;
        };
        expr.for_each_operand(|own| {
            is_uniform = is_uniform && self.is_uniform(builder, own, depth - 1)
        });
        is_uniform
    }

    /// Lanes run an inner loop in step, so the end of a clipped one must be the operand that does not move with them.
    fn require_fixed(&mut self, builder: &mut Builder, op: BinaryOp, [a, b]: [Affine; 2]) {
        let (fixed, moving) = match [&a, &b].map(|form| form.coefficient(self.index)) {
            [0, 0] => return,
            [0, _] => (a, b),
            [_, 0] => (b, a),
            _ => return,
        };
        self.require_all(
            builder,
            [if op == BinaryOp::Min {
                moving - fixed
            } else {
                fixed - moving
            }],
        );
    }

    fn is_likely(&self, builder: &Builder, form: &Affine) -> bool {
        let Some(form) = self.weakest(builder, form.clone()) else {
            return false;
        };
        let near_end = match form.coefficient(self.index) {
            0 => return false,
            1.. => builder.affine(self.whole.lower) + WIDEST_BORDER,
            _ => builder.affine(self.whole.upper) - WIDEST_BORDER - 1,
        };
        // On a short axis both a form and its negation would pass.
        let is_long = builder
            .static_length(self.whole)
            .is_none_or(|length| length > 2 * WIDEST_BORDER);
        is_long && builder.proves(&form.substitute(self.index, &near_end))
    }

    /// Whether the form is likely in the iteration of the inner loops that favours it most, or at the centre of their window.
    fn holds_for_some(&self, builder: &Builder, form: &Affine) -> bool {
        let slides = self
            .inner_loops
            .iter()
            .any(|inner| form.coefficient(inner.0) != 0);
        let at_best = || self.weakest(builder, -form.clone()).map(|negated| -negated);
        let is_likely =
            |form: Option<Affine>| form.is_some_and(|own| self.is_likely(builder, &own));
        slides && (is_likely(at_best()) || is_likely(self.centred(builder, form)))
    }

    /// The form in the middle of the inner loops, as if their ends could not wrap.
    fn centred(&self, builder: &Builder, form: &Affine) -> Option<Affine> {
        let mut inner_loops = self.inner_loops.iter().rev();
        inner_loops.try_fold(form.clone(), |form, &(index, axis)| {
            let [lower, upper] = [axis.lower, axis.upper].map(|end| builder.affine_unwrapped(end));
            let mut middle = lower + upper - 1;
            let is_odd = middle.terms.iter().any(|term| term.1 % 2 != 0);
            middle.terms.iter_mut().for_each(|term| term.1 /= 2);
            middle.constant /= 2;
            (!is_odd || form.coefficient(index) == 0).then(|| form.substitute(index, &middle))
        })
    }

    /// A window that slides over a periodic axis wraps only near the ends, however wide it is at run time.
    fn is_periodic_row(&self, builder: &Builder, row: &Affine, period: &Affine) -> bool {
        let is_outer = |atom: Value| builder.depth_of(atom) < self.depth;
        self.in_branch
            && period.as_constant().is_none()
            && row.atoms().chain(period.atoms()).all(is_outer)
            && builder.proves(&(period.clone() - 1))
    }

    fn require_period(&mut self, builder: &mut Builder, mut dividend: Affine, period: Affine) {
        if dividend.has_added_period(&period) {
            dividend = dividend - period.clone();
        }
        let forms = [dividend.clone(), period.clone() - dividend.clone() - 1];
        let slides = dividend.coefficient(self.index) == 1
            && self
                .inner_loops
                .iter()
                .any(|inner| dividend.coefficient(inner.0) != 0)
            && builder.proves(&(period - builder.affine(self.whole.upper)));
        if slides || forms.iter().all(|form| self.is_likely(builder, form)) {
            self.require_all(builder, forms);
        }
    }

    pub fn require_condition(&mut self, builder: &mut Builder, condition: Value) {
        match builder.definition(condition) {
            Some(&Expr::Binary(BinaryOp::And, a, b)) => [a, b]
                .into_iter()
                .for_each(|part| self.require_condition(builder, part)),
            Some(&Expr::Unary(UnaryOp::NonNegative, a)) => {
                self.require_all(builder, [builder.affine(a)])
            }
            _ if builder.depth_of(condition) < self.depth
                && builder.decide(condition).is_none() =>
            {
                self.flags.push(condition);
                builder.assume(condition, true);
            }
            _ => {}
        }
    }

    fn bounds(mut self, builder: &mut Builder, part: Axis) -> Axis {
        let mut bounds = part;
        for form in std::mem::take(&mut self.requirements) {
            let (factor, rest) = (form.coefficient(self.index), form.without(self.index));
            if factor == 0 {
                self.flags.push(builder.non_negative(rest));
                continue;
            }
            let rest = builder.from_affine(rest);
            bounds = builder.clipped(bounds, factor, rest);
        }
        let exists = builder.all(self.flags);
        Axis {
            lower: bounds.lower,
            upper: builder.select(exists, bounds.upper, bounds.lower),
        }
    }
}
