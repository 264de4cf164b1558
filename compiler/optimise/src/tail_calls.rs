//! Turns a function that ends by calling itself into a loop.
//!
//!     f(i, s) { return i < n ? f(i + 1, s + x[i]) : s; }   ==>   f(i, s) { while (i < n) { s += x[i]; i++; } return s; }
//!
//! Legal when what decides whether it calls itself has no effects, for that is computed twice. Pays as the loop needs no
//! stack, may be counted, and lets the function be inlined.

use itertools::Itertools;
use saccade_ir::*;

use crate::pass::are_cheap;

pub fn into_loops(program: &mut Program, remarks: &mut Remarks) {
    for (number, function) in program.functions.iter_mut().enumerate() {
        let ending = Ending::of(&function.body, FunctionId(number as u32));
        let Some(looped) = ending.as_loop(function) else {
            continue;
        };
        remarks.add(function.site, "its last call of itself became a loop");
        *function = looped;
        remove_dead_code(function);
    }
}

/// How a region gives the function's results.
enum Ending<'a> {
    Returns(&'a Region),
    /// After these statements, with these arguments.
    Recurs(&'a [Statement], &'a [Value]),
    /// After these statements, by a condition. At least one arm may recur.
    Branches(&'a [Statement], Value, Box<[Ending<'a>; 2]>),
}

impl<'a> Ending<'a> {
    fn of(region: &'a Region, own: FunctionId) -> Self {
        let Some((last, before)) = region.statements.split_last() else {
            return Self::Returns(region);
        };
        match &last.op {
            _ if last.results != region.results => Self::Returns(region),
            Op::Call {
                function,
                arguments,
                ..
            } if *function == own => Self::Recurs(before, arguments),
            Op::If {
                condition,
                then,
                otherwise,
            } => {
                let arms = [then, otherwise].map(|arm| Self::of(arm, own));
                if arms.iter().any(|arm| arm.may(true)) {
                    Self::Branches(before, *condition, Box::new(arms))
                } else {
                    Self::Returns(region)
                }
            }
            _ => Self::Returns(region),
        }
    }

    /// Whether some path recurs, or with `false` returns.
    fn may(&self, recur: bool) -> bool {
        match self {
            Self::Returns(_) => !recur,
            Self::Recurs(..) => recur,
            Self::Branches(_, _, arms) => arms.iter().any(|arm| arm.may(recur)),
        }
    }

    fn is_undecided(&self) -> bool {
        self.may(true) && self.may(false)
    }

    fn decides_cheaply(&self, values: &Values) -> bool {
        match self {
            Self::Branches(before, _, arms) if self.is_undecided() => {
                are_cheap(*before, values) && arms.iter().all(|arm| arm.decides_cheaply(values))
            }
            _ => true,
        }
    }

    fn passes_on(&self, position: usize, param: Value) -> bool {
        match self {
            Self::Returns(_) => true,
            Self::Recurs(_, arguments) => arguments[position] == param,
            Self::Branches(_, _, arms) => arms.iter().all(|arm| arm.passes_on(position, param)),
        }
    }

    fn as_loop(&self, function: &'a Function) -> Option<Function> {
        let (params, values) = (&function.body.params, &function.values);
        if !self.is_undecided() || !self.decides_cheaply(values) {
            return None;
        }
        let changing = (0..params.len())
            .filter(|&at| !self.passes_on(at, params[at]))
            .collect_vec();
        let carried = changing.iter().map(|&at| params[at]).collect_vec();
        let is_fixed = |extent: &Value| {
            values.as_integer(*extent).is_some()
                || params.contains(extent) && !carried.contains(extent)
        };
        let has_fixed_shape = |&value: &Value| values.extents(value).iter().all(is_fixed);
        if !params
            .iter()
            .chain(&function.body.results)
            .all(has_fixed_shape)
        {
            return None;
        }
        let mut looper = Looper {
            copier: Copier::new(function),
            ending: self,
            changing,
            carried,
        };
        Some(looper.rewrite())
    }
}

struct Looper<'e, 'a> {
    copier: Copier<'a>,
    ending: &'e Ending<'a>,
    /// The positions of the parameters that some call changes, and those parameters.
    changing: Vec<usize>,
    carried: Vec<Value>,
}

impl<'a> Rewriter<'a> for Looper<'_, 'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    fn contents(&mut self, region: &'a Region) -> Vec<Value> {
        if std::ptr::eq(region, &self.copier.source.body) {
            return self.whole();
        }
        self.each(&region.statements);
        self.copier.values(&region.results)
    }
}

