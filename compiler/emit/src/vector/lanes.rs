//! How each value of a sweep's body varies across the lanes.

use rustc_hash::{FxHashMap, FxHashSet};
use saccade_ir::*;

/// With a shorter period, most vectors would hold its end.
const SHORTEST_PERIOD: i64 = 128;
/// With more, rows of bytes would often be shorter than a vector.
const MOST_LANES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    /// An `Index` that grows by this much from lane to lane, or with 0 any value that is the same in all.
    /// A scalar variable holds the first lane.
    Stride(i64),
    Varying,
}

pub const UNIFORM: Class = Class::Stride(0);

impl Class {
    fn join(self, other: Self) -> Self {
        if self == other { self } else { Self::Varying }
    }
}

fn choosing(body: &Region, values: &Values) -> FxHashSet<Value> {
    let (mut pending, mut branching) = (Vec::new(), Vec::new());
    body.walk(&mut |statement| match statement.op {
        Op::Pure(Expr::Select(condition, a, _)) if values.element(a) == Scalar::Index => {
            branching.push(condition)
        }
        Op::Pure(Expr::Select(condition, ..) | Expr::Convert(_, condition)) => {
            pending.push(condition)
        }
        Op::If { condition, .. } => branching.push(condition),
        _ => {}
    });
    let parts = |mut pending: Vec<Value>| {
        let mut found = FxHashSet::default();
        while let Some(condition) = pending.pop() {
            if values.element(condition) == Scalar::Bool && found.insert(condition) {
                values
                    .definition(condition)
                    .into_iter()
                    .for_each(|expr| expr.for_each_operand(|operand| pending.push(operand)));
            }
        }
        found
    };
    &parts(pending) - &parts(branching)
}

pub struct Lanes {
    classes: FxHashMap<Value, Class>,
    /// The conditions that choose between data. Each lane has its own, even where they test an index.
    choosing: FxHashSet<Value>,
    /// As many as the widest varying type has in a register.
    pub count: usize,
    /// The integer type whose vectors hold `bool`s, as all ones or zero.
    pub mask: Scalar,
    /// Only AVX-512 gathers faster than it loads lane by lane.
    has_gathers: bool,
}

impl Lanes {
    pub fn of(sweep: &Sweep, values: &Values, vector_bytes: usize) -> Self {
        let mut lanes = Self {
            classes: FxHashMap::default(),
            choosing: choosing(&sweep.fast, values),
            count: 0,
            mask: Scalar::I32,
            has_gathers: vector_bytes == 64,
        };
        lanes.classes.insert(sweep.fast.params[0], Class::Stride(1));
        lanes.region(&sweep.fast, values);
        let mut used = FxHashSet::default();
        sweep.fast.walk(&mut |statement| match &statement.op {
            // Of its position, only the first lane counts.
            Op::Memory(Memory::Append {
                element, condition, ..
            }) => used.extend([element, condition]),
            Op::Pure(Expr::Sel(_, index)) | Op::Memory(Memory::Store(_, index, _))
                if lanes.takes_ints(index, values) => {}
            op => {
                op.for_each_operand(|operand| _ = used.insert(operand));
                used.extend(op.regions().flat_map(|region| &region.results));
            }
        });
        let mut vectors: Vec<_> = used
            .into_iter()
            .filter(|&v| lanes.class(v) == Class::Varying)
            .collect();
        vectors.extend(&sweep.fast.results);
        sweep.fast.walk(&mut |statement| match &statement.op {
            Op::Memory(
                Memory::Store(_, _, stored)
                | Memory::Append {
                    element: stored, ..
                },
            ) => vectors.push(*stored),
            Op::Pure(Expr::Binary(_, a, _))
                if lanes.class(statement.results[0]) == Class::Varying =>
            {
                vectors.push(*a)
            }
            _ => {}
        });
        let widest = vectors
            .iter()
            .map(|&value| values.element(value).bytes())
            .max();
        lanes.mask = match widest {
            Some(8) => Scalar::I64,
            Some(1) if lanes.may_be_narrow(sweep, values) => Scalar::I8,
            Some(2) if lanes.may_be_narrow(sweep, values) => Scalar::I16,
            _ => Scalar::I32,
        };
        lanes.count = (vector_bytes / lanes.mask.bytes()).min(MOST_LANES);
        lanes
    }

