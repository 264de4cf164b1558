//! Finds the with-loops whose arrays are needed only by later ones, at those ones' own rows.

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use saccade_analysis::Selections;
use saccade_ir::*;

const MOST_LINKS: usize = 8;
/// So many statements are looked through for the links of one chain.
const LONGEST_SEARCH: usize = 200;

pub struct Chain<'a> {
    /// With-loops over the same rows, and views of their arrays in another shape, in order. Only the last one's arrays
    /// are needed afterwards.
    pub links: Vec<&'a Statement>,
    /// For each array, the results of the links' selections from its rows.
    pub row_reads: FxHashMap<Value, Vec<Value>>,
    /// The arrays that the links use in any other way.
    pub whole_uses: FxHashSet<Value>,
}

impl<'a> Chain<'a> {
    pub fn last(&self) -> &'a Statement {
        self.links[self.links.len() - 1]
    }

    /// The arrays that are never stored whole.
    pub fn between(&self) -> impl Iterator<Item = Value> {
        let earlier = self.links[..self.links.len() - 1].iter();
        earlier
            .filter(|link| matches!(link.op, Op::With(_)))
            .flat_map(|link| link.results.iter().copied())
    }

    /// Gives the longest chain that ends with the last of the statements.
    fn ending(statements: &[&'a Statement], uses: &[u32], values: &Values) -> Option<Self> {
        let (&last, earlier) = statements.split_last()?;
        let rows = as_link(last)?.axes[0];
        let mut chain = Self {
            links: Vec::new(),
            row_reads: FxHashMap::default(),
            whole_uses: FxHashSet::default(),
        };
        chain.add(last, values);
        let mut views: Vec<(&Statement, Value)> = Vec::new();
        for &statement in earlier.iter().rev().take(LONGEST_SEARCH) {
            let reads_of = |array: Value| chain.row_reads.get(&array).map_or(0, Vec::len);
            let is_private = |&array: &Value| {
                let viewed = views.iter().filter(|view| view.1 == array).count();
                reads_of(array) + viewed == uses[array.index()] as usize
            };
            if !statement.results.iter().all(is_private) {
                continue;
            }
            if let Op::Pure(Expr::Reshape(array)) = statement.op
                && values.extents(array).first() == values.extents(statement.results[0]).first()
            {
                views.push((statement, array));
            } else if as_link(statement).is_some_and(|with| with.axes[0] == rows)
                && chain.links.len() < MOST_LINKS
            {
                let own = views
                    .iter()
                    .filter(|view| statement.results.contains(&view.1));
                chain.links.extend(own.map(|view| view.0));
                chain.add(statement, values);
            }
        }
        chain.links.reverse();
        // What has no loop in it was left unfolded only to keep the code small.
        let has_loop = |link: &&Statement| link.op.regions().any(Region::has_loop);
        let pays = chain.between().any(|array| values.extents(array).len() > 1)
            && chain.links.iter().any(has_loop);
        pays.then_some(chain)
    }

    fn add(&mut self, link: &'a Statement, values: &Values) {
        let with = as_link(link).expect("it is a with-loop");
        let inside = with.body.defined();
        let is_operand =
            |array: Value| !inside.contains(&array) && !values.extents(array).is_empty();
        let selections = Selections::of(&with.body, &is_operand);
        self.whole_uses.extend(selections.whole_uses);
        for read in selections.list {
            if read.is_of_own_row(with) {
                self.row_reads
                    .entry(read.array)
                    .or_default()
                    .push(read.result);
            } else {
                self.whole_uses.insert(read.array);
            }
        }
        self.links.push(link);
    }
}

fn as_link(statement: &Statement) -> Option<&With> {
    let Op::With(with) = &statement.op else {
        return None;
    };
    let makes_arrays = with.outputs.iter().all(|output| *output == Output::Fresh);
    (makes_arrays && !with.outputs.is_empty() && statement.results.len() == with.outputs.len())
        .then_some(with)
}

/// The chains, by the first result of each link.
pub fn find_chains(function: &Function) -> FxHashMap<Value, Rc<Chain<'_>>> {
    let mut chains = FxHashMap::default();
    visit(
        &function.body,
        &function.values,
        &function.use_counts(),
        &mut chains,
    );
    chains
}

fn visit<'a>(
    region: &'a Region,
    values: &Values,
    uses: &[u32],
    chains: &mut FxHashMap<Value, Rc<Chain<'a>>>,
) {
    // Links wait for the last one, so nothing may be printed, timed or updated in the meantime.
    let is_barrier = |statement: &Statement| {
        statement.effect() != Effect::None
            || matches!(
                statement.op,
                Op::Pure(Expr::Update(..) | Expr::Resize(..)) | Op::For { .. } | Op::While { .. }
            )
    };
    for run in region.statements.split(is_barrier) {
        let makes_arrays =
            |own: &&Statement| matches!(own.op, Op::With(_) | Op::Pure(Expr::Reshape(_)));
        let mut left = run
            .iter()
            .filter(makes_arrays)
            .filter(|own| !own.results.is_empty())
            .collect_vec();
        while !left.is_empty() {
            let Some(chain) = Chain::ending(&left, uses, values).map(Rc::new) else {
                left.pop();
                continue;
            };
            chains.extend(
                chain
                    .links
                    .iter()
                    .map(|link| (link.results[0], chain.clone())),
            );
            left.retain(|own| !chains.contains_key(&own.results[0]));
        }
    }
    for statement in region
        .statements
        .iter()
        .filter(|own| !matches!(own.op, Op::With(_)))
    {
        statement
            .op
            .regions()
            .for_each(|inner| visit(inner, values, uses, chains));
    }
}
