//! The loops, places and values that motifs are made of. Subscripts are in range for all extents, by construction.

use itertools::Itertools;

use super::super::Generator;
use super::tree::{Condition, Head, Int, Nest, Place, Role, Statement, Table, Value, Variable};

/// The dimension of time loops, which follows those of arrays.
pub const TIME: usize = 3;
const INDICES: [&str; 6] = ["i", "j", "k", "l", "p", "q"];
const MOST_VARIABLES: usize = 5;
const MOST_AXES: usize = 3;

/// A loop's index, which stays this far within `0..extent` of its dimension.
#[derive(Clone)]
pub struct Index {
    pub head: Head,
    pub room_below: i64,
    pub room_above: i64,
}

impl Index {
    pub fn int(&self) -> Int {
        Int::Name(self.head.index.clone())
    }

    pub fn dimension(&self) -> usize {
        self.head.dimension
    }

    pub fn around(&self, body: Vec<Statement>) -> Statement {
        Statement::Loop(self.head.clone(), body)
    }

    /// From an iteration to the one before it.
    pub fn backwards(&self) -> i64 {
        if self.head.runs_down { 1 } else { -1 }
    }
}

/// Loops around a body, the first outermost.
pub fn nested(indices: &[Index], body: Vec<Statement>) -> Vec<Statement> {
    indices
        .iter()
        .rev()
        .fold(body, |body, index| vec![index.around(body)])
}

#[derive(Clone, Default)]
pub struct Scope {
    pub indices: Vec<Index>,
    /// Scalars and elements that have just been computed.
    pub at_hand: Vec<Place>,
    /// Outputs that earlier statements have finished with.
    pub finished: Vec<usize>,
    pub is_in_time: bool,
}

impl Scope {
    pub fn with(&self, indices: &[Index]) -> Self {
        Self {
            indices: [&self.indices, indices].concat(),
            ..self.clone()
        }
    }

    pub fn holding(&self, place: &Place) -> Self {
        let mut scope = self.clone();
        scope.at_hand.push(place.clone());
        scope
    }
}

pub struct Builder<'a> {
    pub g: &'a mut Generator,
    pub nest: Nest,
    /// How many dimensions the arrays have among them; with one, all are square.
    pub dimensions: usize,
    /// One choice in so many is made to spoil the pattern, with a dependence or an odd subscript; none if zero.
    pub spoils: usize,
    pub is_real: bool,
    pub is_flat: bool,
    /// Some subscript needs each extent to be 2 at least.
    pub needs_elements: bool,
}

