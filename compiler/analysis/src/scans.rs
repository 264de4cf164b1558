//! Scans, whose running totals the iterations use, and the arrays that are appended to at such a total.
//!
//!     for (i ..) { s += x[i]; y[i] = s; }        for (i ..) if (x[i] > 0) { y[n] = x[i]; n++; }
//!
//! What an iteration adds does not depend on the total, so it can be found first, for all iterations at once. Sums of reals
//! are left out: regrouped, the running totals of terms that are not negative could fall.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_ir::*;

use crate::{Dependences, Dependents, Loop, Obstacle, Role};

pub struct Scans<'a> {
    pub roles: Vec<Role>,
    /// What depends on a carried scalar, or writes an array.
    pub late: Dependents,
    /// The steps from each scan's total to its next.
    pub links: FxHashSet<Value>,
    pub appends: Vec<Append<'a>>,
}

/// An update that a branch makes at a counter, which it then raises by one.
pub struct Append<'a> {
    /// The positions of the array and the counter among the carried values.
    pub array: usize,
    pub counter: usize,
    /// How far the first subscript lies past the counter.
    pub offset: Affine,
    /// The `If`, in the loop's body, with its condition and the value of that in the branch.
    pub choice: &'a Statement,
    pub condition: Value,
    pub truth: bool,
    pub branch: &'a Region,
    pub update: &'a Statement,
}

impl Scans<'_> {
    /// For a loop that has no scan.
    pub fn none(roles: Vec<Role>) -> Self {
        Self {
            roles,
            late: Dependents::default(),
            links: FxHashSet::default(),
            appends: Vec::new(),
        }
    }

    /// Whether an iteration needs the totals of those before it.
    pub fn has_scan(&self) -> bool {
        self.roles
            .iter()
            .any(|role| matches!(role, Role::Scanned(_)))
    }
}

