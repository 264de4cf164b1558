//! The syntax tree: owned, close to the source, with a span on every node.
//!
//! No tree is deeper than [`crate::MAX_DEPTH`] nodes, so it may be walked recursively on a large stack.

use std::fmt;

use crate::{Diagnostic, Interface, Span};

/// An identifier or an operator's symbol.
#[derive(Clone, Debug)]
pub struct Ident {
    pub text: String,
    pub span: Span,
}

/// `name` or `Module::name`.
#[derive(Clone, Debug)]
pub struct Name {
    pub module: Option<Ident>,
    pub ident: Ident,
}

impl Name {
    pub fn span(&self) -> Span {
        self.module
            .as_ref()
            .map_or(self.ident.span, |module| module.span.to(self.ident.span))
    }
}

impl From<Ident> for Name {
    fn from(ident: Ident) -> Self {
        Name {
            module: None,
            ident,
        }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.module {
            Some(module) => write!(f, "{}::{}", module.text, self.ident.text),
            None => f.write_str(&self.ident.text),
        }
    }
}

#[derive(Clone, Debug)]
pub struct File {
    /// `None` for a program.
    pub header: Option<Header>,
    pub items: Vec<Item>,
    /// What this file, as a module, adds to the syntax of the files that use it.
    pub interface: Interface,
    pub warnings: Vec<Diagnostic>,
    /// Empty, at the start of the file.
    pub span: Span,
}

