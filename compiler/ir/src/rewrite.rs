//! Copying a function through a new builder, which is how every pass changes one.

use crate::*;

/// The function being read, the one being built, and the new value for each old one.
pub struct Copier<'a> {
    pub source: &'a Function,
    pub builder: Builder,
    map: Vec<Option<Value>>,
    /// Old arrays whose counterparts have this type instead of their own.
    retyped: Vec<(Vec<Value>, Type)>,
}

impl<'a> Copier<'a> {
    pub fn new(source: &'a Function) -> Self {
        Self {
            source,
            builder: Builder::new(source.site),
            map: vec![None; source.values.count()],
            retyped: Vec::new(),
        }
    }

    /// A region may be copied many times; each copy binds its values anew.
    pub fn bind(&mut self, old: Value, new: Value) {
        self.map[old.index()] = Some(new);
        self.name_after(old, new);
    }

    /// Gives a new value the user's name for an old one, as an array that holds a scalar of each iteration needs.
    pub fn name_after(&mut self, old: Value, new: Value) {
        if let Some(name) = &self.source.values[old].name {
            self.builder.name(new, || name.clone());
        }
    }

    pub fn bind_all(&mut self, old: &[Value], new: &[Value]) {
        assert_eq!(old.len(), new.len(), "each value is bound");
        old.iter()
            .zip(new)
            .for_each(|(&old, &new)| self.bind(old, new));
    }

    pub fn value(&mut self, old: Value) -> Value {
        match self.source.values.as_literal(old) {
            Some(literal) => self.builder.literal(literal),
            None => {
                self.map[old.index()].unwrap_or_else(|| panic!("{old} is used before it is copied"))
            }
        }
    }

    pub fn values(&mut self, old: &[Value]) -> Vec<Value> {
        old.iter().map(|&old| self.value(old)).collect()
    }

    pub fn axis(&mut self, axis: Axis) -> Axis {
        Axis {
            lower: self.value(axis.lower),
            upper: self.value(axis.upper),
        }
    }

    pub fn axes(&mut self, axes: &[Axis]) -> Vec<Axis> {
        axes.iter().map(|&axis| self.axis(axis)).collect()
    }

    /// The new value of a form of old atoms.
    pub fn form(&mut self, form: &Affine) -> Value {
        let mut sum = Affine::constant(form.constant);
        for &(atom, coefficient) in &form.terms {
            let atom = self.value(atom);
            sum = sum.plus_scaled(&self.builder.affine(atom), coefficient);
        }
        self.builder.from_affine(sum)
    }

    /// A bound on the length of an old axis that uses no value of `inside`. It looks through `min` and `max`.
    pub fn greatest_length(
        &mut self,
        axis: Axis,
        inside: &rustc_hash::FxHashSet<Value>,
    ) -> Option<Value> {
        let values = &self.source.values;
        let bounds: Vec<Value> = values
            .length_bounds(axis)
            .filter(|length| !length.atoms().any(|atom| inside.contains(&atom)))
            .map(|length| self.form(&length))
            .collect();
        bounds.into_iter().reduce(|a, b| self.builder.min(a, b))
    }

    /// Gives some arrays another type until further notice.
    pub fn retype(&mut self, arrays: impl IntoIterator<Item = (Vec<Value>, Type)>) {
        self.retyped = arrays.into_iter().collect();
    }

    pub fn ty(&mut self, old: Value) -> Type {
        if let Some((_, ty)) = self.retyped.iter().find(|retyped| retyped.0.contains(&old)) {
            return ty.clone();
        }
        match self.source.values.ty(old) {
            Type::Array(element, extents) => Type::Array(*element, self.values(extents)),
            ty => ty.clone(),
        }
    }

    /// Adds the counterparts of `old` to the innermost region's parameters.
    pub fn params(&mut self, old: &[Value]) {
        for &old in old {
            let ty = self.ty(old);
            let new = self.builder.param(ty);
            self.bind(old, new);
        }
    }

    /// Binds the results of a statement to new values, for an operation that is about to be added.
    pub fn fresh_like(&mut self, results: &[Value]) -> Vec<Value> {
        for &old in results {
            let ty = self.ty(old);
            let new = self.builder.fresh(ty);
            self.bind(old, new);
        }
        self.values(results)
    }

