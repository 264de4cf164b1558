//! Follows the arrays that a loop carries through its body, and lists their reads and writes.
//!
//! A *thread* is the chain of versions of one carried array. It is *regular* if nothing uses any version but the
//! latest, and the latest is what the next turn gets.

use itertools::{Itertools, izip};
use rustc_hash::FxHashMap;
use saccade_ir::*;

use crate::Loop;
use crate::polyhedra::is_zero;

#[derive(Clone)]
pub struct Touch {
    /// The array's position among the carried values.
    pub thread: usize,
    pub writes: bool,
    /// Those that are missing take all their values.
    pub subscripts: Vec<Affine>,
    /// What is known of the indices whenever it happens.
    pub domain: Vec<Affine>,
    pub site: Site,
    /// Which statement of the loop's body holds it.
    pub position: usize,
    /// It is one half of `a[i] = a[i] op x`.
    pub reduction: Option<BinaryOp>,
}

pub struct Accesses<'a> {
    values: &'a Values,
    pub touches: Vec<Touch>,
    /// The thread of each version.
    pub threads: FxHashMap<Value, usize>,
    /// For each carried value that is no regular thread, where that shows.
    pub irregular: Vec<Option<Site>>,
    latest: Vec<Value>,
    domain: Vec<Affine>,
    position: usize,
    uses: FxHashMap<Value, usize>,
    /// The number of the touch that each selection made.
    reads: FxHashMap<Value, usize>,
}

impl<'a> Accesses<'a> {
    pub fn of(root: Loop<'a>, values: &'a Values) -> Self {
        let (latest, site) = (root.carried().to_vec(), root.statement.site);
        let is_array = |param: Value| !values.extents(param).is_empty();
        let threads = latest.iter().copied().zip(0..).filter(|pair| is_array(pair.0)).collect();
        let irregular = latest.iter().map(|&param| (!is_array(param)).then_some(site)).collect();
        let (touches, domain, uses, reads) = Default::default();
        let mut accesses = Self { values, touches, threads, irregular, latest, domain, position: 0, uses, reads };
        accesses.count_uses(root.statement);
        accesses.enter(&[root.index()], &[root.axis]);
        for (position, statement) in root.body.statements.iter().enumerate() {
            accesses.position = position;
            accesses.statement(statement);
        }
        let own = root.carried().iter().map(|param| accesses.threads.get(param).copied()).collect_vec();
        accesses.leave(&own, root.body, root.statement);
        accesses.domain.clear();
        accesses
    }

    /// Goes on to a statement after the loop, whose touches get a position past all others.
    pub fn continue_in(&mut self, later: &Statement) {
        self.position = usize::MAX;
        self.count_uses(later);
        self.statement(later);
    }

    fn count_uses(&mut self, statement: &Statement) {
        statement.for_each_use(&mut |value| *self.uses.entry(value).or_default() += 1);
    }

    fn spoil(&mut self, thread: usize, site: Site) {
        self.irregular[thread].get_or_insert(site);
    }

    fn thread(&mut self, array: Value, site: Site) -> Option<usize> {
        let thread = *self.threads.get(&array)?;
        if self.latest[thread] != array {
            self.spoil(thread, site);
        }
        Some(thread)
    }

    fn advance(&mut self, thread: usize, version: Value) {
        self.threads.insert(version, thread);
        self.latest[thread] = version;
    }

    fn touch(&mut self, array: Value, subscripts: &[Value], writes: bool, site: Site) -> Option<usize> {
        let thread = self.thread(array, site)?;
        let subscripts = subscripts.iter().map(|&subscript| self.values.affine(subscript)).collect();
        let (domain, position) = (self.domain.clone(), self.position);
        self.touches.push(Touch { thread, writes, subscripts, domain, site, position, reduction: None });
        Some(thread)
    }

    fn read_whole(&mut self, arrays: &[Value], site: Site) {
        arrays.iter().for_each(|&array| _ = self.touch(array, &[], false, site));
    }

    fn enter(&mut self, indices: &[Value], axes: &[Axis]) {
        for (&index, axis) in indices.iter().zip(axes) {
            self.domain.push(Affine::atom(index) - self.values.affine(axis.lower));
            self.domain.push(self.values.affine(axis.upper) - Affine::atom(index) - 1);
        }
    }

