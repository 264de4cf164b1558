//! Runs a nest on the sizes of its values, to learn how long it takes and whether reals would stay exact.
//!
//! Both arms of a branch run, and a subscript that depends on the data stands for every element. So no value of the
//! real run, nor any partial sum of it in any order, is larger than the size found here.

use std::collections::HashMap;

use super::tree::{Condition, Head, Int, Nest, Place, Statement, Value};

/// Keeps the interpreter quick.
const MOST_OPERATIONS: usize = 20_000;
const LARGEST_INPUT: f64 = 8.0;

/// The size of the largest value, or `None` if the nest takes too long.
pub fn largest_value(nest: &Nest, extents: &[i64]) -> Option<f64> {
    let start = |is_zero| if is_zero { 0.0 } else { LARGEST_INPUT };
    let memory = nest
        .variables
        .iter()
        .map(|variable| Sizes::all(start(variable.starts_at_zero)))
        .collect();
    let mut trial = Trial {
        nest,
        extents,
        memory,
        indices: HashMap::new(),
        largest: LARGEST_INPUT,
        operations: 0,
    };
    trial.block(&nest.body, true);
    (trial.operations <= MOST_OPERATIONS).then_some(trial.largest)
}

/// The sizes of one variable's elements.
struct Sizes {
    at: HashMap<i64, f64>,
    /// Any element may be this large.
    anywhere: f64,
    /// None is larger.
    largest: f64,
}

impl Sizes {
    fn all(size: f64) -> Self {
        Self {
            at: HashMap::new(),
            anywhere: size,
            largest: size,
        }
    }
}

struct Trial<'a> {
    nest: &'a Nest,
    extents: &'a [i64],
    memory: Vec<Sizes>,
    /// The indices whose values are known.
    indices: HashMap<&'a str, i64>,
    largest: f64,
    operations: usize,
}

impl<'a> Trial<'a> {
    /// `is_certain` says that the real run comes here too, so that a store replaces what was there.
    fn block(&mut self, statements: &'a [Statement], is_certain: bool) {
        for statement in statements {
            match statement {
                Statement::Loop(head, body) => self.repeat(head, body, is_certain),
                Statement::Assign {
                    place,
                    operator,
                    value,
                } => {
                    let mut size = self.value(value);
                    if let Some(operator) = operator {
                        size = combined(self.load(place), operator, size);
                    }
                    self.store(place, size, is_certain);
                }
                Statement::If(condition, then, otherwise) => {
                    self.condition(condition);
                    self.block(then, false);
                    self.block(otherwise, false);
                }
                Statement::Set(..) => self.operations += 1,
                Statement::Swap(a, b) => {
                    let largest = self.memory[*a].largest.max(self.memory[*b].largest);
                    self.memory[*a] = Sizes::all(largest);
                    self.memory[*b] = Sizes::all(largest);
                }
            }
        }
    }

    fn repeat(&mut self, head: &'a Head, body: &'a [Statement], is_certain: bool) {
        let bounds = self.int(&head.lower).zip(self.int(&head.upper));
        let (lower, upper) = bounds.unwrap_or((0, self.extents[head.dimension]));
        for distance in (0..upper - lower).step_by(if bounds.is_some() {
            head.step as usize
        } else {
            1
        }) {
            self.operations += 1;
            if self.operations > MOST_OPERATIONS {
                break;
            }
            if bounds.is_some() {
                self.indices.insert(
                    &head.index,
                    if head.runs_down {
                        upper - 1 - distance
                    } else {
                        lower + distance
                    },
                );
            }
            self.block(body, is_certain && bounds.is_some());
        }
        self.indices.remove(head.index.as_str());
    }

    fn int(&self, int: &Int) -> Option<i64> {
        match int {
            Int::Constant(value) => Some(*value),
            Int::Extent(dimension) => Some(self.extents[*dimension]),
            Int::Name(name) => self.indices.get(name.as_str()).copied(),
            Int::Entry(..) => None,
            Int::Binary(a, operator, b) => {
                let (a, b) = (self.int(a)?, self.int(b)?);
                match *operator {
                    "+" => Some(a + b),
                    "-" => Some(a - b),
                    "*" => Some(a * b),
                    "/" => a.checked_div(b),
                    "%" => a.checked_rem(b),
                    "mod" => a.checked_rem_euclid(b),
                    "min" => Some(a.min(b)),
                    "max" => Some(a.max(b)),
                    _ => unreachable!("no subscript uses `{operator}`"),
                }
            }
        }
    }

    fn value(&mut self, value: &Value) -> f64 {
        self.operations += 1;
        let size = match value {
            Value::Constant(value) => *value as f64,
            Value::Read(place) => self.load(place),
            Value::Converted(_) => 12.0,
            Value::Binary(a, operator, b) => combined(self.value(a), operator, self.value(b)),
            Value::Choice(condition, a, b) => {
                self.condition(condition);
                self.value(a).max(self.value(b))
            }
        };
        self.largest = self.largest.max(size);
        size
    }

    fn condition(&mut self, condition: &Condition) {
        if let Condition::Values(a, _, b) = condition {
            self.value(a);
            self.value(b);
        }
    }

    fn offset(&self, place: &Place) -> Option<i64> {
        self.int(&place.offset(&self.nest.variables[place.variable]))
    }

    fn load(&self, place: &Place) -> f64 {
        let sizes = &self.memory[place.variable];
        match self.offset(place) {
            Some(offset) => sizes
                .at
                .get(&offset)
                .map_or(sizes.anywhere, |size| size.max(sizes.anywhere)),
            None => sizes.largest,
        }
    }

    fn store(&mut self, place: &Place, size: f64, is_certain: bool) {
        let size = if is_certain {
            size
        } else {
            size.max(self.load(place))
        };
        let offset = self.offset(place);
        let sizes = &mut self.memory[place.variable];
        match offset {
            Some(offset) => _ = sizes.at.insert(offset, size),
            None => sizes.anywhere = sizes.anywhere.max(size),
        }
        sizes.largest = sizes.largest.max(size);
        self.largest = self.largest.max(size);
    }
}

fn combined(a: f64, operator: &str, b: f64) -> f64 {
    match operator {
        "+" | "-" => a + b,
        // A factor counts as 1 at least, as the other may be computed on its own.
        "*" => a.max(1.0) * b.max(1.0),
        _ => a.max(b),
    }
}
