//! Programs, functions and their tables.

use cranelift_entity::{EntityRef, entity_impl};
use std::collections::BTreeSet;
use std::ops::Index;
use std::path::PathBuf;
use std::sync::Arc;

use crate::{
    Affine, Derivative, DerivativeRule, Export, Expr, Interval, Literal, Region, Scalar, Type,
    UnaryOp,
};

/// A value of one function. What defines it, and its bounds, have lower numbers.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub u32);
entity_impl!(Value, "v");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FunctionId(pub u32);
entity_impl!(FunctionId, "f");

/// A variable that holds one value of a global object. The program releases them all as it ends.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GlobalId(pub u32);
entity_impl!(GlobalId, "g");

/// A place in the user's source.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site(pub u32);
entity_impl!(Site, "s");

impl Site {
    /// In a library function that is not expanded in place: the user's call, which is known at run time.
    pub const CALLER: Self = Self(u32::MAX);
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place {
    pub file: Arc<str>,
    pub line: u32,
    pub column: u32,
    /// In bytes.
    pub length: u32,
    /// The function, or global object, in whose text it lies.
    pub function: Arc<str>,
    /// The library function called here, for the code that it expanded to.
    pub callee: Option<Arc<str>>,
    /// The user's call that was expanded in place to put this code here.
    pub caller: Option<Site>,
    /// Present only when the program is compiled under a schedule.
    pub label: Option<Arc<Label>>,
}

/// What a schedule calls a place. It comes from the names in the source, so it outlasts edits elsewhere.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Label {
    /// As `function/counter` or `function/variable`.
    pub name: String,
    /// The variable that the statement assigns.
    pub variable: String,
    /// It is a `for`, `while` or `do`.
    pub is_loop: bool,
    /// The names of a with-loop's indices.
    pub axes: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub functions: Vec<Function>,
    /// Takes nothing and gives an `I32`. It creates the global objects first.
    pub entry: Option<FunctionId>,
    /// What a library has instead of an entry. Instances of one name are in the order of dispatch.
    pub exports: Vec<Export>,
    /// Indexed by [`Site`].
    pub sites: Vec<Place>,
    /// The types that the user's array expressions were found to have, as SaC spells them.
    pub array_types: BTreeSet<(Site, Arc<str>)>,
    pub linkage: Linkage,
    /// Both are empty once the program has been differentiated.
    pub derivatives: Vec<Derivative>,
    pub derivative_rules: Vec<DerivativeRule>,
}

impl Program {
    /// The functions that are called from outside. Their signatures must stay as they are.
    pub fn roots_mut(&mut self) -> impl Iterator<Item = &mut FunctionId> {
        self.entry
            .iter_mut()
            .chain(self.exports.iter_mut().map(|export| &mut export.function))
    }

    /// `None` for [`Site::CALLER`].
    pub fn site(&self, site: Site) -> Option<&Place> {
        self.sites.get(site.index())
    }
}

/// What the user's external functions need from the C compiler.
#[derive(Clone, Debug, Default)]
pub struct Linkage {
    pub objects: Vec<PathBuf>,
    pub libraries: Vec<String>,
    pub header_folders: Vec<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub site: Site,
    /// It comes from the library, so its callers tell it their site.
    pub library: bool,
    /// The user has asked that it stay a function of its own.
    pub noinline: bool,
    /// It runs only on the way to an error, or for inputs that nobody expects, so it is not optimised.
    pub cold: bool,
    /// Its time goes to parallel loops and calls, so its own C is optimised lightly. Lowering fills this in.
    pub only_directs: bool,
    pub values: Values,
    pub body: Region,
    /// For each parameter, whether the caller keeps its reference. Lowering fills this in.
    pub borrowed: Vec<bool>,
}

#[derive(Clone, Debug)]
pub struct ValueData {
    pub ty: Type,
    /// The expression that defines it, unless it is a parameter or another operation's result.
    pub definition: Option<Expr>,
    /// Meaningful for integers.
    pub interval: Interval,
    /// A variable of the user's that holds it. Only the generated C shows this.
    pub name: Option<Arc<str>>,
    /// How many regions lie around its definition, the function's body not counted.
    pub(crate) depth: usize,
    pub(crate) role: Role,
    /// It is the index of a `For` whose iterations access different elements, and so may run in any order.
    pub is_unordered: bool,
}

