//! Builds a function, simplifying as it goes.
//!
//! Code goes into the innermost open region. An expression that was built before in a region still open is shared,
//! and one that does not depend on a loop is placed before it. So a call may add statements to outer regions, and
//! may return an old value, or one whose type has other but equal extents.

mod arrays;
mod control;
mod indices;
mod prover;
mod ranges;
mod scalars;

use std::ops::Deref;

use rustc_hash::FxHashMap;

use crate::program::Role;
use crate::*;

pub struct Builder {
    values: Values,
    literals: FxHashMap<Literal, Value>,
    scopes: Vec<OpenRegion>,
    /// Given to each new statement.
    pub site: Site,
}

/// A region under construction, with what is known inside it.
#[derive(Default)]
pub struct OpenRegion {
    kind: Kind,
    params: Vec<Value>,
    statements: Vec<Statement>,
    shared: FxHashMap<(Expr, Type), Value>,
    notes: FxHashMap<(usize, Vec<Value>), Vec<Value>>,
    facts: prover::Facts,
    /// A check or an effect stands here, so what can fault must stay behind it.
    guarded: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    #[default]
    Branch,
    Loop,
    /// A loop that is known to run at least once.
    EnteredLoop,
}

/// How far out of its region an expression may be placed.
#[derive(Clone, Copy, PartialEq)]
enum Mobility {
    Fixed,
    /// It can fault, so it leaves only loops that are sure to reach it.
    OutOfEnteredLoops,
    OutOfLoops,
    /// It is too dear to compute in vain, but leaves a branch if it thereby leaves a loop.
    ToSaveRepeats,
    /// Index arithmetic is free, and extents must be visible as widely as possible.
    Anywhere,
}

/// Gives the queries on types and definitions.
impl Deref for Builder {
    type Target = Values;
    fn deref(&self) -> &Values {
        &self.values
    }
}

impl Builder {
    /// Opens the body of a function.
    pub fn new(site: Site) -> Self {
        Self {
            values: Values::default(),
            literals: FxHashMap::default(),
            scopes: vec![OpenRegion::default()],
            site,
        }
    }

    pub fn finish(
        mut self,
        name: String,
        site: Site,
        library: bool,
        results: Vec<Value>,
    ) -> Function {
        assert_eq!(self.scopes.len(), 1, "a region of {name} is still open");
        let body = self.close(results);
        Function {
            name,
            site,
            library,
            noinline: false,
            cold: false,
            only_directs: false,
            values: self.values,
            body,
            borrowed: Vec::new(),
        }
    }

    /// Adds a parameter to the innermost region.
    pub fn param(&mut self, ty: Type) -> Value {
        let value = self.fresh(ty);
        if self.scope().kind != Kind::Branch {
            self.values.0[value.index()].role = Role::Carried;
        }
        self.scope().params.push(value);
        value
    }

    /// Those of the innermost region.
    pub(crate) fn own_params(&self) -> &[Value] {
        &self.scopes[self.depth()].params
    }

    /// Those of the function.
    pub fn params(&self) -> &[Value] {
        &self.scopes[0].params
    }

    /// A value for the statement that is about to be given to [`Self::push`].
    pub fn fresh(&mut self, ty: Type) -> Value {
        self.new_value(ValueData::new(ty, self.depth()))
    }

    /// A value keeps the first name that it is given.
    pub fn name(&mut self, value: Value, name: impl FnOnce() -> std::sync::Arc<str>) {
        self.values.0[value.index()].name.get_or_insert_with(name);
    }

    /// Adds a statement as it is. Expressions, checks, branches and with-loops have methods of their own.
    pub fn push(&mut self, op: Op, results: Vec<Value>) {
        let statement = Statement {
            results,
            op,
            site: self.site,
        };
        let guards = match &statement.op {
            Op::Memory(_) => false,
            _ => {
                !self.scope().guarded
                    && (statement.may_fail() || statement.effect() != Effect::None)
            }
        };
        self.scope().guarded |= guards;
        self.scope().statements.push(statement);
    }

