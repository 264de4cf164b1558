//! The statements of a sweep's body, for some vectors at once.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use saccade_ir::*;

use super::library::vector_type;

use crate::function::{Emitter, put};
use crate::text::literal;

pub struct Body<'b, 'a> {
    pub emitter: &'b mut Emitter<'a>,
    pub values: &'a Values,
    pub lanes: &'b Lanes,
    pub sweep: &'b Sweep,
    pub id: usize,
    totals: &'b [Value],
    /// How many vectors each varying value has; `v7_0` is the first of `v7`.
    pub copies: usize,
    /// The variables that say which lanes are active, unless all are.
    pub mask: Option<String>,
    /// Only the first `left` lanes lie within the loop.
    pub is_partial: bool,
    /// For each buffer that may be written past the caches, the variable that says whether it is.
    pub bypass_flags: FxHashMap<Value, String>,
    /// The variables that say how far the first such row lies past the start of a vector, and whether it bypasses.
    pub skew: Option<(String, String)>,
    /// Some statement jumps to the scalar copy.
    pub can_leave: bool,
    pub uses: FxHashMap<Value, usize>,
}

impl<'b, 'a> Body<'b, 'a> {
    pub fn new(
        emitter: &'b mut Emitter<'a>,
        lanes: &'b Lanes,
        sweep: &'b Sweep,
        id: usize,
        totals: &'b [Value],
    ) -> Self {
        let mut uses = FxHashMap::default();
        sweep
            .fast
            .for_each_use(&mut |value| *uses.entry(value).or_default() += 1);
        let values = emitter.values;
        let (mask, is_partial, bypass_flags, skew, can_leave) = Default::default();
        Self {
            emitter,
            values,
            lanes,
            sweep,
            id,
            totals,
            copies: 1,
            mask,
            is_partial,
            bypass_flags,
            skew,
            can_leave,
            uses,
        }
    }

    pub fn folds(&self) -> Vec<(Value, BinaryOp, Scalar)> {
        self.totals
            .iter()
            .zip(&self.sweep.folds)
            .map(|(&total, fold)| (total, fold.0, self.values.element(total)))
            .collect()
    }

    pub fn start_folds(&mut self) {
        for (total, op, scalar) in self.folds() {
            if self.counted_condition(total).is_some() {
                continue;
            }
            if self.is_scan(total) {
                put!(
                    self.emitter,
                    "{} {total}_0 = {};",
                    self.vector_type(scalar),
                    self.splat(scalar, &total.to_string())
                );
                continue;
            }
            let identity =
                literal(Literal::identity(op, scalar).expect("a fold's operator has an identity"));
            for copy in 0..self.sweep.stepping.unroll {
                put!(
                    self.emitter,
                    "{} {total}_{copy} = {};",
                    self.vector_type(scalar),
                    self.splat(scalar, &identity)
                );
            }
        }
    }

    pub fn finish_folds(&mut self) {
        for (total, op, scalar) in self.folds() {
            if self.counted_condition(total).is_some() {
                continue;
            }
            if self.is_scan(total) {
                put!(self.emitter, "{total} = {total}_0[0];");
                continue;
            }
            for copy in 1..self.sweep.stepping.unroll {
                let sum = self.operate(
                    op,
                    scalar,
                    &format!("{total}_0"),
                    &format!("{total}_{copy}"),
                );
                put!(self.emitter, "{total}_0 = {sum};");
            }
            let (count, lanes) = (self.lanes.count, format!("{total}_0"));
            for distance in (0..count.ilog2()).rev().map(|level| 1 << level) {
                let partners = (0..count).map(|lane| lane ^ distance).join(", ");
                let sum = self.operate(
                    op,
                    scalar,
                    &lanes,
                    &format!("SAC_SHUFFLE({lanes}, {lanes}, {partners})"),
                );
                put!(self.emitter, "{lanes} = {sum};");
            }
            self.emitter.accumulate(
                op,
                total,
                &format!(
                    "{}{lanes}[0]",
                    if scalar == Scalar::Bool { "(bool)" } else { "" }
                ),
            );
        }
    }

    /// One iteration of the loop.
    pub fn step(&mut self, copies: usize) {
        self.step_at(&format!("at{}", self.id), copies, self.is_partial);
    }

