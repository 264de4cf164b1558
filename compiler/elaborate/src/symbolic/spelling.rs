//! Spells the types of the user's array expressions with the user's names, as in `double[m-2,n]`.

use itertools::Itertools;
use saccade_check::declare::Elem;
use saccade_ir::{BinaryOp, Expr, UnaryOp, Value};

use super::Code;
use super::value::{Part, Val};

/// An extent whose formula is deeper or longer than this is shown as a dot.
const DEEPEST: usize = 5;
const LONGEST: usize = 24;

impl<'e> Code<'e> {
    /// The first `int` variable to hold a value gives it its name.
    pub fn name_value(&mut self, value: &Val, name: &'e str) {
        self.name_in_ir(value, name);
        if value.elem() == Elem::INT && value.rank() == Some(0) {
            let named = self.unconverted(value.as_scalar());
            self.names.entry(named).or_insert(name);
        }
    }

    /// Names the values of the IR that hold a variable, for whoever reads the C or debugs it.
    pub fn name_in_ir(&mut self, value: &Val, name: &str) {
        let (Val::Array(array) | Val::Unranked { flat: array, .. }) = value else {
            return;
        };
        for part in &array.parts {
            let held = match *part {
                Part::Whole(whole) => whole,
                Part::Items(ref items) if items.len() == 1 && array.elem == Elem::INT => {
                    self.unconverted(items[0])
                }
                Part::Items(ref items) if items.len() == 1 => items[0],
                Part::Items(_) | Part::Index { .. } => continue,
            };
            self.b.name(held, || name.into());
        }
    }

    pub fn spell_type(&self, value: &Val) -> String {
        let shape = match value {
            Val::Array(array) if !array.extents.is_empty() => {
                let spell = |&extent: &Value| {
                    self.spell(extent, DEEPEST)
                        .unwrap_or_else(|| ".".to_owned())
                };
                format!("[{}]", array.extents.iter().map(spell).join(","))
            }
            Val::Unranked { .. } => "[*]".to_owned(),
            Val::Array(_) | Val::Record(..) => String::new(),
        };
        format!("{}{shape}", self.definitions.type_name(value.elem()))
    }

    /// A value that only run time knows, for a message that is given now.
    pub fn name_of(&self, value: Value) -> String {
        self.spell(value, DEEPEST)
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| "?".to_owned())
    }

    fn unconverted(&self, value: Value) -> Value {
        match self.b.definition(value) {
            Some(&(Expr::Convert(_, inner) | Expr::Unary(UnaryOp::Wrap, inner)))
                if !self.b.element(inner).is_real() =>
            {
                self.unconverted(inner)
            }
            _ => value,
        }
    }

    fn spell(&self, value: Value, depth: usize) -> Option<String> {
        let value = self.unconverted(value);
        if let Some(number) = self.b.as_integer(value) {
            return Some(number.to_string());
        }
        if let Some(&name) = self.names.get(&value) {
            return Some(name.to_owned());
        }
        let depth = depth.checked_sub(1)?;
        let operand = |value| {
            self.spell(value, depth).map(|text| {
                if text.contains(['+', '-', '/']) {
                    format!("({text})")
                } else {
                    text
                }
            })
        };
        let text = match *self.b.definition(value)? {
            Expr::Affine(ref form) if form.terms.len() <= DEEPEST => {
                let mut is_whole = true;
                let text = form.render(|atom| {
                    let text = self.spell(atom, depth);
                    is_whole &= text.is_some();
                    text.unwrap_or_default()
                });
                is_whole.then(|| text.replace(' ', ""))?
            }
            Expr::Binary(BinaryOp::Mul, a, b) => format!("{}*{}", operand(a)?, operand(b)?),
            Expr::Binary(BinaryOp::Div, a, b) => format!("({}/{})", operand(a)?, operand(b)?),
            Expr::Binary(BinaryOp::Min, a, b) => {
                format!("min({},{})", self.spell(a, depth)?, self.spell(b, depth)?)
            }
            Expr::Binary(BinaryOp::Max, a, b) => {
                format!("max({},{})", self.spell(a, depth)?, self.spell(b, depth)?)
            }
            _ => return None,
        };
        (text.len() <= LONGEST).then_some(text)
    }
}