impl<'a> Dependences<'a> {
    /// Like [`Self::roles`], for iterations that may run in any order once each knows the totals before it.
    pub fn scans(&self, root: Loop<'a>, settings: &Settings) -> Result<Scans<'a>, Obstacle> {
        let mut scans = Scans::none(Vec::new());
        let obstacle = match self.roles(root, settings) {
            Ok(roles) => return Ok(Scans::none(roles)),
            Err(obstacle @ Obstacle::Recurrence(_)) if !root.body.has_loop() => obstacle,
            Err(obstacle) => return Err(obstacle),
        };
        let scalars = self
            .accesses
            .irregular
            .iter()
            .positions(Option::is_some)
            .map(|position| root.carried()[position]);
        let writes = |statement: &Statement| {
            statement
                .results
                .iter()
                .any(|result| self.accesses.variables.contains_key(result))
        };
        scans.late = Dependents::of(root.body, scalars, &writes, self.values);
        for position in 0..root.inits.len() {
            let role = match self.role(root, position, settings) {
                Ok(role) => role,
                Err(Obstacle::Recurrence(_)) => {
                    let mut chain = Links {
                        body: root.body,
                        late: &scans.late,
                        values: self.values,
                        links: FxHashSet::default(),
                        op: None,
                    };
                    let op = chain.operator(root, position).ok_or(obstacle)?;
                    scans.links.extend(chain.links);
                    Role::Scanned(op)
                }
                Err(obstacle) => {
                    scans
                        .appends
                        .push(self.append(root, position).ok_or(obstacle)?);
                    Role::Appended
                }
            };
            scans.roles.push(role);
        }
        if scans
            .appends
            .iter()
            .any(|append| scans.roles[append.counter] != Role::Scanned(BinaryOp::Add))
        {
            return Err(obstacle);
        }
        Ok(scans)
    }

    fn append(&self, root: Loop<'a>, array: usize) -> Option<Append<'a>> {
        let values = self.values;
        let write = self
            .accesses
            .of_variable(array)
            .exactly_one()
            .ok()
            .filter(|access| access.writes)?;
        let choice = &root.body.statements[write.position];
        let Op::If {
            condition,
            then,
            otherwise,
        } = &choice.op
        else {
            return None;
        };
        let has_write = |branch: &Region| {
            branch
                .statements
                .iter()
                .any(|own| std::ptr::eq(own, write.statement))
        };
        let (branch, idle, truth) = if has_write(then) {
            (then, otherwise, true)
        } else {
            (otherwise, then, false)
        };
        let mut subscript = write.subscripts.first()?.clone();
        // A subscript that did wrap fails its check.
        if let ([(atom, 1)], 0) = (&subscript.terms[..], subscript.constant)
            && let Some(&Expr::Unary(UnaryOp::Wrap, inner)) = values.definition(*atom)
        {
            subscript = values.affine(inner);
        }
        let (atom, factor) = *subscript
            .terms
            .iter()
            .filter(|term| self.inside.contains(&term.0))
            .exactly_one()
            .ok()?;
        let &Expr::Convert(_, count) = values.definition(atom)? else {
            return None;
        };
        let counter = root.carried().iter().position(|&param| param == count)?;
        let at = choice
            .results
            .iter()
            .position(|&result| result == root.body.results[counter])?;
        let is_raised = matches!(values.definition(branch.results[at]), Some(&Expr::Binary(BinaryOp::Add, old, one)) if old == count && values.as_integer(one) == Some(1));
        if factor != 1 || !has_write(branch) || !is_raised || idle.results[at] != count {
            return None;
        }
        Some(Append {
            array,
            counter,
            offset: subscript.without(atom),
            choice,
            condition: *condition,
            truth,
            branch,
            update: write.statement,
        })
    }
}

/// Follows a carried scalar back from its next value.
struct Links<'l> {
    body: &'l Region,
    late: &'l Dependents,
    values: &'l Values,
    links: FxHashSet<Value>,
    op: Option<BinaryOp>,
}

impl Links<'_> {
    fn operator(&mut self, root: Loop, position: usize) -> Option<BinaryOp> {
        let Type::Scalar(scalar) = *self.values.ty(root.carried()[position]) else {
            return None;
        };
        self.links.insert(root.carried()[position]);
        self.follow(root.body.results[position])?;
        self.op
            .filter(|op| scalar != Scalar::Index && (!scalar.is_real() || op.is_idempotent()))
    }

    fn step(&mut self, op: BinaryOp, earlier: Value) -> Option<()> {
        if *self.op.get_or_insert(op) == op {
            self.follow(earlier)
        } else {
            None
        }
    }

    fn follow(&mut self, value: Value) -> Option<()> {
        if !self.links.insert(value) {
            return Some(());
        }
        let is_early = |operand: Value| !self.late.has(operand);
        let (condition, arms) = match self.values.definition(value) {
            Some(&Expr::Binary(BinaryOp::Sub, a, b)) if is_early(b) => {
                return self.step(BinaryOp::Add, a);
            }
            Some(&Expr::Binary(op, a, b)) if op.is_reducer() && is_early(b) => {
                return self.step(op, a);
            }
            Some(&Expr::Binary(op, a, b)) if op.is_reducer() && is_early(a) => {
                return self.step(op, b);
            }
            Some(&Expr::Select(condition, a, b)) => (condition, [a, b]),
            Some(_) => return None,
            None => self.branch_that_gives(value)?,
        };
        if !is_early(condition) {
            return None;
        }
        arms.into_iter().try_for_each(|arm| self.follow(arm))
    }

    fn branch_that_gives(&self, value: Value) -> Option<(Value, [Value; 2])> {
        let mut found = None;
        self.body.walk(&mut |statement| {
            if let Op::If {
                condition,
                then,
                otherwise,
            } = &statement.op
                && let Some(at) = statement.results.iter().position(|&result| result == value)
            {
                found = Some((*condition, [then.results[at], otherwise.results[at]]));
            }
        });
        found.filter(|_| self.late.has(value))
    }
}