    /// If `is_masked`, the folds take in only the lanes that lie `within`.
    pub fn step_at(&mut self, first: &str, copies: usize, is_masked: bool) {
        self.copies = copies;
        let fast = &self.sweep.fast;
        self.emitter.define(fast.params[0], first);
        self.statements(self.sweep.split_invariants().1);
        for ((total, op, scalar), &element) in self.folds().into_iter().zip(&fast.results) {
            if let Some(condition) = self.counted_condition(total) {
                let count = self.count_chosen(condition, copies);
                put!(self.emitter, "{total} += {count};");
                continue;
            }
            if self.is_scan(total) {
                put!(self.emitter, "{total}_0 = {total}_after;");
                continue;
            }
            for copy in 0..copies {
                let old = format!("{total}_{copy}");
                let mut sum = match self.emitter.fused_factors(self.lanes, op, element, fast) {
                    Some([a, b]) => self.mul_add(
                        scalar,
                        [self.vector(a, copy), self.vector(b, copy), old.clone()],
                    ),
                    // A minimum tests its first operand for NaN, which then need not wait for the total.
                    None => self.operate(op, scalar, &self.vector(element, copy), &old),
                };
                if is_masked {
                    sum = self.blend(
                        scalar,
                        &format!("within{}_0", self.id),
                        &format!("({sum})"),
                        &old,
                    );
                }
                put!(self.emitter, "{old} = {sum};");
            }
        }
    }

    pub fn leave_if(&mut self, condition: &str) {
        self.can_leave = true;
        put!(
            self.emitter,
            "if (SAC_UNLIKELY({condition})) goto scalar{};",
            self.id
        );
    }

    pub fn statements(&mut self, statements: &[Statement]) {
        let owners = self.branch_owners(statements);
        let owner = |statement: &Statement| owners.get(statement.results.first()?).copied();
        let unowned: Vec<_> = statements
            .iter()
            .filter(|own| owner(own).is_none())
            .collect();
        let neighbours = self.neighbours(&unowned);
        for statement in unowned {
            let first = statement.results.first();
            if let Some(&neighbour) = first.and_then(|first| neighbours.get(first)) {
                self.gather_pair(statement, neighbour);
                continue;
            }
            if neighbours.values().any(|own| Some(&own.result) == first) {
                continue;
            }
            let owned = statements
                .iter()
                .filter(|own| owner(own) == Some(statement.results[0]));
            self.statement(statement, owned);
        }
    }