    fn assume(&mut self, condition: Value, truth: bool, depth: usize) {
        match self.values.definition(condition).filter(|_| depth > 0) {
            Some(&Expr::Unary(UnaryOp::Not, a)) => self.assume(a, !truth, depth - 1),
            Some(&Expr::Unary(UnaryOp::NonNegative, a)) => {
                self.domain.push(if truth { self.values.affine(a) } else { -self.values.affine(a) - 1 })
            }
            Some(&Expr::Unary(UnaryOp::IsZero, a)) if truth => self.domain.extend(is_zero(self.values.affine(a))),
            Some(&Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b)) if truth == (op == BinaryOp::And) => {
                [a, b].into_iter().for_each(|part| self.assume(part, truth, depth - 1))
            }
            _ => {}
        }
    }

    fn statements(&mut self, region: &Region) {
        region.statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Statement) {
        let (site, known) = (statement.site, self.domain.len());
        match &statement.op {
            Op::Pure(Expr::Sel(array, subscripts) | Expr::Slice(array, subscripts)) => {
                if self.touch(*array, subscripts, false, site).is_some() {
                    self.reads.insert(statement.results[0], self.touches.len() - 1);
                }
            }
            Op::Pure(Expr::Update(array, subscripts, new)) => {
                self.read_whole(&[*new], site);
                if let Some(thread) = self.touch(*array, subscripts, true, site) {
                    self.mark_reduction(*array, subscripts, *new);
                    self.advance(thread, statement.results[0]);
                }
            }
            Op::For { axis, inits, body } => {
                self.enter(&body.params[..1], &[*axis]);
                self.inner_loop(statement, inits, &body.params[1..], body);
            }
            Op::While { inits, body } => self.inner_loop(statement, inits, &body.params, body),
            Op::If { condition, then, otherwise } => self.branch(statement, *condition, [then, otherwise]),
            Op::With(with) => self.with_loop(statement, with),
            op => op.for_each_operand(|operand| self.read_whole(&[operand], site)),
        }
        self.domain.truncate(known);
    }

    fn mark_reduction(&mut self, array: Value, subscripts: &[Value], new: Value) {
        let own = Expr::Sel(array, subscripts.to_vec());
        let op = match self.values.definition(new) {
            Some(Expr::Binary(BinaryOp::Sub, ..) | Expr::MulAdd(..)) => BinaryOp::Add,
            Some(&Expr::Binary(op, ..)) if op.is_reducer() => op,
            _ => return,
        };
        let mut pending = vec![new];
        while let Some(value) = pending.pop() {
            match self.values.definition(value).filter(|_| self.uses.get(&value) == Some(&1)) {
                Some(&(Expr::Binary(BinaryOp::Sub, a, _) | Expr::MulAdd(_, _, a))) if op == BinaryOp::Add => {
                    pending.push(a)
                }
                Some(&Expr::Binary(inner, a, b)) if inner == op => pending.extend([a, b]),
                Some(read) if *read == own => {
                    let halves = [self.reads[&value], self.touches.len() - 1];
                    return halves.into_iter().for_each(|half| self.touches[half].reduction = Some(op));
                }
                _ => {}
            }
        }
    }

    fn inner_loop(&mut self, statement: &Statement, inits: &[Value], params: &[Value], body: &Region) {
        let mut carried = Vec::new();
        for (&init, &param) in inits.iter().zip(params) {
            let thread = self.thread(init, statement.site);
            thread.into_iter().for_each(|thread| self.advance(thread, param));
            carried.push(thread);
        }
        let before = self.latest.clone();
        self.statements(body);
        self.expect_unchanged(&before, &carried, statement.site);
        self.leave(&carried, body, statement);
    }

    /// An update that is not carried out of its region made a copy.
    fn expect_unchanged(&mut self, before: &[Value], except: &[Option<usize>], site: Site) {
        for (thread, &version) in before.iter().enumerate() {
            if self.latest[thread] != version && !except.contains(&Some(thread)) {
                self.spoil(thread, site);
            }
        }
    }

    fn leave(&mut self, carried: &[Option<usize>], body: &Region, statement: &Statement) {
        for (&thread, &given) in carried.iter().zip(&body.results) {
            if thread.is_none_or(|thread| self.latest[thread] != given) {
                self.read_whole(&[given], statement.site);
                let maker = body.statements.iter().find(|maker| maker.results.contains(&given));
                thread.into_iter().for_each(|thread| self.spoil(thread, maker.unwrap_or(statement).site));
            }
        }
        for (thread, &result) in carried.iter().zip(&statement.results) {
            thread.iter().for_each(|&thread| self.advance(thread, result));
        }
    }

    fn branch(&mut self, statement: &Statement, condition: Value, arms: [&Region; 2]) {
        let (before, known) = (self.latest.clone(), self.domain.len());
        let ends = [true, false].map(|truth| {
            self.assume(condition, truth, 4);
            self.statements(arms[usize::from(!truth)]);
            self.domain.truncate(known);
            std::mem::replace(&mut self.latest, before.clone())
        });
        let mut joined = Vec::new();
        for (position, &result) in statement.results.iter().enumerate() {
            let given = arms.map(|arm| arm.results[position]);
            let thread = self.threads.get(&given[0]).copied();
            match thread.filter(|&thread| given == [ends[0][thread], ends[1][thread]]) {
                Some(thread) if !joined.contains(&Some(thread)) => {
                    self.advance(thread, result);
                    joined.push(Some(thread));
                }
                _ => {
                    let escaping = given.iter().filter_map(|version| self.threads.get(version)).copied().collect_vec();
                    escaping.into_iter().for_each(|thread| self.spoil(thread, statement.site));
                }
            }
        }
        for thread in (0..before.len()).filter(|&thread| !joined.contains(&Some(thread))) {
            if ends.iter().any(|end| end[thread] != before[thread]) {
                self.spoil(thread, statement.site);
            }
        }
    }

    fn with_loop(&mut self, statement: &Statement, with: &With) {
        let before = self.latest.clone();
        if let Some(combine) = &with.combine {
            self.statements(combine);
        }
        self.enter(&with.body.params, &with.axes);
        self.statements(&with.body);
        self.read_whole(&with.body.results, statement.site);
        self.expect_unchanged(&before, &[], statement.site);
        for (output, &result, element) in izip!(&with.outputs, &statement.results, &with.body.results) {
            // A with-loop that was a `for` has that loop's site, which names no array.
            let maker = with.body.statements.iter().find(|maker| maker.results.contains(element));
            if let Output::Into(base) = *output
                && let Some(thread) = self.touch(base, &with.body.params, true, maker.unwrap_or(statement).site)
            {
                self.advance(thread, result);
            }
        }
    }
}
