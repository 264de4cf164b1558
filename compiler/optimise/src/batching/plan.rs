//! Cuts an iteration into the steps that a strip takes together.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use saccade_analysis::{Loop, Role, Variance};
use saccade_ir::*;

use crate::loops::Nest;

pub enum Step<'a> {
    /// The same in all iterations.
    Uniform(&'a Statement),
    Run(Run<'a>),
    /// A with-loop, or an expression, that gives an iteration's own arrays from code on scalars.
    Arrays(&'a Statement),
    /// A counted loop, a with-loop or a branch that goes the same way in all iterations, with the steps of its regions.
    Control(&'a Statement, Vec<Vec<Step<'a>>>),
}

/// Statements that share one loop over the strip.
#[derive(Default)]
pub struct Run<'a> {
    pub statements: Vec<&'a Statement>,
    /// The arrays that it updates: the version that it starts from, and its last one.
    pub updated: Vec<(Value, Value)>,
    /// Its scalars that other steps use.
    pub kept: Vec<Value>,
}

/// `array[cell.., rest..]`, where only `cell` differs between the iterations.
pub struct CellRead<'a> {
    pub result: Value,
    pub array: Value,
    pub cell: Vec<Affine>,
    pub rest: &'a [Value],
}

pub struct Plan<'a> {
    values: &'a Values,
    pub body: &'a Region,
    pub index: Value,
    /// Of the values that a `for` loop carries.
    pub roles: Vec<Role>,
    pub steps: Vec<Step<'a>>,
    /// Those that differ between iterations, and are made or updated.
    pub private_arrays: Vec<Value>,
    /// Subscripts and views, which each step computes again so that the prover sees how they were made.
    pub recomputed: FxHashMap<Value, &'a Statement>,
    /// The selections, within loops, from a short sub-array that is one iteration's own.
    pub cell_reads: Vec<CellRead<'a>>,
    /// The position of each version of an array that the loop carries.
    shared: FxHashMap<Value, usize>,
    variance: Variance<'a>,
    inside: FxHashSet<Value>,
    inner_indices: FxHashSet<Value>,
    uses: FxHashMap<Value, usize>,
    /// A recurrence folds into elements that all iterations share.
    accumulates_in_step: bool,
}

impl<'a> Plan<'a> {
    pub fn of_with_loop(with: &'a With, values: &'a Values) -> Option<Self> {
        let index = with.axes.len() - 1;
        Self::new(&with.body, &with.body.params[index..], values).finish()
    }

    pub fn of_loop(nest: &Nest<'a>, roles: Vec<Role>, values: &'a Values) -> Option<Self> {
        if !nest.root.has_fixed_shapes(values) {
            return None;
        }
        let plan = Self {
            roles,
            shared: nest.dependences.accesses.variables.clone(),
            ..Self::new(nest.root.body, &nest.root.body.params, values)
        };
        plan.finish()
    }

    /// `varying` starts with the index.
    fn new(body: &'a Region, varying: &[Value], values: &'a Values) -> Self {
        let mut uses = FxHashMap::default();
        body.for_each_use(&mut |value| *uses.entry(value).or_default() += 1);
        let mut inner_indices = FxHashSet::default();
        body.walk(&mut |own| match &own.op {
            Op::With(with) => inner_indices.extend(&with.body.params),
            Op::For { body, .. } => inner_indices.extend(&body.params[..1]),
            _ => {}
        });
        Self {
            values,
            body,
            index: varying[0],
            roles: Vec::new(),
            steps: Vec::new(),
            private_arrays: Vec::new(),
            recomputed: FxHashMap::default(),
            cell_reads: Vec::new(),
            shared: FxHashMap::default(),
            variance: Variance::of(body, varying, values),
            inside: body.defined(),
            inner_indices,
            uses,
            accumulates_in_step: false,
        }
    }