    /// Adds a statement with one result.
    pub fn push_one(&mut self, op: Op, ty: Type) -> Value {
        let result = self.fresh(ty);
        self.push(op, vec![result]);
        result
    }

    /// How many regions are open within the function's body.
    pub fn depth(&self) -> usize {
        self.scopes.len() - 1
    }

    /// The [`Self::depth`] of the region that defines `value`. A value that was built in a region just closed
    /// can be used outside it if this is at most the present depth.
    pub fn depth_of(&self, value: Value) -> usize {
        self.values[value].depth
    }

    /// Opens a region that runs at most once, or one that combines a fold's values.
    pub fn open(&mut self) {
        self.scopes.push(OpenRegion::default());
    }

    /// Closes the innermost region. Dropping the result undoes all that was built in it.
    pub fn close(&mut self, results: Vec<Value>) -> Region {
        let scope = self.scopes.pop().expect("a region is open");
        Region {
            params: scope.params,
            statements: scope.statements,
            results,
        }
    }

    /// Whether a statement of the innermost region has an effect.
    pub fn has_effects(&self) -> bool {
        self.scopes[self.depth()]
            .statements
            .iter()
            .any(|statement| statement.effect() != Effect::None)
    }

    /// Whether the innermost region holds a loop.
    pub fn has_loops(&self) -> bool {
        let statements = &self.scopes[self.depth()].statements;
        statements.iter().any(|own| own.has_loop())
    }

    /// Sets the innermost region aside, to go on with it later at the same depth.
    pub fn suspend(&mut self) -> OpenRegion {
        self.scopes.pop().expect("a region is open")
    }

    pub fn resume(&mut self, region: OpenRegion) {
        self.scopes.push(region);
    }

    /// Lets a pass share larger work than an expression: the note lasts while the innermost region is open.
    pub fn note(&mut self, key: (usize, Vec<Value>), values: Vec<Value>) {
        self.scope().notes.insert(key, values);
    }

    pub fn noted(&self, key: &(usize, Vec<Value>)) -> Option<Vec<Value>> {
        self.scopes
            .iter()
            .rev()
            .find_map(|scope| scope.notes.get(key))
            .cloned()
    }

    /// Keeps whatever can fault from being placed outside the innermost region.
    pub fn guard(&mut self) {
        self.scope().guarded = true;
    }

    pub fn literal(&mut self, literal: Literal) -> Value {
        if let Some(&value) = self.literals.get(&literal) {
            return value;
        }
        let expr = Expr::Literal(literal);
        let (ty, interval) = (
            Type::Scalar(literal.scalar),
            self.interval_of_expr(&expr, literal.scalar),
        );
        let value = self.new_value(ValueData {
            definition: Some(expr),
            interval,
            ..ValueData::new(ty, 0)
        });
        self.literals.insert(literal, value);
        value
    }

    /// What a fold by a reducer starts from.
    pub fn identity(&mut self, op: BinaryOp, scalar: Scalar) -> Value {
        self.literal(Literal::identity(op, scalar).expect("a reducer has an identity"))
    }

    /// An `Index` literal.
    pub fn index(&mut self, value: i64) -> Value {
        self.literal(Literal::integer(Scalar::Index, value.into()))
    }

    /// An `I32` literal.
    pub fn int(&mut self, value: i32) -> Value {
        self.literal(Literal::integer(Scalar::I32, value.into()))
    }

    pub fn bool(&mut self, value: bool) -> Value {
        self.literal(Literal::bool(value))
    }

    pub fn text(&mut self, bytes: &[u8]) -> Value {
        self.share(Expr::Text(bytes.into()), Type::Handle, Mobility::Fixed)
    }

