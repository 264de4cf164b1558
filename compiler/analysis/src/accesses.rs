//! Follows the arrays that a loop carries through its body, and lists their reads and writes.
//!
//! A *variable* is the chain of versions of one carried array. It is *regular* if nothing uses any version but the
//! latest, and the latest is what the next iteration gets.

use crate::facts::exclusion;
use itertools::{Itertools, izip};
use rustc_hash::FxHashMap;
use saccade_ir::*;

use crate::Loop;
use crate::facts::{bounds, condition_facts};
use crate::reductions::Chain;

#[derive(Clone)]
pub struct Access<'a> {
    /// The array's position among the carried values.
    pub variable: usize,
    pub writes: bool,
    /// Those that are missing take all their values.
    pub subscripts: Vec<Affine>,
    /// What is known of the indices whenever it happens.
    pub domain: Vec<Affine>,
    /// Forms that are not zero whenever it happens, as under `if (i != k)`.
    pub exclusions: Vec<Affine>,
    /// It happens at every point of its domain.
    pub is_certain: bool,
    /// The indices of the loops around it within the root, outermost first, and whether each is a `for` loop's.
    pub loops: Vec<(Value, bool)>,
    /// The selection, update, with-loop or other user of the array.
    pub statement: &'a Statement,
    pub site: Site,
    /// Which statement of the loop's body holds it.
    pub position: usize,
    /// Its place in the list, which is in the order of the program.
    pub number: usize,
    /// It is one half of `a[i] = a[i] op x`.
    pub reduction: Option<BinaryOp>,
}

impl Access<'_> {
    /// Whether it reads or writes one element at a time.
    pub fn is_of_element(&self, values: &Values) -> bool {
        match &self.statement.op {
            Op::Pure(Expr::Sel(..)) => true,
            Op::Pure(Expr::Update(_, _, new)) => self.writes && !values.ty(*new).is_counted(),
            _ => false,
        }
    }
}

pub struct Accesses<'a> {
    values: &'a Values,
    pub list: Vec<Access<'a>>,
    /// The variable of each version.
    pub variables: FxHashMap<Value, usize>,
    /// For each carried value that is no regular variable, where that shows.
    pub irregular: Vec<Option<Site>>,
    latest: Vec<Value>,
    domain: Vec<Affine>,
    exclusions: Vec<Affine>,
    is_certain: bool,
    loops: Vec<(Value, bool)>,
    position: usize,
}

impl<'a> Accesses<'a> {
    fn new(carried: &[Value], site: Site, values: &'a Values) -> Self {
        let is_array = |param: Value| !values.extents(param).is_empty();
        Self {
            values,
            list: Vec::new(),
            variables: carried
                .iter()
                .copied()
                .zip(0..)
                .filter(|pair| is_array(pair.0))
                .collect(),
            irregular: carried
                .iter()
                .map(|&param| if is_array(param) { None } else { Some(site) })
                .collect(),
            latest: carried.to_vec(),
            domain: Vec::new(),
            exclusions: Vec::new(),
            is_certain: true,
            loops: Vec::new(),
            position: 0,
        }
    }

    pub fn of(root: Loop<'a>, values: &'a Values) -> Self {
        let mut accesses = Self::new(root.carried(), root.site(), values);
        accesses.domain = bounds(values, &[root.index()], &[root.axis]);
        for (position, statement) in root.body.statements.iter().enumerate() {
            accesses.position = position;
            accesses.statement(statement, root.body);
        }
        let own = root
            .carried()
            .iter()
            .map(|param| accesses.variables.get(param).copied())
            .collect_vec();
        accesses.leave(&own, root.body, root.statement);
        accesses.domain.clear();
        accesses
    }

    /// The reads of one array in a with-loop, and then a write of the with-loop's box, as if it updated that array.
    pub fn of_with_loop(
        statement: &'a Statement,
        with: &'a With,
        array: Value,
        values: &'a Values,
    ) -> Self {
        let mut accesses = Self::new(&[array], statement.site, values);
        accesses.with_body(statement, with);
        accesses.access(array, &with.own_index(values), true, statement);
        accesses
    }

    /// Goes on to a statement after the loop, whose accesses get a position past all others.
    pub fn continue_in(&mut self, later: &'a Statement) {
        self.position = usize::MAX;
        self.statement(later, &Region::default());
    }

    /// Adds the accesses of a statement before the loop, which knows one of its variables as `array`.
    pub fn include_earlier(&mut self, earlier: &'a Statement, array: Value, variable: usize) {
        self.advance(variable, array);
        self.continue_in(earlier);
    }

