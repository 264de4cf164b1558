//! Whether two statements compute the same values.

use rustc_hash::FxHashMap;
use saccade_ir::*;

/// The values that are known to equal earlier ones.
pub struct Twins<'a> {
    values: &'a Values,
    earlier: FxHashMap<Value, Value>,
}

impl<'a> Twins<'a> {
    pub fn new(values: &'a Values) -> Self {
        Self {
            values,
            earlier: FxHashMap::default(),
        }
    }

    /// Whether `later` does what `first` does. If so, their results count as equal from now on.
    pub fn pair(&mut self, first: &Statement, later: &Statement) -> bool {
        let have_one_type = |(&a, &b): (&Value, &Value)| {
            self.values.ty(a).element() == self.values.ty(b).element()
                && self.are_equal(self.values.extents(a), self.values.extents(b))
        };
        let are_twins = first.results.len() == later.results.len()
            && first.results.iter().zip(&later.results).all(have_one_type)
            && self.operations_agree(&first.op, &later.op);
        if are_twins {
            self.equate(&first.results, &later.results);
        }
        are_twins
    }

    /// The statement's expression, on the earliest of the values that equal its operands.
    pub fn canonical(&self, statement: &Statement) -> Option<Expr> {
        match &statement.op {
            Op::Pure(expr) => Some(self.renamed(expr)),
            _ => None,
        }
    }

    fn renamed(&self, expr: &Expr) -> Expr {
        expr.clone()
            .map_operands(self.values, |value| self.original(value))
    }

    fn original(&self, value: Value) -> Value {
        self.earlier.get(&value).copied().unwrap_or(value)
    }

    fn equate(&mut self, first: &[Value], later: &[Value]) {
        for (&first, &later) in first.iter().zip(later) {
            self.earlier.insert(later, self.original(first));
        }
    }

    fn are_equal(&self, these: &[Value], those: &[Value]) -> bool {
        let original = |&value: &Value| self.original(value);
        these.iter().map(original).eq(those.iter().map(original))
    }

    fn operations_agree(&mut self, first: &Op, later: &Op) -> bool {
        let are_alike = match (first, later) {
            // Each stands for storage of its own.
            (Op::Pure(Expr::Unset | Expr::Undefined), _) => false,
            (Op::Pure(a), Op::Pure(b)) => return self.expressions_agree(a, b),
            (Op::Check(a), Op::Check(b)) => a.message == b.message,
            (Op::With(a), Op::With(b)) => {
                let kind = |output: &Output| match *output {
                    Output::Fold(op, _) => Err(op),
                    _ => Ok(std::mem::discriminant(output)),
                };
                a.axes.len() == b.axes.len()
                    && a.outputs.iter().map(kind).eq(b.outputs.iter().map(kind))
            }
            (
                Op::Call {
                    function: a,
                    effect,
                    ..
                },
                Op::Call { function: b, .. },
            ) => a == b && *effect == Effect::None,
            (Op::If { .. }, Op::If { .. })
            | (Op::For { .. }, Op::For { .. })
            | (Op::While { .. }, Op::While { .. }) => true,
            _ => false,
        };
        let operands = |op: &Op| {
            let mut all = Vec::new();
            op.for_each_operand(|operand| all.push(operand));
            all
        };
        if !are_alike || !self.are_equal(&operands(first), &operands(later)) {
            return false;
        }
        let agree = first
            .regions()
            .zip(later.regions())
            .all(|(a, b)| self.regions_agree(a, b));
        // What holds within one comparison does not hold in the next.
        for value in later.regions().flat_map(Region::defined) {
            self.earlier.remove(&value);
        }
        agree
    }

    /// The builder orders the operands of a commutative operator by their age, which may differ between the two.
    fn expressions_agree(&self, first: &Expr, later: &Expr) -> bool {
        match (self.renamed(first), self.renamed(later)) {
            (Expr::Binary(op @ (BinaryOp::Add | BinaryOp::Mul), a, b), later) => {
                [Expr::Binary(op, a, b), Expr::Binary(op, b, a)].contains(&later)
            }
            (first, later) => first == later,
        }
    }

    fn regions_agree(&mut self, first: &Region, later: &Region) -> bool {
        if first.statements.len() != later.statements.len()
            || first.params.len() != later.params.len()
        {
            return false;
        }
        self.equate(&first.params, &later.params);
        first
            .statements
            .iter()
            .zip(&later.statements)
            .all(|(a, b)| self.pair(a, b))
            && self.are_equal(&first.results, &later.results)
    }
}