    /// Many lanes pay only if the loop fills them, and no index is needed for each.
    fn may_be_narrow(&self, sweep: &Sweep, values: &Values) -> bool {
        let is_short = values
            .static_length(sweep.axis)
            .is_some_and(|length| length < MOST_LANES as i64);
        let goes_lane_by_lane = |statement: &Statement| match &statement.op {
            Op::Pure(Expr::Sel(array, index)) | Op::Memory(Memory::Load(array, index)) => {
                !matches!(
                    self.spacing(*array, index, values),
                    Some(-1..=LONGEST_SHUFFLED_STRIDE)
                )
            }
            Op::Memory(Memory::Store(array, index, _)) => {
                !matches!(self.spacing(*array, index, values), Some(-1..=1))
            }
            Op::Pure(
                Expr::Convert(_, a) | Expr::Unary(UnaryOp::NonNegative | UnaryOp::IsZero, a),
            ) if self.class(statement.results[0]) == Class::Varying => {
                !matches!(self.class(*a), UNIFORM | Class::Varying)
            }
            _ => false,
        };
        !sweep.pace.whole_steps && !is_short && !sweep.fast.any(&goes_lane_by_lane)
    }

    pub fn class(&self, value: Value) -> Class {
        self.classes.get(&value).copied().unwrap_or(UNIFORM)
    }

    /// The varying `int` of which the value is the `Index`. Only that `int` has a vector.
    pub fn widened(&self, value: Value, values: &Values) -> Option<Value> {
        match values.definition(value) {
            Some(&Expr::Convert(Scalar::Index, int))
                if values.element(int) == Scalar::I32 && self.class(value) == Class::Varying =>
            {
                Some(int)
            }
            _ => None,
        }
    }

    /// Whether only the last subscript differs between the lanes, and is an `int`.
    pub fn takes_ints(&self, index: &[Value], values: &Values) -> bool {
        index.split_last().is_some_and(|(&last, leading)| {
            self.widened(last, values).is_some()
                && leading.iter().all(|&at| self.class(at) == UNIFORM)
        })
    }

    /// The distance between neighbouring lanes' elements, if it is a constant.
    pub fn spacing(&self, array: Value, index: &[Value], values: &Values) -> Option<i64> {
        values.element_distance(array, index, |at| {
            if let Class::Stride(stride) = self.class(at) {
                Some(stride)
            } else {
                None
            }
        })
    }

    /// Whether one instruction gathers these elements, at offsets that only a vector holds.
    pub fn gathers(&self, array: Value, index: &[Value], values: &Values) -> bool {
        self.has_gathers
            && values.element(array).bytes() >= 4
            && index.iter().any(|&at| self.class(at) == Class::Varying)
    }

    pub fn has_scattered_load(&self, body: &Region) -> bool {
        body.any(&|statement| matches!(&statement.op, Op::Pure(Expr::Sel(_, index)) if index.iter().any(|&at| self.class(at) == Class::Varying)))
    }

    /// Whether all vectors are loaded and stored in order or gathered, with elements of four or eight bytes.
    pub fn moves_only_words(&self, body: &Region, values: &Values) -> bool {
        !body.any(&|statement| match &statement.op {
            Op::Pure(Expr::Sel(array, index)) | Op::Memory(Memory::Load(array, index))
                if self.class(statement.results[0]) == UNIFORM
                    || self.gathers(*array, index, values) =>
            {
                false
            }
            Op::Pure(Expr::Sel(array, index))
            | Op::Memory(Memory::Load(array, index) | Memory::Store(array, index, _)) => {
                self.spacing(*array, index, values) != Some(1) || values.element(*array).bytes() < 4
            }
            _ => false,
        })
    }