impl<'a> Looper<'_, 'a> {
    fn whole(&mut self) -> Vec<Value> {
        let (ending, carried) = (self.ending, self.carried.clone());
        let mut inits = vec![self.recurs(ending)];
        inits.extend(self.copier.values(&carried));
        self.builder().open_while();
        self.builder().param(Type::BOOL);
        self.copier.params(&carried);
        let mut next = self.follow(ending, true);
        self.copier.bind_all(&carried, &next);
        next.insert(0, self.recurs(ending));
        let body = self.builder().close(next);
        let last = self.builder().push_loop(Op::While { inits, body });
        self.copier.bind_all(&carried, &last[1..]);
        self.follow(ending, false)
    }

    fn each(&mut self, statements: &'a [Statement]) {
        let site = self.builder().site;
        for statement in statements {
            self.builder().site = statement.site;
            self.statement(statement);
        }
        self.builder().site = site;
    }

    /// Whether the function would call itself.
    fn recurs(&mut self, ending: &Ending<'a>) -> Value {
        match ending {
            Ending::Branches(before, condition, arms) if ending.is_undecided() => {
                self.each(before);
                if !arms.iter().any(Ending::is_undecided)
                    && let Some(test) = self.comparison(*condition, arms[0].may(true))
                {
                    return test;
                }
                let condition = self.copier.value(*condition);
                self.choose(condition, |this, truth| {
                    vec![this.recurs(&arms[usize::from(!truth)])]
                })[0]
            }
            _ => self.builder().bool(ending.may(true)),
        }
    }

    /// That a condition has this value, as the comparison of `int`s that a counted loop has.
    fn comparison(&mut self, condition: Value, truth: bool) -> Option<Value> {
        let values = &self.copier.source.values;
        let (op, a, b) = match *values.definition(condition)? {
            Expr::Unary(UnaryOp::Not, inner) => return self.comparison(inner, !truth),
            Expr::Binary(op, a, b) if values.element(a) == Scalar::I32 => {
                (op, self.copier.value(a), self.copier.value(b))
            }
            Expr::Unary(op @ (UnaryOp::NonNegative | UnaryOp::IsZero), form) => {
                let form = values.affine(form);
                let (atom, counter) =
                    form.atoms()
                        .find_map(|atom| match values.definition(atom) {
                            Some(&Expr::Convert(_, int)) if self.carried.contains(&int) => {
                                Some((atom, int))
                            }
                            _ => None,
                        })?;
                let sign = form.coefficient(atom);
                let bound = self.copier.form(&(form.without(atom) * -sign));
                let (counter, builder) = (self.copier.value(counter), self.builder());
                if sign.abs() != 1
                    || builder.element(counter) != Scalar::I32
                    || !builder.fits_int(&builder.affine(bound))
                {
                    return None;
                }
                let bound = builder.convert(bound, Scalar::I32);
                match op {
                    UnaryOp::IsZero => (BinaryOp::Eq, counter, bound),
                    _ if sign > 0 => (BinaryOp::Le, bound, counter),
                    _ => (BinaryOp::Le, counter, bound),
                }
            }
            _ => return None,
        };
        let (op, a, b) = match (op, truth) {
            (BinaryOp::Lt, false) => (BinaryOp::Le, b, a),
            (BinaryOp::Le, false) => (BinaryOp::Lt, b, a),
            (BinaryOp::Eq, false) => (BinaryOp::Ne, a, b),
            (BinaryOp::Ne, false) => (BinaryOp::Eq, a, b),
            _ => (op, a, b),
        };
        Some(self.builder().binary(op, a, b))
    }

    /// The next arguments if the function is known to recur, and else its results.
    fn follow(&mut self, ending: &Ending<'a>, recurs: bool) -> Vec<Value> {
        match ending {
            Ending::Returns(region) => self.contents(region),
            Ending::Recurs(before, arguments) => {
                self.each(before);
                let changed = self.changing.iter().map(|&at| arguments[at]).collect_vec();
                self.copier.values(&changed)
            }
            Ending::Branches(before, condition, arms) => {
                self.each(before);
                let condition = self.copier.value(*condition);
                let arm = |truth: bool| &arms[usize::from(!truth)];
                let possible = [true, false]
                    .into_iter()
                    .filter(|&truth| arm(truth).may(recurs));
                match possible.exactly_one() {
                    Ok(truth) => {
                        self.builder().assume(condition, truth);
                        self.follow(arm(truth), recurs)
                    }
                    Err(_) => self.choose(condition, |this, truth| this.follow(arm(truth), recurs)),
                }
            }
        }
    }
}