impl Builder<'_> {
    pub fn one_in(&mut self, count: usize) -> bool {
        self.g.choices.one_in(count)
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        self.g.choices.pick(options)
    }

    pub fn spoil(&mut self) -> bool {
        self.spoils > 0 && self.one_in(self.spoils)
    }

    pub fn dimension(&mut self) -> usize {
        self.g.choices.below(self.dimensions)
    }

    /// A plain loop over all of a dimension but `margin` elements at each end.
    pub fn whole(&self, scope: &Scope, dimension: usize, margin: i64) -> Index {
        let index = INDICES[scope.indices.len()].to_owned();
        let (lower, upper) = (Int::Constant(margin), Int::Extent(dimension) - margin);
        let head = Head {
            index,
            lower,
            upper,
            step: 1,
            runs_down: false,
            dimension,
        };
        Index {
            head,
            room_below: margin,
            room_above: margin,
        }
    }

    /// A loop of any kind, that keeps `margin` elements from each end at least.
    pub fn index(&mut self, scope: &Scope, dimension: usize, margin: i64) -> Index {
        let margin = margin.max(self.pick(&[0, 0, 0, 0, 0, 1, 1, 2]));
        let mut index = self.whole(scope, dimension, margin);
        if !scope.indices.is_empty() && self.one_in(4) {
            let (outer, is_after) = (self.pick(&scope.indices), self.one_in(2));
            self.cut(&mut index, &outer, is_after);
            if self.one_in(6) {
                let outer = self.pick(&scope.indices);
                self.cut(&mut index, &outer, !is_after);
            }
        }
        index.head.runs_down = self.one_in(7);
        if self.one_in(10) {
            index.head.step = self.pick(&[2, 2, 3]);
            if let Some(outer) = scope.indices.last().filter(|_| self.one_in(2)) {
                index.head.lower = index.head.lower + outer.int().with("%", 2);
            }
        }
        index
    }

    /// Makes a triangle: the loop starts, or else ends, at an outer index.
    pub fn cut(&mut self, index: &mut Index, outer: &Index, is_after: bool) {
        // Users mostly leave the diagonal out.
        let by = i64::from(is_after != self.one_in(3));
        let (head, end) = (&mut index.head, outer.int() + by);
        if is_after {
            let is_within =
                outer.room_below + by >= index.room_below && matches!(head.lower, Int::Constant(_));
            head.lower = if is_within {
                end
            } else {
                end.with("max", head.lower.clone())
            };
            index.room_below = index.room_below.max(outer.room_below + by);
        } else {
            let room = if outer.dimension() == head.dimension {
                outer.room_above + 1 - by
            } else {
                -1
            };
            let is_within = room >= index.room_above
                && head.upper == Int::Extent(head.dimension) - index.room_above;
            head.upper = if is_within {
                end
            } else {
                end.with("min", head.upper.clone())
            };
            index.room_above = index.room_above.max(room);
        }
    }

    /// As many new loops as bring the scope to a depth from `least` to `most`.
    pub fn loops(&mut self, scope: &Scope, least: usize, most: usize, margin: i64) -> Vec<Index> {
        let depth = self.g.choices.between(least as i64, most as i64) as usize;
        let mut inner = scope.clone();
        while inner.indices.len() < depth {
            let dimension = self.dimension();
            let index = self.index(&inner, dimension, margin);
            inner.indices.push(index);
        }
        inner.indices.split_off(scope.indices.len())
    }

    /// One more loop, of any kind.
    pub fn inner(&mut self, scope: &Scope, margin: i64) -> Index {
        let dimension = self.dimension();
        self.index(scope, dimension, margin)
    }

    pub fn variable(&mut self, role: Role, axes: Vec<usize>) -> usize {
        let name = self.g.name(if axes.is_empty() { "s" } else { "a" });
        let is_flat = axes.len() > 1 && self.is_flat && !self.one_in(6);
        let starts_at_zero = role != Role::Input && self.one_in(2);
        self.nest.variables.push(Variable {
            name,
            role,
            axes,
            is_flat,
            starts_at_zero,
        });
        self.nest.variables.len() - 1
    }

    /// The element at these indices of a new array.
    pub fn fresh(&mut self, role: Role, indices: &[Index]) -> Place {
        let variable = self.variable(role, indices.iter().map(Index::dimension).collect());
        Place {
            variable,
            subscripts: indices.iter().map(Index::int).collect(),
        }
    }

    /// A scalar for work in progress. Its last value may be shown.
    pub fn temporary(&mut self) -> Place {
        let role = self.pick(&[
            Role::Local,
            Role::Local,
            Role::Local,
            Role::Scratch,
            Role::Output,
        ]);
        self.fresh(role, &[])
    }

    /// The innermost indices, in an order that is now and then not that of the loops.
    pub fn layout(&mut self, indices: &[Index]) -> Vec<Index> {
        let mut indices = indices[indices.len().saturating_sub(MOST_AXES)..].to_vec();
        if indices.len() > 1 && self.one_in(4) {
            let by = 1 + self.g.choices.below(indices.len() - 1);
            indices.rotate_left(by);
        }
        indices
    }

    /// An element of an output that belongs to one value of these indices, unless it is spoilt.
    pub fn target(&mut self, scope: &Scope, indices: &[Index]) -> Place {
        let indices = self.layout(indices);
        let axes = indices.iter().map(Index::dimension).collect_vec();
        let fitting = self
            .nest
            .variables
            .iter()
            .positions(|old| old.role == Role::Output && old.axes == axes);
        let fitting = fitting.collect_vec();
        let is_crowded = self.nest.variables.len() > MOST_VARIABLES;
        let mut place = if !fitting.is_empty() && (is_crowded || self.one_in(3)) {
            Place {
                variable: self.pick(&fitting),
                subscripts: indices.iter().map(Index::int).collect(),
            }
        } else {
            self.fresh(Role::Output, &indices)
        };
        if !indices.is_empty() && self.spoil() {
            let axis = self.g.choices.below(indices.len());
            place.subscripts[axis] = self.odd_subscript(scope, &indices[axis]);
        }
        place
    }

    /// A new table over a dimension, of subscripts into another that keep `margin` from its end.
    pub fn key(&mut self, index: &Index, into: usize, margin: i64) -> Int {
        self.needs_elements = true;
        let (count, limit) = (Int::Extent(index.dimension()), Int::Extent(into) - margin);
        let seed = self.g.choices.between(0, 9);
        Int::Entry(
            self.table(format!("keys({count}, {limit}, {seed})")),
            index.int().into(),
        )
    }

    pub fn table(&mut self, source: String) -> String {
        let name = self.g.name("at");
        self.nest.tables.push(Table {
            name: name.clone(),
            source,
        });
        name
    }

    fn near(&mut self, index: &Index) -> Int {
        index.int()
            + self
                .pick(&[0, -1, 1, -1, 1, -2, 2])
                .clamp(-index.room_below, index.room_above)
    }

    fn odd_subscript(&mut self, scope: &Scope, index: &Index) -> Int {
        let (i, extent) = (index.int(), Int::Extent(index.dimension()));
        match self.g.choices.below(10) {
            0 | 1 => self.near(index),
            2 => index.head.upper.clone() - i - 1,
            3 => i.with("/", 2),
            4 => (i - 1).with("max", 0),
            5 => (i + 1).with("min", extent - 1),
            6 => (i + self.pick(&[1, -1])).with("mod", extent),
            7 => self.key(index, index.dimension(), 0),
            8 => self.pick(&[Int::Constant(0), extent - 1]),
            _ => {
                let alike = scope
                    .indices
                    .iter()
                    .filter(|other| other.dimension() == index.dimension());
                self.pick(&alike.chain([index]).cloned().collect_vec())
                    .int()
            }
        }
    }

    /// An element of any variable, by the scope's indices where they fit.
    pub fn element_of(&mut self, variable: usize, scope: &Scope) -> Place {
        let mut unused = scope.indices.clone();
        let mut subscripts = Vec::new();
        let is_near = self.one_in(2);
        for dimension in self.nest.variables[variable].axes.clone().into_iter().rev() {
            let fitting = unused
                .iter()
                .positions(|index| index.dimension() == dimension)
                .rev()
                .collect_vec();
            let subscript = if fitting.is_empty() {
                self.needs_elements = true;
                self.pick(&[
                    Int::Constant(0),
                    Int::Constant(1),
                    Int::Extent(dimension) - 1,
                ])
            } else {
                let at = if self.one_in(3) {
                    self.pick(&fitting)
                } else {
                    fitting[0]
                };
                let index = unused.remove(at);
                match self.spoil() {
                    true => self.odd_subscript(scope, &index),
                    false if is_near => self.near(&index),
                    false => index.int(),
                }
            };
            subscripts.insert(0, subscript);
        }
        let mut place = Place {
            variable,
            subscripts,
        };
        self.cross_rows(&mut place, scope);
        place
    }

    /// A flat subscript may run past the end of its row into the next, and is then no pair of subscripts.
    fn cross_rows(&mut self, place: &mut Place, scope: &Scope) {
        let has_next_row =
            |index: &Index| index.room_above > 0 && place.subscripts.first() == Some(&index.int());
        if self.nest.variables[place.variable].is_flat
            && scope.indices.iter().any(has_next_row)
            && self.spoil()
        {
            *place = place.moved(place.subscripts.len() - 1, 1);
        }
    }

    /// An element of a new input, or of an old one with these axes.
    pub fn input(&mut self, indices: &[Index]) -> Value {
        let indices = self.layout(indices);
        let axes = indices.iter().map(Index::dimension).collect_vec();
        let old = self
            .nest
            .variables
            .iter()
            .position(|old| old.role == Role::Input && old.axes == axes);
        match old.filter(|_| self.nest.variables.len() > MOST_VARIABLES || self.one_in(2)) {
            Some(variable) => Place {
                variable,
                subscripts: indices.iter().map(Index::int).collect(),
            }
            .read(),
            None => self.fresh(Role::Input, &indices).read(),
        }
    }

    pub fn read(&mut self, scope: &Scope) -> Value {
        let variables = &self.nest.variables;
        let written = variables
            .iter()
            .positions(|old| matches!(old.role, Role::Output | Role::Scratch))
            .collect_vec();
        let inputs = variables
            .iter()
            .positions(|old| old.role == Role::Input)
            .collect_vec();
        let is_crowded = variables.len() > MOST_VARIABLES;
        let variable = if !written.is_empty() && self.spoil() {
            self.pick(&written)
        } else if !scope.at_hand.is_empty() && self.one_in(3) {
            return self.pick(&scope.at_hand).read();
        } else if !scope.finished.is_empty() && self.one_in(2) {
            self.pick(&scope.finished)
        } else if !inputs.is_empty() && (is_crowded || self.one_in(2)) {
            self.pick(&inputs)
        } else {
            let mut indices = scope.indices.clone();
            if indices.len() > 2 || (indices.len() == 2 && self.one_in(3)) {
                indices.remove(self.g.choices.below(indices.len()));
            }
            return self.input(&indices);
        };
        self.element_of(variable, scope).read()
    }

    pub fn constant(&mut self) -> Value {
        Value::Constant(self.pick(&[1, 2, 3, 0]))
    }

    pub fn operator(&mut self) -> &'static str {
        let operators = ["+", "-", "*", "+", "min", "max", "^"];
        self.pick(&operators[..operators.len() - usize::from(self.is_real)])
    }

    pub fn reducer(&mut self) -> &'static str {
        let operators = ["+", "+", "+", "+", "-", "min", "max", "latest", "*", "^"];
        self.pick(&operators[..operators.len() - 2 * usize::from(self.is_real)])
    }

    pub fn value(&mut self, scope: &Scope, depth: usize) -> Value {
        match self.g.choices.below(if depth == 0 { 8 } else { 20 }) {
            6 => self.constant(),
            7 if !scope.indices.is_empty() => Value::Converted(self.pick(&scope.indices).int()),
            0..8 => self.read(scope),
            8..19 => self
                .value(scope, depth - 1)
                .with(self.operator(), self.value(scope, depth - 1)),
            _ => Value::Choice(
                self.condition(scope).into(),
                self.value(scope, 0).into(),
                self.value(scope, 0).into(),
            ),
        }
    }

    pub fn condition(&mut self, scope: &Scope) -> Condition {
        if scope.indices.is_empty() || !self.one_in(3) {
            return Condition::Values(self.read(scope), self.g.comparison(), self.constant());
        }
        let (a, b) = (
            self.pick(&scope.indices).int(),
            self.pick(&scope.indices).int(),
        );
        if a == b || self.one_in(4) {
            Condition::Ints(
                (a + self.pick(&[b, Int::Constant(0)])).with("%", 3),
                self.g.comparison(),
                Int::Constant(1),
            )
        } else {
            Condition::Ints(a, self.g.comparison(), b + self.pick(&[0, 1, -1]))
        }
    }

    /// Now and then under a condition.
    pub fn guarded(&mut self, scope: &Scope, statement: Statement) -> Statement {
        if self.one_in(6) {
            statement.when(self.condition(scope))
        } else {
            statement
        }
    }
}
