//! Reads the text that the printer writes, so that a pass can be tested on exactly the IR that it is meant for.
//!
//! Nothing is simplified. Any word may name a value, `//` starts a comment, and all statements get the first site.

mod expressions;
mod operations;
mod tokens;

use std::fmt;
use std::str::FromStr;

use rustc_hash::FxHashMap;

use self::tokens::{Kind, Token};
use crate::*;

#[derive(Debug)]
pub struct ParseError {
    pub line: usize,
    pub expected: String,
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: expected {}", self.line, self.expected)
    }
}

type Parsed<T> = Result<T, ParseError>;

/// The program is not verified.
pub fn parse(text: &str) -> Parsed<Program> {
    let mut parser = Parser {
        text,
        tokens: tokens::tokens(text),
        next: 0,
        builder: Builder::new(Site(0)),
        names: FxHashMap::default(),
        classes: FxHashMap::default(),
        borrowed: Vec::new(),
    };
    let mut program = Program::default();
    parser.skip_lines();
    while parser.next < parser.tokens.len() {
        let id = FunctionId::new(program.functions.len());
        parser.expect(&id.to_string())?;
        if parser.eat("entry") {
            program.entry = Some(id);
        }
        program.functions.push(parser.function()?);
        parser.skip_lines();
    }
    Ok(program)
}

struct Parser<'t> {
    text: &'t str,
    tokens: Vec<Token<'t>>,
    next: usize,
    builder: Builder,
    names: FxHashMap<&'t str, Value>,
    /// Those that no sweep has claimed yet.
    classes: FxHashMap<Value, Class>,
    borrowed: Vec<Value>,
}

/// What a region is opened as.
enum Opening<'o> {
    Once,
    While,
    /// Its first parameters are the indices of these axes.
    Over(&'o [Axis]),
}