    /// Adds `op` with results like those of `statement`.
    pub fn push_like(&mut self, statement: &Statement, op: Op) {
        let results = self.fresh_like(&statement.results);
        self.builder.site = statement.site;
        self.builder.push(op, results);
    }

    /// The new extents of the cells of each fresh output.
    pub fn cells(&mut self, statement: &Statement, with: &With) -> Vec<Vec<Value>> {
        let fresh = with
            .outputs
            .iter()
            .zip(&statement.results)
            .filter(|(output, _)| **output == Output::Fresh);
        fresh
            .map(|(_, &result)| self.values(&self.source.values.extents(result)[with.axes.len()..]))
            .collect()
    }

    pub fn output(&mut self, output: Output) -> Output {
        match output {
            Output::Fresh => output,
            Output::Into(base) => Output::Into(self.value(base)),
            Output::Fold(op, start) => Output::Fold(op, self.value(start)),
            Output::Combine(start) => Output::Combine(self.value(start)),
        }
    }

    pub fn expr(&mut self, expr: &Expr, result: Value) -> Value {
        expr.for_each_operand(|operand| {
            let new = self.value(operand);
            self.bind(operand, new);
        });
        let expr = expr.clone().map_operands(&self.builder, |old| {
            self.map[old.index()].expect("bound above")
        });
        let ty = self.ty(result);
        self.builder.expr(expr, ty)
    }

    /// Computes an old value again, and with it those of its operands that are `stale`, and theirs.
    pub fn recompute(&mut self, old: Value, stale: &impl Fn(Value) -> bool) -> Value {
        let source = self.source;
        let Some(expr) = source.values.definition(old).filter(|_| stale(old)) else {
            return self.value(old);
        };
        expr.for_each_operand(|operand| {
            let new = self.recompute(operand, stale);
            self.bind(operand, new);
        });
        self.expr(expr, old)
    }

    fn external(&mut self, external: &External) -> External {
        let mut external = external.clone();
        for argument in &mut external.arguments {
            match argument {
                Argument::In(value) | Argument::InOut(value, _) | Argument::Keep(value) => {
                    *value = self.value(*value)
                }
                Argument::Tagged(values) => *values = self.values(values),
                Argument::Out(_) | Argument::TaggedOut(_) => {}
            }
        }
        external
    }
}

impl Builder {
    /// Builds the body of a function in the present region, and gives its results.
    pub fn inline(&mut self, callee: &Function, arguments: &[Value]) -> Vec<Value> {
        let mut within = Copier::new(callee);
        std::mem::swap(&mut within.builder, self);
        within.bind_with_types_to(&callee.body.params, arguments);
        let results = within.contents(&callee.body);
        std::mem::swap(&mut within.builder, self);
        results
    }
}

impl Expr {
    /// Replaces the operands; `values` describes the new ones.
    pub fn map_operands(mut self, values: &Values, map: impl Fn(Value) -> Value) -> Self {
        let apply = |value: &mut Value| *value = map(*value);
        match &mut self {
            Self::Literal(_)
            | Self::Text(_)
            | Self::Constant(_)
            | Self::Undefined
            | Self::Unset => {}
            Self::Affine(form) => {
                *form = form.terms.iter().fold(
                    Affine::constant(form.constant),
                    |sum, &(atom, coefficient)| {
                        sum.plus_scaled(&values.affine(map(atom)), coefficient)
                    },
                );
            }
            Self::Unary(_, a) | Self::Convert(_, a) | Self::Reshape(a) => apply(a),
            Self::Binary(_, a, b) => [a, b].into_iter().for_each(apply),
            Self::Select(a, b, c) | Self::MulAdd(a, b, c) | Self::Resize(a, b, c) => {
                [a, b, c].into_iter().for_each(apply)
            }
            Self::Math(_, operands) | Self::Pack(operands) => operands.iter_mut().for_each(apply),
            Self::Sel(array, index) | Self::Slice(array, index) => {
                [array].into_iter().chain(index).for_each(apply)
            }
            Self::Update(array, index, new) => {
                [array, new].into_iter().chain(index).for_each(apply)
            }
        }
        self
    }
}