    fn statement<'s>(&mut self, statement: &Statement, owned: impl Iterator<Item = &'s Statement>) {
        let results = &statement.results[..];
        match &statement.op {
            Op::Pure(Expr::Sel(array, index)) | Op::Memory(Memory::Load(array, index))
                if self.lanes.class(results[0]) == Class::Varying =>
            {
                self.load(*array, index, results[0]);
            }
            Op::Pure(_) if self.lanes.widened(results[0], self.values).is_some() => {}
            // With one branch for all the vectors, the C compiler computes only the operands that are chosen.
            &Op::Pure(Expr::Select(condition, a, b)) if self.chosen_by_all(statement).is_some() => {
                self.bind(results, &[b]);
                put!(self.emitter, "if ({}) {{", self.emitter.value(condition));
                for own in owned {
                    self.statement(own, std::iter::empty());
                }
                self.assign(results, &[a]);
                self.emitter.line("}");
            }
            Op::Pure(expr) if self.lanes.class(results[0]) == Class::Varying => {
                self.varying(expr, results[0])
            }
            Op::Pure(expr) => {
                self.emitter.statement(statement);
                self.confirm(expr, results[0]);
            }
            Op::Memory(Memory::Store(buffer, index, value)) => self.store(*buffer, index, *value),
            &Op::Memory(Memory::Running(fold, element)) => self.scan(fold, element, results[0]),
            Op::Memory(Memory::Append(append)) => self.append(append),
            Op::Check(check) => self.check(check.condition),
            Op::If {
                condition,
                then,
                otherwise,
            } if self.lanes.class(*condition) == UNIFORM => {
                results.iter().for_each(|&result| self.declare(result));
                put!(self.emitter, "if ({}) {{", self.emitter.value(*condition));
                self.yield_to(then, results);
                self.emitter.line("} else {");
                self.yield_to(otherwise, results);
                self.emitter.line("}");
            }
            Op::If {
                condition,
                then,
                otherwise,
            } => self.masked_branch(*condition, [then, otherwise], results),
            Op::While { inits, body } if self.lanes.class(results[0]) != UNIFORM => {
                self.masked_loop(inits, body, results)
            }
            Op::While { inits, body } => self.repeat(None, inits, body, results),
            // Lanes run a counted loop in step, or not at all.
            Op::For { axis, .. }
                if [axis.lower, axis.upper]
                    .iter()
                    .any(|&end| self.lanes.class(end) != UNIFORM) =>
            {
                self.leave_if("true");
                results.iter().for_each(|&result| self.declare(result));
            }
            Op::For { axis, inits, body } => self.repeat(Some(*axis), inits, body, results),
            _ => self.emitter.statement(statement),
        }
    }

    fn declare(&mut self, value: Value) {
        if self.lanes.class(value) != Class::Varying {
            return self.emitter.declare(&[value]);
        }
        let names = (0..self.copies)
            .map(|copy| format!("{value}_{copy} = {{0}}"))
            .join(", ");
        put!(
            self.emitter,
            "{} {names};",
            self.vector_type(self.values.element(value))
        );
    }

    fn assign(&mut self, to: &[Value], from: &[Value]) {
        for (&to, &from) in to.iter().zip(from) {
            if self.lanes.class(to) == Class::Varying {
                (0..self.copies).for_each(|copy| {
                    put!(self.emitter, "{to}_{copy} = {};", self.vector(from, copy))
                });
            } else {
                put!(self.emitter, "{to} = {};", self.emitter.value(from));
            }
        }
    }

    fn bind(&mut self, to: &[Value], from: &[Value]) {
        to.iter().for_each(|&value| self.declare(value));
        self.assign(to, from);
    }

    fn yield_to(&mut self, region: &Region, results: &[Value]) {
        self.statements(&region.statements);
        self.assign(results, &region.results);
    }

    fn repeat(&mut self, axis: Option<Axis>, inits: &[Value], body: &Region, results: &[Value]) {
        self.bind(results, inits);
        let carried = self.emitter.loop_head(axis, body, results);
        self.bind(carried, results);
        self.yield_to(body, results);
        self.emitter.line("}");
    }

    /// The active lanes in which `condition` has this value.
    pub fn active_where(&self, condition: Value, truth: bool, copy: usize) -> String {
        let outer = self
            .mask
            .as_ref()
            .map_or(String::new(), |mask| format!("{mask}_{copy} & "));
        format!(
            "({outer}{}{})",
            if truth { "" } else { "~" },
            self.vector(condition, copy)
        )
    }

    fn any(&mut self, masks: impl Fn(&Self, usize) -> String) -> String {
        let (mask, count) = (self.lanes.mask, self.lanes.count);
        let all = (0..self.copies).map(|copy| masks(self, copy)).join(" | ");
        let library = &mut self.emitter.out.needs.vectors;
        if mask.bytes() >= 4 {
            return format!("{}({all})", library.helper("any", mask, count));
        }
        let words = count * mask.bytes() / 4;
        library.use_lanes(words);
        format!(
            "{}(({})({all}) != 0)",
            library.helper("any", Scalar::I32, words),
            vector_type(Scalar::I32, words)
        )
    }

    /// Leaves if one copy's mask is set in an active lane.
    pub fn leave_if_any(&mut self, lanes: &str, copy: usize) {
        let active = self
            .mask
            .as_ref()
            .map_or(String::new(), |mask| format!("{mask}_{copy} & "));
        let copies = std::mem::replace(&mut self.copies, 1);
        let any = self.any(|_, _| format!("({active}{lanes})"));
        self.copies = copies;
        self.leave_if(&any);
    }

    /// Adds the pairs of `int`s that a condition says are in order, and gives whether it says no more.
    fn as_bounds(&self, condition: Value, bounds: &mut Vec<[Value; 2]>) -> bool {
        match self.values.definition(condition) {
            _ if self.lanes.class(condition) != Class::Varying => false,
            Some(&Expr::Binary(BinaryOp::And, a, b)) => {
                self.as_bounds(a, bounds) && self.as_bounds(b, bounds)
            }
            Some(&Expr::Binary(BinaryOp::Le, low, high)) => {
                bounds.push([low, high]);
                self.values.element(low) == Scalar::I32
            }
            _ => false,
        }
    }

    fn check(&mut self, condition: Value) {
        let mut bounds = Vec::new();
        // The bounds of a subscript from data need no wide masks.
        if self.mask.is_none()
            && self.lanes.count >= 4
            && self.lanes.mask.bytes() >= 4
            && self.as_bounds(condition, &mut bounds)
        {
            let exceeded = (0..self.copies)
                .cartesian_product(bounds)
                .map(|(copy, [low, high])| {
                    format!("({} > {})", self.vector(low, copy), self.vector(high, copy))
                })
                .join(" | ");
            let library = &mut self.emitter.out.needs.vectors;
            let any = library.helper("any", Scalar::I32, self.lanes.count);
            return self.leave_if(&format!("{any}({exceeded})"));
        }
        let fails = match self.lanes.class(condition) {
            Class::Varying => self.any(|this, copy| this.active_where(condition, false, copy)),
            Class::Stride(_) => format!("!{}", self.emitter.value(condition)),
        };
        self.leave_if(&fails);
    }

    fn new_mask(&mut self, condition: Value, truth: bool) -> String {
        let mask = format!("mask{}", self.emitter.label());
        for copy in 0..self.copies {
            let lanes = self.active_where(condition, truth, copy);
            put!(
                self.emitter,
                "{} {mask}_{copy} = {lanes};",
                self.vector_type(Scalar::Bool)
            );
        }
        mask
    }

    fn under_mask(&mut self, mask: &str, region: &Region) {
        let outer = self.mask.replace(mask.to_owned());
        self.statements(&region.statements);
        self.mask = outer;
    }

    /// Whether a branch or a loop has switched off lanes that lie within the sweep.
    pub fn is_in_branch(&self) -> bool {
        self.mask
            .as_ref()
            .is_some_and(|mask| *mask != format!("within{}", self.id))
    }

    /// Changes `to` in the lanes of `mask`.
    fn merge(&mut self, mask: &str, to: Value, from: Value) {
        for copy in 0..self.copies {
            let (lanes, old) = (format!("{mask}_{copy}"), format!("{to}_{copy}"));
            put!(
                self.emitter,
                "{old} = {};",
                self.blend(
                    self.values.element(to),
                    &lanes,
                    &self.vector(from, copy),
                    &old
                )
            );
        }
    }

    /// A branch is skipped when no lane takes it: what is the same in all lanes is safe only if one does.
    fn masked_branch(&mut self, condition: Value, branches: [&Region; 2], results: &[Value]) {
        results.iter().for_each(|&result| self.declare(result));
        for (region, truth) in branches.into_iter().zip([true, false]) {
            let mask = self.new_mask(condition, truth);
            let test = if region.statements.is_empty() {
                "1".to_owned()
            } else {
                self.any(|_, copy| format!("{mask}_{copy}"))
            };
            put!(self.emitter, "if ({test}) {{");
            self.under_mask(&mask, region);
            results
                .iter()
                .zip(&region.results)
                .for_each(|(&result, &value)| self.merge(&mask, result, value));
            self.emitter.line("}");
        }
    }

    /// Runs until no lane goes on. A lane's results are kept as it finishes; it then runs on idly, as every check,
    /// load and division heeds the mask.
    fn masked_loop(&mut self, inits: &[Value], body: &Region, results: &[Value]) {
        self.bind(results, inits);
        self.bind(&body.params, inits);
        let mask = self.new_mask(results[0], true);
        let runs = self.any(|_, copy| format!("{mask}_{copy}"));
        put!(self.emitter, "if ({runs}) for (;;) {{");
        self.under_mask(&mask, body);
        let goes_on = body.results[0];
        let finishes =
            self.any(|this, copy| format!("({mask}_{copy} & ~{})", this.vector(goes_on, copy)));
        put!(self.emitter, "if (SAC_UNLIKELY({finishes})) {{");
        for (&result, &next) in results.iter().zip(&body.results) {
            if self.uses.contains_key(&result) {
                self.merge(&mask, result, next);
            }
        }
        (0..self.copies).for_each(|copy| {
            put!(
                self.emitter,
                "{mask}_{copy} &= {};",
                self.vector(goes_on, copy)
            )
        });
        put!(self.emitter, "if (!{runs}) break;");
        self.emitter.line("}");
        // All the new values are read before any is assigned, for one may be another's old value.
        let mut moves = Vec::new();
        for (&param, &next) in body.params.iter().zip(&body.results) {
            if self.lanes.class(param) == Class::Varying {
                moves.extend(
                    (0..self.copies)
                        .map(|copy| (format!("{param}_{copy}"), self.vector(next, copy))),
                );
            } else {
                moves.push((param.to_string(), self.emitter.value(next)));
            }
        }
        moves.iter().for_each(|(name, code)| {
            put!(
                self.emitter,
                "const __typeof__({name}) {name}_next = {code};"
            )
        });
        moves
            .iter()
            .for_each(|(name, _)| put!(self.emitter, "{name} = {name}_next;"));
        self.emitter.line("}");
    }
}