    /// A value of this type for a path on which nothing reads it.
    pub fn undefined(&mut self, ty: Type) -> Value {
        match ty.element() {
            Some(scalar) if !ty.is_counted() => self.literal(Literal::zero(scalar)),
            _ => self.share(Expr::Undefined, ty, Mobility::Fixed),
        }
    }

    /// Builds any expression whose operands belong to this function.
    pub fn expr(&mut self, expr: Expr, ty: Type) -> Value {
        match expr {
            Expr::Literal(literal) => self.literal(literal),
            Expr::Affine(affine) => self.from_affine(affine),
            Expr::Unary(op, a) => self.unary(op, a),
            Expr::Binary(op, a, b) => self.binary(op, a, b),
            Expr::Math(function, operands) => self.math(function, operands),
            Expr::MulAdd(a, b, c) => self.mul_add(a, b, c),
            Expr::Unset | Expr::Resize(..) => self.define(expr, ty, self.depth()),
            Expr::Convert(to, a) => self.convert(a, to),
            Expr::Select(condition, a, b) => self.select(condition, a, b),
            Expr::Text(_) | Expr::Constant(_) | Expr::Undefined => {
                self.share(expr, ty, Mobility::Fixed)
            }
            Expr::Pack(elements) => self.pack_as(ty, elements),
            Expr::Sel(array, index) | Expr::Slice(array, index) => self.sel(array, &index),
            Expr::Reshape(array) => self.reshape(array, ty.extents()),
            Expr::Update(array, index, new) => self.update(array, &index, new),
        }
    }

    fn scope(&mut self) -> &mut OpenRegion {
        self.scopes.last_mut().expect("a region is open")
    }

    fn new_value(&mut self, data: ValueData) -> Value {
        self.values.0.push(data);
        Value(self.values.0.len() as u32 - 1)
    }

    /// The outermost depth at which an operation may stand whose operands are all visible at depth `floor`.
    fn placement(&self, floor: usize, mobility: Mobility) -> usize {
        let mut depth = self.depth();
        while depth > floor {
            let scope = &self.scopes[depth];
            let leaves = match mobility {
                Mobility::Fixed => false,
                Mobility::OutOfEnteredLoops => scope.kind == Kind::EnteredLoop && !scope.guarded,
                Mobility::OutOfLoops => scope.kind != Kind::Branch,
                Mobility::ToSaveRepeats => self.scopes[floor + 1..=depth]
                    .iter()
                    .any(|outer| outer.kind != Kind::Branch),
                Mobility::Anywhere => true,
            };
            if !leaves {
                break;
            }
            depth -= 1;
        }
        depth
    }

    fn share(&mut self, expr: Expr, ty: Type, mobility: Mobility) -> Value {
        let mut floor = 0;
        expr.for_each_operand(|operand| floor = floor.max(self.depth_of(operand)));
        // A view's extents are no operands, but must be there before it too.
        for &extent in ty.extents() {
            floor = floor.max(self.depth_of(extent));
        }
        let key = (expr, ty);
        if let Some(&value) = self
            .scopes
            .iter()
            .skip(floor)
            .rev()
            .find_map(|scope| scope.shared.get(&key))
        {
            return value;
        }
        let depth = self.placement(floor, mobility);
        let value = self.define(key.0.clone(), key.1.clone(), depth);
        self.scopes[depth].shared.insert(key, value);
        value
    }

    /// Adds the expression as it is, to the region at this depth.
    pub(crate) fn define(&mut self, expr: Expr, ty: Type, depth: usize) -> Value {
        let interval = ty
            .element()
            .map_or(Interval::ANY, |scalar| self.interval_of_expr(&expr, scalar));
        let value = self.new_value(ValueData {
            definition: Some(expr.clone()),
            interval,
            ..ValueData::new(ty, depth)
        });
        self.scopes[depth].statements.push(Statement {
            results: vec![value],
            op: Op::Pure(expr),
            site: self.site,
        });
        value
    }
}