    pub fn of_variable(&self, variable: usize) -> impl Iterator<Item = &Access<'a>> + Clone {
        self.list
            .iter()
            .filter(move |access| access.variable == variable)
    }

    pub fn writes(&self, variable: usize) -> impl Iterator<Item = &Access<'a>> + Clone {
        self.of_variable(variable).filter(|access| access.writes)
    }

    pub fn reads(&self, variable: usize) -> impl Iterator<Item = &Access<'a>> + Clone {
        self.of_variable(variable).filter(|access| !access.writes)
    }

    /// The positions of the regular variables.
    pub fn regular(&self) -> impl Iterator<Item = usize> + Clone {
        self.irregular.iter().positions(Option::is_none)
    }

    /// The regular variable of which this is a version.
    pub fn variable_of(&self, value: Value) -> Option<usize> {
        self.variables
            .get(&value)
            .copied()
            .filter(|&variable| self.irregular[variable].is_none())
    }

    fn spoil(&mut self, variable: usize, site: Site) {
        self.irregular[variable].get_or_insert(site);
    }

    fn variable(&mut self, array: Value, site: Site) -> Option<usize> {
        let variable = *self.variables.get(&array)?;
        if self.latest[variable] != array {
            self.spoil(variable, site);
        }
        Some(variable)
    }

    fn advance(&mut self, variable: usize, version: Value) {
        self.variables.insert(version, variable);
        self.latest[variable] = version;
    }

    fn access(
        &mut self,
        array: Value,
        subscripts: &[Value],
        writes: bool,
        statement: &'a Statement,
    ) -> Option<usize> {
        let variable = self.variable(array, statement.site)?;
        self.list.push(Access {
            variable,
            writes,
            subscripts: subscripts
                .iter()
                .map(|&subscript| self.values.affine(subscript))
                .collect(),
            domain: self.domain.clone(),
            exclusions: self.exclusions.clone(),
            is_certain: self.is_certain,
            loops: self.loops.clone(),
            statement,
            site: statement.site,
            position: self.position,
            number: self.list.len(),
            reduction: None,
        });
        Some(variable)
    }

    fn read_whole(&mut self, arrays: &[Value], statement: &'a Statement) {
        for &array in arrays {
            self.access(array, &[], false, statement);
        }
    }

    fn statements(&mut self, region: &'a Region) {
        region
            .statements
            .iter()
            .for_each(|statement| self.statement(statement, region));
    }

    fn statement(&mut self, statement: &'a Statement, region: &Region) {
        let (known, depth, was_certain) = (self.domain.len(), self.loops.len(), self.is_certain);
        match &statement.op {
            Op::Pure(Expr::Sel(array, subscripts) | Expr::Slice(array, subscripts)) => {
                self.access(*array, subscripts, false, statement);
            }
            Op::Pure(Expr::Update(array, subscripts, new)) => {
                self.read_whole(&[*new], statement);
                if let Some(variable) = self.access(*array, subscripts, true, statement) {
                    self.mark_reduction(region, *new);
                    self.advance(variable, statement.results[0]);
                }
            }
            Op::For { axis, inits, body } => {
                self.domain
                    .extend(bounds(self.values, &body.params, &[*axis]));
                self.loops.push((body.params[0], true));
                self.inner_loop(statement, inits, &body.params[1..], body);
            }
            Op::While { inits, body } => {
                self.is_certain = false;
                self.inner_loop(statement, inits, &body.params, body);
            }
            Op::If {
                condition,
                then,
                otherwise,
            } => self.branch(statement, *condition, [then, otherwise]),
            Op::With(with) => self.with_loop(statement, with),
            op => op.for_each_operand(|operand| self.read_whole(&[operand], statement)),
        }
        self.domain.truncate(known);
        self.loops.truncate(depth);
        self.is_certain = was_certain;
    }

    /// Marks the newest access, a write of `new` by the region, and the reads of its element that lead to `new`.
    fn mark_reduction(&mut self, region: &Region, new: Value) {
        let Some((write, earlier)) = self.list.split_last() else {
            return;
        };
        let since_last_write = earlier
            .iter()
            .rev()
            .filter(|read| read.variable == write.variable);
        let since_last_write = since_last_write.take_while(|read| !read.writes);
        let own = since_last_write
            .filter(|read| read.subscripts == write.subscripts && read.is_of_element(self.values));
        let own = own
            .map(|read| (read.number, read.statement.results[0]))
            .collect_vec();
        if own.is_empty() {
            return;
        }
        let defined = region.defined();
        let mut chain = Chain::new(own.iter().map(|read| read.1), self.values);
        let others = region
            .statements
            .iter()
            .filter(|other| !std::ptr::eq(*other, write.statement));
        let is_written =
            |value: &&Value| **value == new && matches!(write.statement.op, Op::With(_));
        if own.iter().all(|read| defined.contains(&read.1))
            && chain.follow(others).is_some()
            && chain.has(&new)
            && region
                .results
                .iter()
                .filter(|result| chain.has(result))
                .count()
                == usize::from(region.results.iter().any(|result| is_written(&result)))
        {
            for number in own.iter().map(|read| read.0).chain([write.number]) {
                self.list[number].reduction = chain.op;
            }
        }
    }

    fn inner_loop(
        &mut self,
        statement: &'a Statement,
        inits: &[Value],
        params: &[Value],
        body: &'a Region,
    ) {
        let mut carried = Vec::new();
        for (&init, &param) in inits.iter().zip(params) {
            let variable = self.variable(init, statement.site);
            variable
                .into_iter()
                .for_each(|variable| self.advance(variable, param));
            carried.push(variable);
        }
        let before = self.latest.clone();
        self.statements(body);
        self.expect_unchanged(&before, &carried, statement.site);
        self.leave(&carried, body, statement);
    }

    /// An update that is not carried out of its region made a copy.
    fn expect_unchanged(&mut self, before: &[Value], except: &[Option<usize>], site: Site) {
        for (variable, &version) in before.iter().enumerate() {
            if self.latest[variable] != version && !except.contains(&Some(variable)) {
                self.spoil(variable, site);
            }
        }
    }

    fn leave(&mut self, carried: &[Option<usize>], body: &Region, statement: &'a Statement) {
        for (&variable, &given) in carried.iter().zip(&body.results) {
            if variable.is_none_or(|variable| self.latest[variable] != given) {
                let maker = body
                    .statements
                    .iter()
                    .find(|maker| maker.results.contains(&given));
                // A version that is handed on under another name outlives the updates of its variable.
                for spoilt in variable
                    .into_iter()
                    .chain(self.variables.get(&given).copied())
                {
                    self.spoil(spoilt, maker.unwrap_or(statement).site);
                }
            }
        }
        for (variable, &result) in carried.iter().zip(&statement.results) {
            variable
                .iter()
                .for_each(|&variable| self.advance(variable, result));
        }
    }

    fn branch(&mut self, statement: &Statement, condition: Value, arms: [&'a Region; 2]) {
        let (before, known, was_certain) =
            (self.latest.clone(), self.domain.len(), self.is_certain);
        let ends = [true, false].map(|truth| {
            self.is_certain =
                condition_facts(self.values, condition, truth, &mut self.domain) && was_certain;
            let excluded = self.exclusions.len();
            self.exclusions
                .extend(exclusion(self.values, condition, truth));
            self.statements(arms[usize::from(!truth)]);
            self.exclusions.truncate(excluded);
            self.domain.truncate(known);
            std::mem::replace(&mut self.latest, before.clone())
        });
        let mut joined = Vec::new();
        for (position, &result) in statement.results.iter().enumerate() {
            let given = arms.map(|arm| arm.results[position]);
            let variable = self.variables.get(&given[0]).copied();
            match variable.filter(|&variable| given == [ends[0][variable], ends[1][variable]]) {
                Some(variable) if !joined.contains(&variable) => {
                    self.advance(variable, result);
                    joined.push(variable);
                }
                _ => {
                    let escaping = given
                        .iter()
                        .filter_map(|version| self.variables.get(version))
                        .copied()
                        .collect_vec();
                    escaping
                        .into_iter()
                        .for_each(|variable| self.spoil(variable, statement.site));
                }
            }
        }
        for variable in (0..before.len()).filter(|variable| !joined.contains(variable)) {
            if ends.iter().any(|end| end[variable] != before[variable]) {
                self.spoil(variable, statement.site);
            }
        }
    }

    fn with_body(&mut self, statement: &'a Statement, with: &'a With) {
        let before = self.latest.clone();
        if let Some(combine) = &with.combine {
            self.statements(combine);
        }
        self.domain
            .extend(bounds(self.values, &with.body.params, &with.axes));
        self.loops
            .extend(with.body.params.iter().map(|&index| (index, false)));
        self.statements(&with.body);
        self.read_whole(&with.body.results, statement);
        self.expect_unchanged(&before, &[], statement.site);
    }

    fn with_loop(&mut self, statement: &'a Statement, with: &'a With) {
        self.with_body(statement, with);
        let own = with.own_index(self.values);
        for (output, &result, &element) in
            izip!(&with.outputs, &statement.results, &with.body.results)
        {
            if let Output::Into(base) = *output
                && let Some(variable) = self.access(base, &own, true, statement)
            {
                // A with-loop that was a `for` has that loop's site, which names no array.
                if let Some(maker) = with
                    .body
                    .statements
                    .iter()
                    .find(|maker| maker.results.contains(&element))
                {
                    self.list.last_mut().expect("just added").site = maker.site;
                }
                self.mark_reduction(&with.body, element);
                self.advance(variable, result);
            }
        }
    }
}