/// A pass overrides [`Self::statement`] for what it changes, and calls [`Self::copy`] for the rest.
pub trait Rewriter<'a>: Sized {
    fn copier(&mut self) -> &mut Copier<'a>;

    /// Builds the counterpart of a statement, and binds its results.
    fn statement(&mut self, statement: &'a Statement) {
        self.copy(statement);
    }

    fn builder<'b>(&'b mut self) -> &'b mut Builder
    where
        'a: 'b,
    {
        &mut self.copier().builder
    }

    fn rewrite(&mut self) -> Function {
        let source = self.copier().source;
        self.copier().params(&source.body.params);
        let results = self.contents(&source.body);
        let builder = std::mem::replace(self.builder(), Builder::new(source.site));
        let copy = builder.finish(source.name.clone(), source.site, source.library, results);
        Function {
            noinline: source.noinline,
            cold: source.cold,
            ..copy
        }
    }

    /// Builds the statements of a region whose parameters are bound, and gives its results.
    fn contents(&mut self, region: &'a Region) -> Vec<Value> {
        let site = self.builder().site;
        for statement in &region.statements {
            self.builder().site = statement.site;
            self.statement(statement);
        }
        self.builder().site = site;
        self.copier().values(&region.results)
    }

    /// Builds a region's statements in the present one, for these arguments.
    fn inline(&mut self, region: &'a Region, arguments: &[Value]) -> Vec<Value> {
        self.copier().bind_all(&region.params, arguments);
        self.contents(region)
    }

    /// Like [`Builder::choose`]: `arm` builds the branch for either value of the condition.
    fn choose(
        &mut self,
        condition: Value,
        mut arm: impl FnMut(&mut Self, bool) -> Vec<Value>,
    ) -> Vec<Value> {
        if let Some(truth) = self.builder().decide(condition) {
            return arm(self, truth);
        }
        let [then, otherwise] = [true, false].map(|truth| {
            self.builder().open_branch(condition, truth);
            let results = arm(self, truth);
            self.builder().close(results)
        });
        self.builder().branch(condition, then, otherwise)
    }

    /// Like [`Builder::repeat`].
    fn repeat(
        &mut self,
        axis: Axis,
        inits: Vec<Value>,
        body: impl FnOnce(&mut Self, Value, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        let builder = self.builder();
        let index = builder.open_loop(&[axis])[0];
        let carried = inits
            .iter()
            .map(|&init| builder.param(builder.ty(init).clone()))
            .collect();
        let results = body(self, index, carried);
        let body = self.builder().close(results);
        self.builder().push_loop(Op::For { axis, inits, body })
    }

    /// Builds a loop like an old `for` or `while` that carries other values. `iterate` declares them and gives the next ones.
    fn loop_like(
        &mut self,
        old: &Op,
        inits: Vec<Value>,
        iterate: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        let copier = self.copier();
        let axis = if let Op::For { axis, body, .. } = old {
            let axis = copier.axis(*axis);
            let index = copier.builder.open_loop(&[axis])[0];
            copier.bind(body.params[0], index);
            Some(axis)
        } else {
            copier.builder.open_while();
            None
        };
        let site = copier.builder.site;
        let next = iterate(self);
        let builder = self.builder();
        builder.site = site;
        let body = builder.close(next);
        builder.push_loop(match axis {
            Some(axis) => Op::For { axis, inits, body },
            None => Op::While { inits, body },
        })
    }

    /// Builds the body of a with-loop over `axes`.
    fn over(
        &mut self,
        axes: &[Axis],
        body: impl FnOnce(&mut Self, &[Value]) -> Vec<Value>,
    ) -> Region {
        let indices = self.builder().open_loop(axes);
        let results = body(self, &indices);
        self.builder().close(results)
    }

    fn combine(&mut self, with: &'a With) -> Option<Region> {
        with.combine.as_ref().map(|combine| {
            self.builder().open();
            self.copier().params(&combine.params);
            let results = self.contents(combine);
            self.builder().close(results)
        })
    }

    /// Builds the statement as it is, rewriting those within it.
    fn copy(&mut self, statement: &'a Statement) {
        let copier = self.copier();
        let results = match &statement.op {
            Op::Pure(expr) => vec![copier.expr(expr, statement.results[0])],
            Op::With(with) => {
                let (axes, cells) = (copier.axes(&with.axes), copier.cells(statement, with));
                let outputs = with
                    .outputs
                    .iter()
                    .map(|&output| copier.output(output))
                    .collect();
                let body = self.over(&axes, |this, indices| this.inline(&with.body, indices));
                let combine = self.combine(with);
                self.builder().with(
                    With {
                        axes,
                        body,
                        outputs,
                        combine,
                    },
                    &cells,
                )
            }
            Op::If {
                condition,
                then,
                otherwise,
            } => {
                let condition = copier.value(*condition);
                let results = self.choose(condition, |this, truth| {
                    this.contents(if truth { then } else { otherwise })
                });
                return self.bind_with_types(statement, &results);
            }
            Op::While { inits, body } => {
                let inits = copier.values(inits);
                if copier.builder.decide(inits[0]) == Some(false) {
                    inits
                } else {
                    copier.builder.open_while();
                    copier.params(&body.params);
                    let results = self.contents(body);
                    let body = self.builder().close(results);
                    self.builder().push_loop(Op::While { inits, body })
                }
            }
            Op::For { axis, inits, body } => {
                // A form is built from what its atoms are known to equal.
                let [lower, upper] = [axis.lower, axis.upper].map(|end| {
                    let end = copier.value(end);
                    copier.builder.from_affine(copier.builder.affine(end))
                });
                let (axis, inits) = (Axis { lower, upper }, copier.values(inits));
                let index = copier.builder.open_loop(&[axis])[0];
                if copier.source.values[body.params[0]].is_unordered {
                    copier.builder.declare_unordered();
                }
                copier.bind(body.params[0], index);
                copier.params(&body.params[1..]);
                let results = self.contents(body);
                let body = self.builder().close(results);
                self.builder().push_loop(Op::For { axis, inits, body })
            }
            Op::Check(check) => {
                let (condition, values) =
                    (copier.value(check.condition), copier.values(&check.values));
                return copier
                    .builder
                    .check(condition, check.message.clone(), values);
            }
            Op::Call {
                function,
                arguments,
                effect,
            } => {
                let op = Op::Call {
                    function: *function,
                    arguments: copier.values(arguments),
                    effect: *effect,
                };
                return copier.push_like(statement, op);
            }
            Op::External(external) => {
                let op = Op::External(Box::new(copier.external(external)));
                return copier.push_like(statement, op);
            }
            Op::GlobalGet(_) => return copier.push_like(statement, statement.op.clone()),
            Op::GlobalSet(global, value) => {
                let op = Op::GlobalSet(*global, copier.value(*value));
                return copier.push_like(statement, op);
            }
            Op::Hide(value) => {
                let op = Op::Hide(copier.value(*value));
                return copier.push_like(statement, op);
            }
            Op::Memory(_) | Op::Sweep(_) | Op::Parallel(_) => {
                unreachable!("the loop IR is not rewritten")
            }
        };
        self.copier().bind_all(&statement.results, &results);
    }

    /// Binds the results of an `If`. Its branches may have learnt other names for an array's extents, so the
    /// old type is restored where the new one knows less.
    fn bind_with_types(&mut self, statement: &'a Statement, results: &[Value]) {
        self.bind_with_types_to(&statement.results, results);
    }

    fn bind_with_types_to(&mut self, old: &[Value], new: &[Value]) {
        let copier = self.copier();
        for (&old, &new) in old.iter().zip(new) {
            let ty = copier.ty(old);
            let builder = &mut copier.builder;
            let same = ty.extents().len() == builder.extents(new).len()
                && ty
                    .extents()
                    .iter()
                    .zip(builder.extents(new))
                    .all(|(&a, &b)| builder.proves_equal(a, b));
            let new = if same {
                new
            } else {
                builder.reshape(new, ty.extents())
            };
            if ty == Type::Extent {
                builder.assume_non_negative(builder.affine(new));
                builder.assume_non_negative(-builder.affine(new) + Interval::INT.max);
            }
            copier.bind(old, new);
        }
    }
}

/// The pass that changes nothing itself, and leaves all to the builder.
impl<'a> Rewriter<'a> for Copier<'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        self
    }
}