/// `module M;` or `class C; classtype T;`.
#[derive(Clone, Debug)]
pub struct Header {
    pub name: Ident,
    pub deprecated: Option<Vec<u8>>,
    /// For a class, its unique type, which has the class's name.
    pub class: Option<Typedef>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Item {
    Use(Import),
    Import(Import),
    Export(Symbols),
    Provide(Symbols),
    Typedef(Typedef),
    Struct(Struct),
    Object(Object),
    Constant(Constant),
    Function(Function),
}

#[derive(Clone, Debug)]
pub struct Import {
    pub module: Ident,
    pub symbols: Symbols,
    pub span: Span,
}

/// `{a, b}`, `all`, or `all except {a, b}`.
#[derive(Clone, Debug)]
pub struct Symbols {
    /// If set, `names` are the exceptions.
    pub all: bool,
    pub names: Vec<Ident>,
    pub span: Span,
}

impl Symbols {
    pub fn includes(&self, name: &str) -> bool {
        self.all != self.names.iter().any(|listed| listed.text == name)
    }
}

#[derive(Clone, Debug)]
pub struct Typedef {
    pub name: Ident,
    /// `None` for an external type.
    pub definition: Option<Type>,
    pub pragmas: Vec<Pragma>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Struct {
    pub name: Ident,
    pub fields: Vec<Declaration>,
    pub span: Span,
}

/// One field or local variable: `int a, b;` gives two.
#[derive(Clone, Debug)]
pub struct Declaration {
    pub ty: Type,
    pub name: Ident,
}

/// `objdef T Name = make();`.
#[derive(Clone, Debug)]
pub struct Object {
    pub ty: Type,
    pub name: Ident,
    /// `None` for an external object.
    pub initialiser: Option<Expr>,
    pub pragmas: Vec<Pragma>,
    pub span: Span,
}

/// `const double G = 9.81;`.
#[derive(Clone, Debug)]
pub struct Constant {
    pub ty: Type,
    pub name: Ident,
    pub value: Expr,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub signature: Signature,
    pub kind: FunctionKind,
    pub pragmas: Vec<Pragma>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum FunctionKind {
    Defined {
        inlining: Inlining,
        body: Body,
    },
    External,
    Specialize,
    /// A signature and `;`, which means nothing.
    Prototype,
    /// The declaration of a parameter that is a function.
    Parameter,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inlining {
    Unmarked,
    Inline,
    NoInline,
}

#[derive(Clone, Debug)]
pub struct Signature {
    pub type_parameters: Vec<TypeParameter>,
    /// Empty for `void`.
    pub results: Vec<Type>,
    /// The `...` that ends the results; only externals have one.
    pub result_dots: Option<Span>,
    pub name: Ident,
    /// The parameters that are values.
    pub parameters: Vec<Parameter>,
    pub function_parameters: Vec<FunctionParameter>,
    /// The `...` that ends the parameters; only externals have one.
    pub parameter_dots: Option<Span>,
    pub constraints: Vec<Expr>,
    pub span: Span,
}

/// `T` or `T: number`, between the angle brackets.
#[derive(Clone, Debug)]
pub struct TypeParameter {
    pub name: Ident,
    pub bound: Option<TypeBound>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeBound {
    Integer,
    Real,
    Number,
    Signed,
    Base,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub ty: Type,
    /// Written with `&`.
    pub reference: bool,
    pub name: Ident,
}

/// `double f(double)`. Those of its own parameters that have no name are called `_`.
#[derive(Clone, Debug)]
pub struct FunctionParameter {
    /// Among all the parameters, values and functions.
    pub position: usize,
    pub declaration: Function,
}

#[derive(Clone, Debug)]
pub struct Type {
    pub element: ElementType,
    /// Empty for a scalar: `int` and `int[]`.
    pub features: Vec<Feature>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ElementType {
    Base(BaseType),
    /// A typedef, a class or a type parameter.
    Named(Name),
    Struct(Name),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BaseType {
    Bool,
    Char,
    Byte,
    Short,
    Int,
    Long,
    LongLong,
    UByte,
    UShort,
    UInt,
    ULong,
    ULongLong,
    Float,
    Double,
}

impl BaseType {
    pub const ALL: [BaseType; 14] = {
        use BaseType::*;
        [
            Double, Int, Float, Long, Bool, Char, Byte, Short, LongLong, UByte, UShort, UInt,
            ULong, ULongLong,
        ]
    };

    /// The number of bits of an integer type, and whether it is signed.
    pub fn integer_format(self) -> Option<(u32, bool)> {
        match self {
            BaseType::Byte => Some((8, true)),
            BaseType::Short => Some((16, true)),
            BaseType::Int => Some((32, true)),
            BaseType::Long | BaseType::LongLong => Some((64, true)),
            BaseType::UByte => Some((8, false)),
            BaseType::UShort => Some((16, false)),
            BaseType::UInt => Some((32, false)),
            BaseType::ULong | BaseType::ULongLong => Some((64, false)),
            BaseType::Bool | BaseType::Char | BaseType::Float | BaseType::Double => None,
        }
    }

    pub fn keyword(self) -> &'static str {
        match self {
            BaseType::Bool => "bool",
            BaseType::Char => "char",
            BaseType::Byte => "byte",
            BaseType::Short => "short",
            BaseType::Int => "int",
            BaseType::Long => "long",
            BaseType::LongLong => "longlong",
            BaseType::UByte => "ubyte",
            BaseType::UShort => "ushort",
            BaseType::UInt => "uint",
            BaseType::ULong => "ulong",
            BaseType::ULongLong => "ulonglong",
            BaseType::Float => "float",
            BaseType::Double => "double",
        }
    }
}

/// One entry between the brackets of a type. The name `_` is kept as written.
#[derive(Clone, Debug)]
pub struct Feature {
    pub kind: FeatureKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum FeatureKind {
    /// `.`
    Dot,
    /// `*`
    Star,
    /// `+`
    Plus,
    /// `3`; never negative.
    Extent(i32),
    /// `n`
    Named(Ident),
    /// `M::N`, which can only be a constant.
    Qualified(Box<Name>),
    /// `2:shp`; never negative.
    FixedRank { rank: i32, shape: Ident },
    /// `d:shp`, or `d>0:shp` if `positive`.
    NamedRank {
        rank: Ident,
        positive: bool,
        shape: Ident,
    },
}

/// Any `#pragma name ...` after an item, known or not.
#[derive(Clone, Debug)]
pub struct Pragma {
    pub name: Ident,
    pub argument: PragmaArgument,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum PragmaArgument {
    None,
    String(Vec<u8>),
    Numbers(Vec<usize>),
    Names(Vec<Name>),
}

#[derive(Clone, Debug)]
pub struct Body {
    pub declarations: Vec<Declaration>,
    /// The final `return` is among them.
    pub statements: Vec<Stmt>,
    /// The closing brace.
    pub end: Span,
}

#[derive(Clone, Debug)]
pub struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

/// `return`, `break` and `continue` are parsed anywhere; whether they may stand there is not checked.
#[derive(Clone, Debug)]
pub enum StmtKind {
    /// `a[i] = e`, `a, b = e` or `a[i], b = (x, y)`.
    Assign {
        targets: Vec<Place>,
        value: Expr,
    },
    /// `p += e`; the operator is `+`.
    CompoundAssign {
        target: Place,
        operator: Ident,
        value: Expr,
    },
    /// `p++`, `++p`, `p--` or `--p`; the operator is `++` or `--`.
    Step {
        target: Place,
        operator: Ident,
    },
    /// A call, with-loop or comprehension that is run for its effects.
    Expr(Expr),
    If {
        condition: Expr,
        then: Vec<Stmt>,
        otherwise: Vec<Stmt>,
    },
    While {
        condition: Expr,
        body: Vec<Stmt>,
    },
    DoWhile {
        body: Vec<Stmt>,
        condition: Expr,
    },
    For {
        start: Vec<Stmt>,
        condition: Expr,
        step: Vec<Stmt>,
        body: Vec<Stmt>,
    },
    Return(Vec<Expr>),
    Break,
    Continue,
}

/// What is assigned to: `a[i].f` is the variable `a` and two accesses.
#[derive(Clone, Debug)]
pub struct Place {
    pub variable: Ident,
    pub accesses: Vec<Access>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Access {
    pub kind: AccessKind,
    /// From the variable to the end of this access.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum AccessKind {
    /// `[i, j]` is kept as `[[i, j]]`.
    Index(Expr),
    /// As in [`ExprKind::Section`].
    Section(Vec<Subscript>),
    Field(Ident),
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

/// Parentheses leave no node.
#[derive(Clone, Debug)]
pub enum ExprKind {
    Literal(Literal),
    /// A variable, a constant or a global object. As an argument, it may also name a function or an operator.
    Variable(Name),
    /// A call of a function, a primitive or an operator. `-1` is a call too.
    Call {
        function: Box<Name>,
        arguments: Vec<Expr>,
    },
    And(Box<Expr>, Box<Expr>),
    Or(Box<Expr>, Box<Expr>),
    Conditional {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
    Cast {
        ty: Box<Type>,
        value: Box<Expr>,
    },
    /// `a[e]`, which means `sel(e, a)`. `a[i, j]` is kept as `a[[i, j]]`.
    Select {
        array: Box<Expr>,
        index: Box<Expr>,
    },
    /// `a[i, ., 1:]` or `a[[i, ., 1:]]`: at least one dot or slice, and at most one `...`.
    Section {
        array: Box<Expr>,
        subscripts: Vec<Subscript>,
    },
    Field {
        value: Box<Expr>,
        field: Ident,
    },
    /// `[a, b]` or `[]`.
    Array(Vec<Expr>),
    /// `[:double]` or `[double]`.
    EmptyArray(Box<Type>),
    /// `S{a, b}` or `S{}`.
    Construct {
        name: Box<Name>,
        values: Vec<Expr>,
    },
    /// `S{.x = a}`.
    ConstructNamed {
        name: Box<Name>,
        fields: Vec<(Ident, Expr)>,
    },
    With(Box<WithLoop>),
    Comprehension(Vec<ComprehensionPart>),
    /// `(a, b)`, as the right side of an assignment or the body of an anonymous function.
    Tuple(Vec<Expr>),
    Lambda(Box<Lambda>),
}

/// An anonymous function: `x -> body` or `(x, y) -> body`.
#[derive(Clone, Debug)]
pub struct Lambda {
    pub parameters: Vec<Ident>,
    pub body: Expr,
}

/// An entry of a selection that has dots or slices.
#[derive(Clone, Debug)]
pub enum Subscript {
    Index(Expr),
    /// `.` or `:`
    Dot(Span),
    /// `...`
    Ellipsis(Span),
    Slice(Box<Slice>),
}

/// `start:stop:step`, with at least one of the three.
#[derive(Clone, Debug)]
pub struct Slice {
    pub start: Option<SliceBound>,
    pub stop: Option<SliceBound>,
    pub step: Option<Expr>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct SliceBound {
    pub value: Expr,
    /// Its first token is a minus.
    pub from_end: bool,
}

/// A number without a suffix. It is an `int` or a `double`, unless its place needs another type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// `fits_int` also holds where the sign bit is meant, as in `-2147483648` or `0xffffffff`.
    Integer { value: u128, fits_int: bool },
    /// Each is rounded once from the digits.
    Real { double: f64, float: f32 },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Bool(bool),
    Char(u8),
    Number(Number),
    /// Cast it to the type's width: it fits the type's bits but may set the sign bit, as in `-128b` or `0xffffs`.
    Integer(u64, BaseType),
    Float(f32),
    Double(f64),
    /// The bytes, with escapes replaced and without a final NUL.
    String(Vec<u8>),
}

/// An entry of a comprehension's index, or a bound, that may be a dot.
#[derive(Clone, Debug)]
pub enum Dotted<T> {
    Given(T),
    /// `.`
    Dot(Span),
    /// `...`
    Ellipsis(Span),
}

#[derive(Clone, Debug)]
pub struct WithLoop {
    pub partitions: Vec<Partition>,
    /// Empty for `void`.
    pub operations: Vec<Operation>,
}

#[derive(Clone, Debug)]
pub struct Partition {
    pub generator: Generator,
    pub statements: Vec<Stmt>,
    /// Empty for `void`, or if none is written.
    pub values: Vec<Expr>,
    pub span: Span,
}

/// `(lower <= iv < upper step s width w)`. At least one of `vector` and `scalars` is present.
#[derive(Clone, Debug)]
pub struct Generator {
    pub lower: Bound,
    pub vector: Option<Ident>,
    pub scalars: Option<Vec<Ident>>,
    pub upper: Bound,
    pub step: Option<Expr>,
    pub width: Option<Expr>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Bound {
    /// `None` for a dot.
    pub value: Option<Expr>,
    /// Written with `<=`.
    pub inclusive: bool,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Operation {
    pub kind: OperationKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum OperationKind {
    Genarray {
        shape: Expr,
        default: Option<Expr>,
    },
    Modarray(Expr),
    /// `fold(function(arguments), start)`, or `foldfix` if there is a `stop`.
    Fold {
        function: FoldFunction,
        arguments: Vec<Expr>,
        start: Expr,
        stop: Option<Expr>,
    },
    Propagate(Expr),
}

#[derive(Clone, Debug)]
pub enum FoldFunction {
    Named(Name),
    Anonymous(Box<Lambda>),
}

/// `index -> value | lower <= index < upper step s width w`. The range is known to name the index's variables.
#[derive(Clone, Debug)]
pub struct ComprehensionPart {
    pub index: ComprehensionIndex,
    pub value: Expr,
    pub lower: Option<Bound>,
    pub upper: Option<Bound>,
    pub step: Option<Expr>,
    pub width: Option<Expr>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ComprehensionIndex {
    Vector(Ident),
    /// At most one `...`.
    Scalars(Vec<Dotted<Ident>>),
}
