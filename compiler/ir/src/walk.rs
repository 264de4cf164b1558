//! Visiting the operands and regions of operations.

use rustc_hash::FxHashSet;

use crate::{Argument, EntityRef, Expr, FunctionId, Memory, Op, Region, Statement, Value, Values};

impl Expr {
    pub fn for_each_operand(&self, mut visit: impl FnMut(Value)) {
        match self {
            Self::Literal(_)
            | Self::Text(_)
            | Self::Constant(_)
            | Self::Undefined
            | Self::Unset => {}
            Self::Affine(affine) => affine.atoms().for_each(visit),
            Self::Unary(_, a) | Self::Convert(_, a) | Self::Reshape(a) => visit(*a),
            Self::Binary(_, a, b) => [*a, *b].into_iter().for_each(visit),
            Self::Select(a, b, c) | Self::MulAdd(a, b, c) | Self::Resize(a, b, c) => {
                [*a, *b, *c].into_iter().for_each(visit)
            }
            Self::Math(_, operands) | Self::Pack(operands) => {
                operands.iter().copied().for_each(visit)
            }
            Self::Sel(array, index) | Self::Slice(array, index) => {
                [*array].iter().chain(index).copied().for_each(visit)
            }
            Self::Update(array, index, new) => {
                [*array, *new].iter().chain(index).copied().for_each(visit)
            }
        }
    }
}

impl Op {
    /// The parameters that stand for what a `for` or `while` loop carries.
    pub fn carried(&self) -> &[Value] {
        match self {
            Self::For { body, .. } => &body.params[1..],
            Self::While { body, .. } => &body.params,
            _ => &[],
        }
    }

    /// The operands, without what the regions use.
    pub fn for_each_operand(&self, mut visit: impl FnMut(Value)) {
        let mut all = |values: &[Value]| values.iter().copied().for_each(&mut visit);
        match self {
            Self::Pure(expr) => expr.for_each_operand(|value| all(&[value])),
            Self::With(with) => {
                with.axes
                    .iter()
                    .for_each(|axis| all(&[axis.lower, axis.upper]));
                with.outputs
                    .iter()
                    .for_each(|output| all(output.operand().as_slice()));
            }
            Self::If {
                condition: value, ..
            }
            | Self::GlobalSet(_, value)
            | Self::Hide(value) => all(&[*value]),
            Self::While { inits: values, .. }
            | Self::Call {
                arguments: values, ..
            } => all(values),
            Self::For { axis, inits, .. } => {
                all(&[axis.lower, axis.upper]);
                all(inits);
            }
            Self::External(external) => {
                for argument in &external.arguments {
                    match argument {
                        Argument::In(value) | Argument::InOut(value, _) | Argument::Keep(value) => {
                            all(&[*value])
                        }
                        Argument::Tagged(values) => all(values),
                        Argument::Out(_) | Argument::TaggedOut(_) => {}
                    }
                }
            }
            Self::GlobalGet(_) | Self::Memory(Memory::Zeroed | Memory::Spare) => {}
            Self::Check(check) => {
                all(&[check.condition]);
                all(&check.values);
            }
            Self::Memory(Memory::Allocate { reuse, spares, .. }) => {
                all(reuse.as_slice());
                all(spares);
            }
            Self::Memory(Memory::Park(array, spares)) => {
                all(&[*array]);
                all(spares);
            }
            Self::Memory(
                Memory::Unique(a)
                | Memory::Open(a)
                | Memory::Seal(a)
                | Memory::Retain(a)
                | Memory::Release(a),
            ) => all(&[*a]),
            Self::Memory(Memory::Load(buffer, index) | Memory::Prefetch(buffer, index)) => {
                all(&[*buffer]);
                all(index);
            }
            Self::Memory(Memory::Store(buffer, index, value)) => {
                all(&[*buffer, *value]);
                all(index);
            }
            Self::Memory(Memory::Running(_, element)) => all(&[*element]),
            Self::Memory(Memory::Append(append)) => all(&[
                append.buffer,
                append.offset,
                append.element,
                append.condition,
                append.room,
            ]),
            Self::Sweep(sweep) => {
                all(&[
                    sweep.axis.lower,
                    sweep.axis.upper,
                    sweep.interior.lower,
                    sweep.interior.upper,
                ]);
                sweep.folds.iter().for_each(|fold| all(&[fold.1]));
            }
            Self::Parallel(parallel) => all(&[parallel.blocks, parallel.work]),
        }
    }

