//! Finds the folds in a nest whose operands each ignore some of the nest's loops.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_analysis::{Dependents, Variance};
use saccade_ir::*;

/// Each gets a register tile, which is much code.
const MOST_PRODUCTS: usize = 4;

/// A with-loop or a `for`.
#[derive(Clone, Copy)]
pub struct Level<'a> {
    pub axes: &'a [Axis],
    pub indices: &'a [Value],
    pub body: &'a Region,
}

pub struct Nest<'a> {
    pub outer: Level<'a>,
    pub products: Vec<Product<'a>>,
    pub inside: FxHashSet<Value>,
    /// What cannot be computed ahead of its iteration.
    waiting: Dependents,
    values: &'a Values,
}

pub struct Product<'a> {
    pub middle: Option<Level<'a>>,
    pub statement: &'a Statement,
    pub fold: &'a With,
    /// What the fold needs of the outer body, and of the middle one.
    pub outer_code: Vec<&'a Statement>,
    pub middle_code: Vec<&'a Statement>,
    /// A branch on the indices skips it for some of them.
    pub is_skipped: bool,
}

impl<'a> Level<'a> {
    fn of(statement: &'a Statement) -> Option<Self> {
        match &statement.op {
            Op::With(with) => Some(Self {
                axes: &with.axes,
                indices: &with.body.params,
                body: &with.body,
            }),
            Op::For { axis, body, .. } => Some(Self {
                axes: std::slice::from_ref(axis),
                indices: &body.params[..1],
                body,
            }),
            _ => None,
        }
    }

    /// Without the axes of one index at either end, which pick the line that it updates.
    fn along_line(self, values: &Values) -> Option<Self> {
        let is_long = |&axis: &Axis| values.static_length(axis) != Some(1);
        let long = self.axes.iter().position(is_long)?..=self.axes.iter().rposition(is_long)?;
        let (axes, indices) = (&self.axes[long.clone()], &self.indices[long]);
        let mut uses_another = false;
        self.body.for_each_use(&mut |value| {
            uses_another |= self.indices.contains(&value) && !indices.contains(&value)
        });
        (!uses_another).then_some(Self {
            axes,
            indices,
            ..self
        })
    }
}

/// Whether it is too much work to do again wherever its results are needed.
pub fn is_heavy(statement: &Statement) -> bool {
    let mut is_heavy = false;
    statement.walk(&mut |own| {
        is_heavy |= matches!(own.op, Op::Pure(Expr::Update(..) | Expr::Resize(..)))
            || !matches!(own.op, Op::Pure(_) | Op::Check(_) | Op::If { .. })
    });
    is_heavy
}

/// Those of the statements that compute the needed values, and those with checks, on which any later one may rely. What they use
/// is then needed too.
fn slice<'a>(
    statements: impl DoubleEndedIterator<Item = &'a Statement>,
    needed: &mut FxHashSet<Value>,
) -> Vec<&'a Statement> {
    let mut kept = Vec::new();
    for statement in statements.rev() {
        if statement.results.iter().any(|own| needed.contains(own))
            || statement.may_fail() && !is_heavy(statement)
        {
            statement.for_each_use(&mut |value| _ = needed.insert(value));
            kept.push(statement);
        }
    }
    kept.reverse();
    kept
}