    fn finish(mut self) -> Option<Self> {
        self.steps = self.region(self.body)?;
        // Arrays that only a loop within makes are that loop's to batch.
        let is_own = |array: &Value| {
            let mut made = self.body.statements.iter().flat_map(|own| &own.results);
            made.contains(array)
        };
        // Arrays that are only copied into the results are better built there.
        let is_work = |own: &Statement| match &own.op {
            Op::With(with) => with.outputs.iter().any(|output| *output != Output::Fresh),
            op => op.is_loop(),
        };
        let gains = self.private_arrays.iter().any(is_own) && self.body.any(&is_work)
            || self.accumulates_in_step;
        self.cell_reads = self.find_cell_reads();
        if gains { Some(self) } else { None }
    }

    /// With-loops must run over all of the sub-array, which is then as short as they are.
    fn find_cell_reads(&self) -> Vec<CellRead<'a>> {
        let (values, mut found, mut spans) = (self.values, Vec::new(), FxHashMap::default());
        self.body.walk(&mut |own| match &own.op {
            Op::With(with) => {
                let ends = with.axes.iter().map(|axis| axis.upper);
                spans.extend(with.body.params.iter().copied().zip(ends));
            }
            Op::Pure(Expr::Sel(array, at)) if self.is_invariant(*array) => {
                let Some(last) = at.iter().rposition(|&subscript| self.varies(subscript)) else {
                    return;
                };
                let (cell, rest) = at.split_at(last + 1);
                let cell = cell.iter().map(|&own| values.affine(own)).collect_vec();
                let is_affine = cell
                    .iter()
                    .flat_map(Affine::atoms)
                    .all(|atom| atom == self.index || self.is_invariant(atom));
                let mut axes = rest.iter().zip(&values.extents(*array)[cell.len()..]);
                if !rest.is_empty()
                    && is_affine
                    && axes.all(|(index, extent)| spans.get(index) == Some(extent))
                {
                    found.push(CellRead {
                        result: own.results[0],
                        array: *array,
                        cell,
                        rest,
                    });
                }
            }
            _ => {}
        });
        found
    }

    pub fn is_invariant(&self, value: Value) -> bool {
        !self.inside.contains(&value)
    }

    /// Whether the axis ends at the index of another loop within the iteration.
    pub fn is_bounded_by_a_loop(&self, axis: Axis) -> bool {
        let end = self.values.affine(axis.upper);
        end.atoms()
            .all(|atom| self.is_invariant(atom) || self.inner_indices.contains(&atom))
    }

    pub fn is_shared(&self, value: Value) -> bool {
        self.shared.contains_key(&value)
    }

    /// Whether each iteration has its own.
    pub fn varies(&self, value: Value) -> bool {
        self.variance.mask(value) != 0 && !self.is_shared(value)
    }

    pub fn varies_in(&self, statement: &Statement) -> bool {
        self.variance.mask_of_uses(statement) != 0
    }

    fn is_private_array(&self, value: Value) -> bool {
        self.values.ty(value).is_counted() && self.varies(value)
    }

    /// Whether it is an array with an axis for the strip.
    fn is_widened(&self, value: Value) -> bool {
        self.is_private_array(value) && !self.recomputed.contains_key(&value)
    }

    fn is_recomputed(&self, statement: &Statement) -> bool {
        match &statement.op {
            Op::Pure(Expr::Slice(array, _) | Expr::Reshape(array)) => {
                !self.is_widened(*array) && !self.is_shared(*array)
            }
            Op::Pure(Expr::Pack(_) | Expr::Unary(UnaryOp::NonNegative | UnaryOp::IsZero, _)) => {
                true
            }
            Op::Pure(Expr::Sel(..)) => false,
            Op::Pure(_) => {
                matches!(
                    self.values.ty(statement.results[0]),
                    Type::Scalar(Scalar::Index) | Type::Extent
                )
            }
            _ => false,
        }
    }

    /// Whether an iteration needs storage of its own for the statement. Lanes keep a list in scalars.
    fn makes_arrays(&self, statement: &Statement) -> bool {
        let mut found = false;
        statement.walk(&mut |own| {
            found |= !matches!(own.op, Op::Pure(Expr::Pack(_)))
                && own.results.iter().any(|&made| self.is_private_array(made));
        });
        found
    }

    fn is_uniform_axis(&self, axis: &Axis) -> bool {
        !self.varies(axis.lower) && !self.varies(axis.upper)
    }

    fn is_accumulated(&self, value: Value) -> bool {
        let position = self.shared.get(&value);
        position.is_some_and(|&position| matches!(self.roles[position], Role::Accumulated(_)))
    }

    /// Whether the loop carries scalars from one iteration to the next, and folds into elements at uniform subscripts.
    fn accumulates_a_recurrence(&self, inner: Loop) -> bool {
        let is_uniform_fold = |own: &Statement| {
            matches!(&own.op, Op::Pure(Expr::Update(array, at, _))
                if self.is_accumulated(*array) && !at.iter().any(|&own| self.varies(own)))
        };
        inner.carried().iter().any(|&own| !self.is_shared(own))
            && inner.body.statements.iter().any(is_uniform_fold)
    }

    fn region(&mut self, region: &'a Region) -> Option<Vec<Step<'a>>> {
        let (mut steps, mut run) = (Vec::new(), Run::default());
        for statement in &region.statements {
            if !self.varies_in(statement) {
                // A load may rely on a check of the run, and so cannot go ahead of it.
                let cannot_fault =
                    matches!(statement.op, Op::Pure(Expr::Affine(_) | Expr::Convert(..)));
                if !cannot_fault && run.statements.iter().any(|own| own.may_fail()) {
                    self.close(&mut run, &mut steps)?;
                }
                steps.push(Step::Uniform(statement));
            } else if self.is_recomputed(statement) {
                self.recomputed.insert(statement.results[0], statement);
            } else if let Some(step) = self.step_of_its_own(statement)? {
                self.close(&mut run, &mut steps)?;
                steps.push(step);
            } else {
                if !self.fits(&run, statement) {
                    self.close(&mut run, &mut steps)?;
                }
                self.add(&mut run, statement);
            }
        }
        self.close(&mut run, &mut steps)?;
        Some(steps)
    }

    /// Gives `Some(None)` for a statement of a run, and `None` if no step can hold it.
    fn step_of_its_own(&mut self, statement: &'a Statement) -> Option<Option<Step<'a>>> {
        let values = self.values;
        let inner = Loop::of(statement).filter(|inner| self.is_uniform_axis(&inner.axis));
        let accumulates = inner.is_some_and(|inner| self.accumulates_a_recurrence(inner));
        if !accumulates && !self.makes_arrays(statement) {
            return Some(None);
        }
        self.accumulates_in_step |= accumulates;
        for &result in &statement.results {
            let extents = values.extents(result);
            if *values.ty(result) == Type::Handle || extents.iter().any(|&own| self.varies(own)) {
                return None;
            }
            if self.is_private_array(result) {
                self.private_arrays.push(result);
            }
        }
        let step = match &statement.op {
            Op::Pure(Expr::Update(_, _, new)) if !values.ty(*new).is_counted() => {
                return Some(None);
            }
            Op::Pure(Expr::Update(_, at, _)) if at.iter().any(|&own| self.varies(own)) => {
                return None;
            }
            Op::Pure(Expr::Slice(array, _)) if self.is_accumulated(*array) => return None,
            Op::Pure(Expr::Update(..) | Expr::Slice(..)) => Step::Arrays(statement),
            Op::With(with) => self.with_loop(statement, with)?,
            Op::For { body, .. } if inner.is_some_and(|inner| inner.has_fixed_shapes(values)) => {
                Step::Control(statement, vec![self.region(body)?])
            }
            Op::If {
                condition,
                then,
                otherwise,
            } if !self.varies(*condition) => {
                Step::Control(statement, vec![self.region(then)?, self.region(otherwise)?])
            }
            _ => return None,
        };
        Some(Some(step))
    }

    fn with_loop(&mut self, statement: &'a Statement, with: &'a With) -> Option<Step<'a>> {
        if !with.axes.iter().all(|axis| self.is_uniform_axis(axis))
            || with.combine.is_some()
            || statement.results.iter().any(|&own| self.is_shared(own))
        {
            return None;
        }
        let (body, values) = (&with.body, self.values);
        let is_plain = !with.has_folds()
            && !body.results.iter().any(|&own| values.ty(own).is_counted())
            && !body.statements.iter().any(|own| self.makes_arrays(own));
        if is_plain {
            Some(Step::Arrays(statement))
        } else {
            Some(Step::Control(statement, vec![self.region(body)?]))
        }
    }

    /// The arrays that a statement of a run updates, each with its next version.
    fn updates(&self, statement: &Statement) -> Vec<(Value, Value)> {
        if let Op::Pure(Expr::Update(array, ..)) = statement.op {
            return vec![(array, statement.results[0])];
        }
        let mut versions = Vec::new();
        statement.for_each_use(&mut |value| versions.push(value));
        let own: FxHashSet<Value> = statement.op.regions().flat_map(Region::defined).collect();
        let with_base = |&result: &Value| {
            let position = self.shared.get(&result)?;
            let is_base =
                |used: &&Value| self.shared.get(used) == Some(position) && !own.contains(used);
            Some((*versions.iter().find(is_base)?, result))
        };
        statement.results.iter().filter_map(with_base).collect()
    }

    /// A run updates each array along one chain of versions, of which only the last outlives it. One that holds
    /// a loop around updates stands alone, as it would keep the rest out of the lanes.
    fn fits(&self, run: &Run, statement: &Statement) -> bool {
        let updates = self.updates(statement);
        let stands_alone = |own: &Statement| {
            let is_plain = matches!(own.op, Op::Pure(Expr::Update(_, _, new)) if !self.values.ty(new).is_counted());
            !is_plain
                && own
                    .results
                    .iter()
                    .any(|&result| self.is_shared(result) && !self.is_accumulated(result))
        };
        let continues = |&(base, _): &(Value, Value)| {
            let is_made_here = run.statements.iter().any(|own| own.results.contains(&base));
            // A list is made before the run starts, perhaps from scalars that earlier statements give.
            if self.recomputed.contains_key(&base) {
                return false;
            }
            if !is_made_here {
                return run.updated.iter().all(|&(first, _)| first != base);
            }
            let is_latest = run.updated.iter().any(|&(_, last)| last == base);
            let mut here = run.statements.clone();
            here.push(statement);
            self.is_shared(base) || is_latest && !self.is_used_beyond(base, &here)
        };
        !stands_alone(statement)
            && !run.statements.iter().any(|own| stands_alone(own))
            && updates.iter().all(continues)
    }

    fn add(&self, run: &mut Run<'a>, statement: &'a Statement) {
        for (base, result) in self.updates(statement) {
            match run.updated.iter_mut().find(|(_, last)| *last == base) {
                Some((_, last)) => *last = result,
                None => run.updated.push((base, result)),
            }
        }
        run.statements.push(statement);
    }

    fn is_used_beyond(&self, value: Value, statements: &[&Statement]) -> bool {
        let mut uses = 0;
        for statement in statements {
            statement.for_each_use(&mut |used| uses += usize::from(used == value));
        }
        self.uses.get(&value).is_some_and(|&all| all > uses)
    }

    /// Fails if the run reads an element that is folded into, and leaves the write to a later step.
    fn close(&self, run: &mut Run<'a>, steps: &mut Vec<Step<'a>>) -> Option<()> {
        let mut run = std::mem::take(run);
        let mut pending = FxHashSet::default();
        for statement in &run.statements {
            statement.for_each_use(&mut |value| {
                if self.is_accumulated(value) {
                    pending.insert(self.shared[&value]);
                }
            });
            for position in statement
                .results
                .iter()
                .filter_map(|own| self.shared.get(own))
            {
                pending.remove(position);
            }
        }
        if !pending.is_empty() {
            return None;
        }
        let results = run.statements.iter().flat_map(|own| &own.results).copied();
        run.kept = results
            .filter(|&result| !self.values.ty(result).is_counted())
            .filter(|&result| self.is_used_beyond(result, &run.statements))
            .collect();
        if !run.statements.is_empty() {
            steps.push(Step::Run(run));
        }
        Some(())
    }
}