    pub fn regions(&self) -> impl Iterator<Item = &Region> {
        let pair = match self {
            Self::With(with) => [Some(&with.body), with.combine.as_ref()],
            Self::If {
                then, otherwise, ..
            } => [Some(then), Some(otherwise)],
            Self::While { body, .. } | Self::For { body, .. } => [Some(body), None],
            Self::Sweep(sweep) => [Some(&sweep.general), Some(&sweep.fast)],
            Self::Parallel(parallel) => [Some(&parallel.body), None],
            _ => [None, None],
        };
        pair.into_iter().flatten()
    }

    pub fn regions_mut(&mut self) -> impl Iterator<Item = &mut Region> {
        let pair = match self {
            Self::With(with) => [Some(&mut with.body), with.combine.as_mut()],
            Self::If {
                then, otherwise, ..
            } => [Some(then), Some(otherwise)],
            Self::While { body, .. } | Self::For { body, .. } => [Some(body), None],
            Self::Sweep(sweep) => [Some(&mut sweep.general), Some(&mut sweep.fast)],
            Self::Parallel(parallel) => [Some(&mut parallel.body), None],
            _ => [None, None],
        };
        pair.into_iter().flatten()
    }

    /// Whether its regions may run more than once.
    pub fn is_loop(&self) -> bool {
        matches!(
            self,
            Self::With(_)
                | Self::While { .. }
                | Self::For { .. }
                | Self::Sweep(_)
                | Self::Parallel(_)
        )
    }
}

impl Statement {
    /// Whether it is a loop, or holds one.
    pub fn has_loop(&self) -> bool {
        self.op.is_loop() || self.op.regions().any(Region::has_loop)
    }

    /// Visits this statement, then those within it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Statement)) {
        visit(self);
        self.op.regions().for_each(|region| region.walk(visit));
    }

    /// Every use of a value here or in the regions, but for extents in types.
    pub fn for_each_use(&self, visit: &mut impl FnMut(Value)) {
        self.op.for_each_operand(&mut *visit);
        self.op
            .regions()
            .for_each(|region| region.for_each_use(visit));
    }
}

impl crate::Function {
    /// How often each value is used, but as an extent.
    pub fn use_counts(&self) -> Vec<u32> {
        let mut uses = vec![0; self.values.count()];
        self.body
            .for_each_use(&mut |value| uses[value.index()] += 1);
        uses
    }
}

impl Region {
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Statement)) {
        self.statements
            .iter()
            .for_each(|statement| statement.walk(visit));
    }

    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Statement)) {
        for statement in &mut self.statements {
            visit(statement);
            statement
                .op
                .regions_mut()
                .for_each(|region| region.walk_mut(visit));
        }
    }

    pub fn any(&self, test: &impl Fn(&Statement) -> bool) -> bool {
        self.statements
            .iter()
            .any(|statement| test(statement) || statement.op.regions().any(|inner| inner.any(test)))
    }

    /// The number of statements, nested ones included.
    pub fn size(&self) -> usize {
        let mut size = 0;
        self.walk(&mut |_| size += 1);
        size
    }

    pub fn for_each_use(&self, visit: &mut impl FnMut(Value)) {
        self.statements
            .iter()
            .for_each(|statement| statement.for_each_use(visit));
        self.results.iter().copied().for_each(visit);
    }

    /// The values defined here or further in.
    pub fn defined(&self) -> FxHashSet<Value> {
        let mut defined: FxHashSet<_> = self.params.iter().copied().collect();
        self.walk(&mut |statement| {
            defined.extend(&statement.results);
            statement
                .op
                .regions()
                .for_each(|region| defined.extend(&region.params));
        });
        defined
    }

    /// The values from outside that it needs, extents included and literals left out, in rising order.
    pub fn free_values(&self, values: &Values) -> Vec<Value> {
        let defined = self.defined();
        let mut used = Vec::new();
        self.for_each_use(&mut |value| used.push(value));
        let extents: Vec<_> = used
            .iter()
            .chain(&defined)
            .flat_map(|&value| values.extents(value))
            .copied()
            .collect();
        used.extend(extents);
        used.retain(|value| !defined.contains(value) && values.as_literal(*value).is_none());
        used.sort_unstable();
        used.dedup();
        used
    }

    pub fn callees(&self) -> Vec<FunctionId> {
        let mut callees = Vec::new();
        self.walk(&mut |statement| {
            if let Op::Call { function, .. } = statement.op {
                callees.push(function);
            }
        });
        callees
    }
}