impl<'a> Nest<'a> {
    /// If `has_stages`, an operand may come from a loop in the outer body, which must then run for many iterations first.
    pub fn of(statement: &'a Statement, has_stages: bool, values: &'a Values) -> Option<Self> {
        let outer = Level::of(statement).filter(|outer| outer.body.has_loop())?;
        if statement.effect() != Effect::None || outer.body.size() > cost::LARGE_BODY {
            return None;
        }
        let inside = outer.body.defined();
        let fits_a_table = |&result: &Value| {
            values
                .ty(result)
                .element()
                .is_some_and(|element| element != Scalar::Index)
                && !values
                    .extents(result)
                    .iter()
                    .any(|extent| inside.contains(extent))
        };
        let must_wait = |own: &Statement| {
            is_heavy(own) && !(has_stages && own.results.iter().all(fits_a_table))
        };
        let carried = statement.op.carried().iter().copied();
        let mut nest = Self {
            outer,
            products: Vec::new(),
            waiting: Dependents::of(outer.body, carried, &must_wait, values),
            inside,
            values,
        };
        for (position, own) in outer.body.statements.iter().enumerate() {
            let middle = Level::of(own)
                .filter(|middle| middle.body.has_loop())
                .and_then(|middle| middle.along_line(values));
            let found = match middle {
                Some(middle) => nest.products_in(position, Some(middle), &middle.body.statements),
                None if outer.axes.len() > 1 => {
                    nest.products_in(position, None, std::slice::from_ref(own))
                }
                None => Vec::new(),
            };
            nest.products.extend(found);
            if nest.waiting.has_statement(own) && own.may_fail() && !own.op.is_loop() {
                break;
            }
        }
        nest.products.truncate(MOST_PRODUCTS);
        Some(nest)
    }