impl ValueData {
    pub(crate) fn new(ty: Type, depth: usize) -> Self {
        Self {
            interval: ty.interval(),
            ty,
            definition: None,
            name: None,
            depth,
            role: Role::Plain,
            is_unordered: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Plain,
    LoopIndex,
    Carried,
}

#[derive(Clone, Debug, Default)]
pub struct Values(pub(crate) Vec<ValueData>);

impl Index<Value> for Values {
    type Output = ValueData;
    fn index(&self, value: Value) -> &ValueData {
        &self.0[value.index()]
    }
}

impl Values {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// A value for a statement that a pass adds to the loop IR in place.
    pub fn add(&mut self, ty: Type) -> Value {
        self.0.push(ValueData::new(ty, 0));
        Value::new(self.0.len() - 1)
    }

    /// The same for a literal.
    pub fn add_literal(&mut self, literal: Literal) -> Value {
        let value = self.add(Type::Scalar(literal.scalar));
        self.0[value.index()].definition = Some(Expr::Literal(literal));
        value
    }

    /// For a value whose expression such a pass has replaced by another operation.
    pub fn forget_definition(&mut self, value: Value) {
        self.0[value.index()].definition = None;
    }

    pub fn ty(&self, value: Value) -> &Type {
        &self[value].ty
    }

    /// The type of a scalar, or of an array's elements.
    pub fn element(&self, value: Value) -> Scalar {
        self.ty(value)
            .element()
            .expect("a handle has no element type")
    }

    pub fn extents(&self, value: Value) -> &[Value] {
        self.ty(value).extents()
    }

    pub fn definition(&self, value: Value) -> Option<&Expr> {
        self[value].definition.as_ref()
    }

    pub fn as_literal(&self, value: Value) -> Option<Literal> {
        match self.definition(value) {
            Some(Expr::Literal(literal)) => Some(*literal),
            _ => None,
        }
    }

    /// The value of an integer literal.
    pub fn as_integer(&self, value: Value) -> Option<i64> {
        self.as_literal(value)
            .filter(|literal| !literal.scalar.is_real())
            .map(|literal| literal.as_integer() as i64)
    }

    pub fn as_bool(&self, value: Value) -> Option<bool> {
        self.as_literal(value).map(Literal::is_true)
    }

    /// The factors of a product of reals.
    pub fn factors(&self, value: Value) -> Option<[Value; 2]> {
        match self.definition(value) {
            Some(&Expr::Binary(crate::BinaryOp::Mul, a, b)) if self.element(a).is_real() => {
                Some([a, b])
            }
            _ => None,
        }
    }

    /// The extents, if all are literals.
    pub fn static_shape(&self, value: Value) -> Option<Vec<i64>> {
        self.extents(value)
            .iter()
            .map(|&extent| self.as_integer(extent))
            .collect()
    }

    /// An `Index` value as an affine form.
    pub fn affine(&self, value: Value) -> Affine {
        match self.definition(value) {
            Some(Expr::Literal(literal)) => Affine::constant(literal.as_integer() as i64),
            Some(Expr::Affine(affine)) => affine.clone(),
            _ => Affine::atom(value),
        }
    }

    /// What an index is the wrapped value of, or else the index itself.
    pub fn unwrapped(&self, index: Value) -> Value {
        match self.definition(index) {
            Some(&Expr::Unary(UnaryOp::Wrap, inner)) => inner,
            _ => index,
        }
    }

    /// The form of an index if none of its `int`s wraps.
    pub fn affine_unwrapped(&self, value: Value) -> Affine {
        let form = self.affine(value);
        form.atoms().fold(form.clone(), |form, atom| {
            form.substitute(atom, &self.affine(self.unwrapped(atom)))
        })
    }

    pub fn interval_of(&self, affine: &Affine) -> Interval {
        let (mut min, mut max) = (i128::from(affine.constant), i128::from(affine.constant));
        for &(atom, coefficient) in &affine.terms {
            let interval = self[atom].interval;
            let [a, b] =
                [interval.min, interval.max].map(|end| i128::from(end) * i128::from(coefficient));
            min = min.saturating_add(a.min(b));
            max = max.saturating_add(a.max(b));
        }
        Interval::clamped(min, max)
    }
}