impl<'t> Parser<'t> {
    fn peek(&self, ahead: usize) -> &'t str {
        self.tokens
            .get(self.next + ahead)
            .map_or("", |token| token.text)
    }

    fn expected(&self, what: &str) -> ParseError {
        let offset = self
            .tokens
            .get(self.next)
            .map_or(self.text.len(), |token| token.offset);
        ParseError {
            line: self.text[..offset].matches('\n').count() + 1,
            expected: what.to_owned(),
        }
    }

    fn eat(&mut self, text: &str) -> bool {
        let is_next = self.peek(0) == text;
        self.next += usize::from(is_next);
        is_next
    }

    fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) {
            Ok(())
        } else {
            Err(self.expected(&format!("{text:?}")))
        }
    }

    fn skip_lines(&mut self) {
        while self.eat("\n") {}
    }

    /// What `read` makes of the next token.
    fn token<T>(&mut self, what: &str, read: impl FnOnce(Token<'t>) -> Option<T>) -> Parsed<T> {
        let found = self
            .tokens
            .get(self.next)
            .copied()
            .and_then(read)
            .ok_or_else(|| self.expected(what))?;
        self.next += 1;
        Ok(found)
    }

    fn number<T: FromStr>(&mut self) -> Parsed<T> {
        self.token("a number", |token| token.text.parse().ok())
    }

    /// The number of a function or a global.
    fn id(&mut self, prefix: char) -> Parsed<u32> {
        self.token(&format!("`{prefix}` and a number"), |token| {
            token.text.strip_prefix(prefix)?.parse().ok()
        })
    }

    fn bytes(&mut self) -> Parsed<Vec<u8>> {
        self.token("a string", |token| {
            if token.kind == Some(Kind::Text) {
                tokens::unquoted(token.text)
            } else {
                None
            }
        })
    }

    fn string(&mut self) -> Parsed<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).into_owned())
    }

    fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn between<T>(
        &mut self,
        [open, close]: [&str; 2],
        item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        self.expect(open)?;
        let items = if self.peek(0) == close {
            Vec::new()
        } else {
            self.separated(item)?
        };
        self.expect(close)?;
        Ok(items)
    }

    fn value(&mut self) -> Parsed<Value> {
        if let Some(&value) = self.names.get(self.peek(0)) {
            self.next += 1;
            return Ok(value);
        }
        let literal = self.token("a value", |token| tokens::literal(token.text))?;
        Ok(self.builder.literal(literal))
    }

    fn subscripts(&mut self) -> Parsed<Vec<Value>> {
        self.between(["[", "]"], Self::value)
    }

    fn arguments(&mut self) -> Parsed<Vec<Value>> {
        self.between(["(", ")"], Self::value)
    }

    fn axis(&mut self) -> Parsed<Axis> {
        let lower = self.value()?;
        self.expect("..")?;
        Ok(Axis {
            lower,
            upper: self.value()?,
        })
    }

    fn scalar(&mut self) -> Parsed<Scalar> {
        self.token("a type", |token| tokens::scalar(token.text))
    }

    fn ty(&mut self) -> Parsed<Type> {
        if self.eat("extent") {
            return Ok(Type::Extent);
        }
        if self.eat("handle") {
            return Ok(Type::Handle);
        }
        if self.eat("buffer") {
            return Ok(Type::Buffer(self.scalar()?, self.subscripts()?));
        }
        let element = self.scalar()?;
        let extents = if self.peek(0) == "[" {
            self.subscripts()?
        } else {
            Vec::new()
        };
        Ok(Type::of_shape(element, extents))
    }

    /// A name and its type, for which `make` gives the value.
    fn binding(&mut self, make: impl FnOnce(&mut Builder, Type) -> Value) -> Parsed<Value> {
        let name = self.token("a name", |token| {
            Some(token.text).filter(|_| token.kind == Some(Kind::Word))
        })?;
        self.expect(":")?;
        let ty = self.ty()?;
        let value = make(&mut self.builder, ty);
        self.names.insert(name, value);
        if self.eat("varying") {
            self.classes.insert(value, Class::Varying);
        } else if self.eat("stride") {
            let stride = self.number()?;
            self.classes.insert(value, Class::Stride(stride));
        } else if self.eat("borrowed") {
            self.borrowed.push(value);
        } else if self.eat("unordered") {
            self.builder.declare_unordered();
        }
        Ok(value)
    }

    fn function(&mut self) -> Parsed<Function> {
        let name = self.string()?;
        let [library, noinline, cold, only_directs] =
            ["library", "noinline", "cold", "directs"].map(|word| self.eat(word));
        let results = self.contents()?;
        let builder = std::mem::replace(&mut self.builder, Builder::new(Site(0)));
        let function = builder.finish(name, Site(0), library, results);
        let borrowed = function
            .body
            .params
            .iter()
            .map(|param| self.borrowed.contains(param))
            .collect();
        self.names.clear();
        self.borrowed.clear();
        Ok(Function {
            noinline,
            cold,
            only_directs,
            borrowed,
            ..function
        })
    }

    fn region(&mut self, opening: Opening) -> Parsed<Region> {
        match opening {
            Opening::Once => self.builder.open(),
            Opening::While => self.builder.open_while(),
            Opening::Over(axes) => _ = self.builder.open_loop(axes),
        }
        let results = self.contents()?;
        Ok(self.builder.close(results))
    }

    /// Reads the open region's parameters and statements, and gives its results.
    fn contents(&mut self) -> Parsed<Vec<Value>> {
        if self.peek(0) == "|" {
            let mut indices = self.builder.own_params().to_vec().into_iter();
            self.between(["|", "|"], |parser| {
                parser.binding(|builder, ty| indices.next().unwrap_or_else(|| builder.param(ty)))
            })?;
        }
        self.expect("{")?;
        self.skip_lines();
        while !["yield", "}"].contains(&self.peek(0)) {
            self.statement()?;
            self.expect("\n")?;
            self.skip_lines();
        }
        let results = if self.eat("yield") {
            self.separated(Self::value)?
        } else {
            Vec::new()
        };
        self.skip_lines();
        self.expect("}")?;
        Ok(results)
    }

    /// The results are read after the operation, since their numbers must be the higher.
    fn statement(&mut self) -> Parsed<()> {
        let start = self.next;
        let mut count = 0;
        if self.peek(1) == ":" {
            while !["=", "\n", ""].contains(&self.peek(0)) {
                count += usize::from(self.peek(0) == ":");
                self.next += 1;
            }
            self.expect("=")?;
        }
        let op = self.operation(count)?;
        let end = std::mem::replace(&mut self.next, start);
        match op {
            Op::Pure(expr) => {
                self.binding(|builder, ty| {
                    builder.define(expressions::typed(expr, &ty), ty, builder.depth())
                })?;
            }
            op if count == 0 => self.builder.push(op, Vec::new()),
            op => {
                let results = self.separated(|parser| parser.binding(Builder::fresh))?;
                self.builder.push(op, results);
            }
        }
        if count > 0 {
            self.expect("=")?;
        }
        self.next = end;
        Ok(())
    }
}