    fn products_in(
        &self,
        position: usize,
        middle: Option<Level<'a>>,
        statements: &'a [Statement],
    ) -> Vec<Product<'a>> {
        let mut found = Vec::new();
        for (at, own) in statements.iter().enumerate() {
            let before = &statements[..at];
            let Some(arm) = self.usual_arm(own, middle) else {
                found.extend(self.product(position, middle, before.iter().collect(), own, false));
                continue;
            };
            for (at, own) in arm.statements.iter().enumerate() {
                let before = before.iter().chain(&arm.statements[..at]).collect();
                found.extend(self.product(position, middle, before, own, true));
            }
        }
        found
    }

    /// The arm with a loop, of a branch that skips the diagonal or one side of it.
    fn usual_arm(&self, statement: &'a Statement, middle: Option<Level<'a>>) -> Option<&'a Region> {
        let Op::If {
            mut condition,
            ref then,
            ref otherwise,
        } = statement.op
        else {
            return None;
        };
        let mut arms = [then, otherwise];
        while let Some(&Expr::Unary(UnaryOp::Not, inner)) = self.values.definition(condition) {
            condition = inner;
            arms.reverse();
        }
        let &Expr::Unary(test, tested) = self.values.definition(condition)? else {
            return None;
        };
        let arms = match test {
            UnaryOp::IsZero => &arms[1..],
            UnaryOp::NonNegative => &arms[..],
            _ => return None,
        };
        let (form, indices) = (self.values.affine(tested), self.indices(middle));
        let ([(a, 1), (b, -1)] | [(a, -1), (b, 1)]) = form.terms[..] else {
            return None;
        };
        let is_diagonal = indices.contains(&a) && indices.contains(&b) && form.constant.abs() <= 1;
        arms.iter()
            .copied()
            .find(|arm| is_diagonal && arm.has_loop())
    }

    fn product(
        &self,
        position: usize,
        middle: Option<Level<'a>>,
        before: Vec<&'a Statement>,
        statement: &'a Statement,
        is_skipped: bool,
    ) -> Option<Product<'a>> {
        let Op::With(fold) = &statement.op else {
            return None;
        };
        let length = self.values.static_volume(&fold.axes);
        if !matches!(fold.outputs[..], [Output::Fold(..)])
            || length.is_some_and(|length| length <= cost::LONGEST_UNROLLED)
            || fold.body.has_loop()
            || fold.body.has_call()
            || !self.are_fixed(&fold.axes)
        {
            return None;
        }
        let sides = self.sides(middle, &fold.body.statements);
        if !sides.contains(&[true, false])
            || !sides.contains(&[false, true])
            || sides.contains(&[true, true])
        {
            return None;
        }
        let mut needed = FxHashSet::default();
        fold.body
            .for_each_use(&mut |value| _ = needed.insert(value));
        let middle_code = slice(before.into_iter(), &mut needed);
        let carried = self.outer.body.statements[position].op.carried();
        if middle_code.iter().any(|own| is_heavy(own))
            || carried.iter().any(|own| needed.contains(own))
        {
            return None;
        }
        Some(Product {
            middle,
            statement,
            fold,
            outer_code: self.code_for(position, needed)?,
            middle_code,
            is_skipped,
        })
    }

    /// What computes these values in the outer body before a position, if none of it must wait.
    fn code_for(
        &self,
        position: usize,
        mut needed: FxHashSet<Value>,
    ) -> Option<Vec<&'a Statement>> {
        let code = slice(self.outer.body.statements[..position].iter(), &mut needed);
        let waits = needed.iter().any(|&own| self.waiting.has(own))
            || code.iter().any(|own| self.waiting.has_statement(own));
        (!waits).then_some(code)
    }

    /// What computes the vectors of the outer products that the body adds to an array. Over many iterations they are a contraction.
    pub fn code_of_outer_products(&self) -> Option<Vec<&'a Statement>> {
        let (statements, values) = (&self.outer.body.statements, self.values);
        let (position, update) = statements
            .iter()
            .find_position(|own| self.waiting.has_statement(own) && own.op.is_loop())?;
        let level = Level::of(update).filter(|own| own.axes.len() == 2 && !own.body.has_loop())?;
        let variance = Variance::of(level.body, level.indices, values);
        let (mut vectors, mut masks) = (FxHashSet::default(), Vec::new());
        level.body.walk(&mut |read| {
            if let Op::Pure(Expr::Sel(array, _)) = read.op {
                let mask = variance.mask(read.results[0]);
                masks.push(mask);
                vectors.extend([array].into_iter().filter(|_| mask.count_ones() == 1));
            }
        });
        let is_product = masks.contains(&Variance::bit(0)) && masks.contains(&Variance::bit(1));
        let adds = self.outer.body.results.contains(&update.results[0]);
        self.code_for(position, vectors)
            .filter(|code| is_product && adds && code.iter().any(|own| is_heavy(own)))
    }

    /// The indices of a table.
    pub fn indices(&self, middle: Option<Level<'a>>) -> Vec<Value> {
        let levels = [self.outer].into_iter().chain(middle);
        levels.flat_map(|level| level.indices).copied().collect()
    }

    pub fn are_fixed(&self, axes: &[Axis]) -> bool {
        let mut ends = axes.iter().flat_map(|axis| [axis.lower, axis.upper]);
        !ends.any(|end| self.inside.contains(&end))
    }

    /// For each selection, whether it moves with the table's rows, and with its columns.
    pub fn sides(
        &self,
        middle: Option<Level<'a>>,
        code: impl IntoIterator<Item = &'a Statement>,
    ) -> Vec<[bool; 2]> {
        let variance = Variance::of(self.outer.body, &self.indices(middle), self.values);
        let rows = Variance::bit(self.outer.axes.len() - usize::from(middle.is_none())) - 1;
        let mut sides = Vec::new();
        for statement in code {
            statement.walk(&mut |read| {
                if let Op::Pure(Expr::Sel(array, subscripts)) = &read.op {
                    let masks = subscripts.iter().map(|&own| variance.own_mask(own));
                    let mask = masks.fold(variance.mask(*array), |all, own| all | own);
                    sides.push([mask & rows != 0, mask & !rows != 0]);
                }
            });
        }
        sides
    }
}

impl<'a> Product<'a> {
    pub fn middle_axes(&self) -> &'a [Axis] {
        self.middle.map_or(&[], |middle| middle.axes)
    }

    pub fn code(&self) -> impl Iterator<Item = &'a Statement> {
        self.outer_code.iter().chain(&self.middle_code).copied()
    }

    /// Whether it cannot fault at any indices at which its selections are in range.
    pub fn is_harmless(&self, values: &Values) -> bool {
        self.code()
            .chain(&self.fold.body.statements)
            .all(|own| match own.op {
                Op::Pure(Expr::Binary(BinaryOp::Div | BinaryOp::Rem | BinaryOp::Mod, a, _)) => {
                    values.element(a).is_real()
                }
                Op::Pure(_) => !values.ty(own.results[0]).is_counted(),
                _ => false,
            })
    }
}