    fn region(&mut self, region: &Region, values: &Values) {
        for statement in &region.statements {
            let results = &statement.results;
            match &statement.op {
                Op::Pure(Expr::Unary(UnaryOp::NonNegative | UnaryOp::IsZero, a))
                    if self.choosing.contains(&results[0]) && self.class(*a) != UNIFORM =>
                {
                    self.set(results[0], Class::Varying);
                }
                Op::Pure(expr) => self.set(results[0], self.expr(expr, values)),
                Op::Memory(Memory::Load(_, index)) => {
                    self.set(results[0], self.uniform_if_all_are(index))
                }
                Op::If {
                    condition,
                    then,
                    otherwise,
                } => {
                    self.region(then, values);
                    self.region(otherwise, values);
                    for (at, &result) in results.iter().enumerate() {
                        self.set(
                            result,
                            self.chosen(*condition, then.results[at], otherwise.results[at]),
                        );
                    }
                }
                Op::For { inits, body, .. } => {
                    self.carried(inits, &body.params[1..], body, results, values, false)
                }
                Op::While { inits, body } => {
                    self.carried(inits, &body.params, body, results, values, true)
                }
                Op::Memory(Memory::Running(..)) => self.set(results[0], Class::Varying),
                Op::Check(_) | Op::Memory(Memory::Store(..) | Memory::Append { .. }) => {}
                op => unreachable!("a sweep cannot hold {op:?}"),
            }
        }
    }

    fn set(&mut self, value: Value, class: Class) {
        self.classes.insert(value, class);
    }

    fn uniform_if_all_are(&self, operands: &[Value]) -> Class {
        operands
            .iter()
            .fold(UNIFORM, |class, &operand| class.join(self.class(operand)))
    }

    fn chosen(&self, condition: Value, a: Value, b: Value) -> Class {
        if self.class(condition) == UNIFORM {
            self.class(a).join(self.class(b))
        } else {
            Class::Varying
        }
    }

    fn carried(
        &mut self,
        inits: &[Value],
        params: &[Value],
        body: &Region,
        results: &[Value],
        values: &Values,
        tests: bool,
    ) {
        for (&param, &init) in params.iter().zip(inits) {
            // What an earlier visit found is kept, so that nested loops are not visited exponentially often.
            let earlier = self.classes.get(&param).copied();
            self.set(
                param,
                earlier.map_or(self.class(init), |class| class.join(self.class(init))),
            );
        }
        loop {
            self.region(body, values);
            let before: Vec<_> = params.iter().map(|&param| self.class(param)).collect();
            let after: Vec<_> = before
                .iter()
                .zip(&body.results)
                .map(|(class, &next)| class.join(self.class(next)))
                .collect();
            // Lanes that are still running keep in step, but they finish at different times.
            let parts = tests && after[0] == Class::Varying;
            for ((&param, &result), &class) in params.iter().zip(results).zip(&after) {
                self.set(param, class);
                self.set(result, if parts { Class::Varying } else { class });
            }
            if before == after {
                return;
            }
        }
    }

    fn expr(&self, expr: &Expr, values: &Values) -> Class {
        let strides =
            |value: Value| matches!(self.class(value), Class::Stride(stride) if stride != 0);
        let has_long_period = |a: Value, b: Value| {
            matches!(self.class(a), Class::Stride(1 | -1))
                && self.class(b) == UNIFORM
                && values
                    .as_integer(b)
                    .is_none_or(|period| period >= SHORTEST_PERIOD)
        };
        match *expr {
            Expr::Affine(ref form) => {
                form.terms.iter().fold(UNIFORM, |sum, &(atom, factor)| {
                    match (sum, self.class(atom)) {
                        (Class::Stride(sum), Class::Stride(stride)) => {
                            Class::Stride(sum.wrapping_add(stride.wrapping_mul(factor)))
                        }
                        _ => Class::Varying,
                    }
                })
            }
            Expr::Unary(UnaryOp::Wrap, a) if matches!(self.class(a), Class::Stride(-64..=64)) => {
                self.class(a)
            }
            Expr::Unary(UnaryOp::NonNegative | UnaryOp::IsZero, a) if strides(a) => UNIFORM,
            Expr::Binary(BinaryOp::Mod, a, b) if has_long_period(a, b) => self.class(a),
            Expr::Binary(BinaryOp::Div, a, b) if has_long_period(a, b) => UNIFORM,
            Expr::Select(condition, a, b) => self.chosen(condition, a, b),
            _ => {
                let mut operands = Vec::new();
                expr.for_each_operand(|operand| operands.push(operand));
                self.uniform_if_all_are(&operands)
            }
        }
    }
}
