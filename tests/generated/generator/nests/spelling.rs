//! Writes a nest as SaC, in any of the ways that people do.

use itertools::Itertools;
use saccade_ir::Scalar;

use super::super::terms::{Term, literal};
use super::tree::{Condition, Head, Int, Nest, Place, Statement, Value, is_function};
use crate::recipe::Choices;

pub struct Speller<'a> {
    pub nest: &'a Nest,
    pub element: Scalar,
    pub choices: &'a mut Choices,
    pub uses_while: bool,
    pub lines: Vec<String>,
}

impl Speller<'_> {
    pub fn block(&mut self, statements: &[Statement], depth: usize) {
        for statement in statements {
            match statement {
                Statement::Loop(head, body) => self.repeat(head, body, depth),
                Statement::Assign {
                    place,
                    operator,
                    value,
                } => {
                    let text = self.assignment(place, *operator, value);
                    self.line(depth, text);
                }
                Statement::If(condition, then, otherwise) => {
                    self.line(depth, format!("if ({}) {{", self.condition(condition)));
                    self.block(then, depth + 1);
                    if !otherwise.is_empty() {
                        self.line(depth, "} else {".into());
                        self.block(otherwise, depth + 1);
                    }
                    self.line(depth, "}".into());
                }
                Statement::Set(name, value) => {
                    self.line(depth, format!("{name} = {};", value.bare()))
                }
                Statement::Swap(a, b) => {
                    let [a, b] = [a, b].map(|&variable| &self.nest.variables[variable].name);
                    self.line(depth, format!("old_{a} = {a}; {a} = {b}; {b} = old_{a};"));
                }
            }
        }
    }

    fn line(&mut self, depth: usize, text: String) {
        self.lines.push("    ".repeat(depth) + &text);
    }

    fn repeat(&mut self, head: &Head, body: &[Statement], depth: usize) {
        let (i, step, last) = (&head.index, head.step, head.upper.clone() - 1);
        let is_unusual = self.choices.one_in(4);
        let (first, test) = match (head.runs_down, is_unusual) {
            (false, false) => (&head.lower, format!("{i} < {}", head.upper.bare())),
            (false, true) => (&head.lower, format!("{i} <= {}", last.bare())),
            (true, false) => (&last, format!("{i} >= {}", head.lower.bare())),
            (true, true) => (&last, format!("{} < {i}", (head.lower.clone() - 1).bare())),
        };
        let sign = if head.runs_down { '-' } else { '+' };
        if self.uses_while && !self.choices.one_in(4) {
            self.line(depth, format!("{i} = {};", first.bare()));
            self.line(depth, format!("while ({test}) {{"));
            self.block(body, depth + 1);
            self.line(depth + 1, format!("{i} = {i} {sign} {step};"));
        } else {
            let advance = if step == 1 {
                format!("{i}{sign}{sign}")
            } else {
                format!("{i} {sign}= {step}")
            };
            self.line(
                depth,
                format!("for ({i} = {}; {test}; {advance}) {{", first.bare()),
            );
            self.block(body, depth + 1);
        }
        self.line(depth, "}".into());
    }

    fn assignment(
        &mut self,
        place: &Place,
        operator: Option<&'static str>,
        value: &Value,
    ) -> String {
        let (target, text) = (self.place(place), self.value(value));
        let Some(operator) = operator else {
            return format!("{target} = {text};");
        };
        match (operator, self.choices.below(4)) {
            ("+" | "-" | "*", 0 | 1) => format!("{target} {operator}= {text};"),
            ("min", 1) => format!("if ({text} < {target}) {target} = {text};"),
            ("max", 1) => format!("if ({target} <= {text}) {target} = {text};"),
            (_, 2) if operator != "-" => {
                format!("{target} = {};", applied(&text, operator, &target))
            }
            _ => format!("{target} = {};", applied(&target, operator, &text)),
        }
    }

    fn place(&self, place: &Place) -> String {
        let variable = &self.nest.variables[place.variable];
        match place.subscripts.len() {
            0 => variable.name.clone(),
            _ if variable.is_flat => {
                format!("{}[{}]", variable.name, place.offset(variable).bare())
            }
            _ => format!(
                "{}[{}]",
                variable.name,
                place.subscripts.iter().map(Int::bare).join(", ")
            ),
        }
    }

    fn value(&self, value: &Value) -> String {
        match value {
            Value::Constant(value) => literal(self.element, *value),
            Value::Read(place) => self.place(place),
            Value::Converted(int) => Term::int(format!("({int} % 13)")).cast(self.element),
            Value::Binary(a, operator, b) => applied(&self.value(a), operator, &self.value(b)),
            Value::Choice(condition, a, b) => {
                format!(
                    "({} ? {} : {})",
                    self.condition(condition),
                    self.value(a),
                    self.value(b)
                )
            }
        }
    }

    fn condition(&self, condition: &Condition) -> String {
        match condition {
            Condition::Values(a, comparison, b) => {
                format!("{} {comparison} {}", self.value(a), self.value(b))
            }
            Condition::Ints(a, comparison, b) => format!("{} {comparison} {}", a.bare(), b.bare()),
        }
    }
}

fn applied(a: &str, operator: &str, b: &str) -> String {
    if is_function(operator) {
        format!("{operator}({a}, {b})")
    } else {
        format!("({a} {operator} {b})")
    }
}
