//! Finds loops in which a row's next state depends only on itself and on the iteration's pivot row.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_analysis::{Selections, overwritten_selections};
use saccade_ir::*;

const MOST_STAGES: usize = 4;

pub struct Elimination<'a> {
    pub steps: Vec<(&'a Statement, Role<'a>)>,
    /// The array before the first stage of an iteration, and after each.
    pub states: Vec<Value>,
    /// The pivot row is the iteration plus this.
    pub offset: i64,
    pub reads: Vec<Read>,
}

/// What a statement of the loop's body does.
#[derive(Clone, Copy)]
pub enum Role<'a> {
    /// Cheap work on the pivot row, which each row does again.
    Scalar,
    /// Makes an array from the pivot row, for all rows to share.
    Shared,
    /// Makes an array with a cell for each row, such as the multipliers.
    Column(&'a With),
    /// Makes the next state.
    Stage(&'a With, Manner),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Fresh,
    InPlace,
    /// An update that reads elements of its row after it has written them.
    FromCopy,
}

/// A selection from a state or a column.
pub struct Read {
    pub result: Value,
    pub array: Value,
    pub is_of_pivot: bool,
}

impl<'a> Elimination<'a> {
    pub fn find(body: &'a Region, values: &Values) -> Option<Self> {
        let &[iteration, mut state] = &body.params[..] else {
            return None;
        };
        let (&rows, inside) = (values.extents(state).first()?, body.defined());
        if values.extents(state).len() < 2 || body.effect() != Effect::None || body.has_call() {
            return None;
        }
        let mut found = Self {
            steps: Vec::new(),
            states: vec![state],
            offset: 0,
            reads: Vec::new(),
        };
        let (mut by_rows, mut offsets) = (FxHashSet::from_iter([state]), Vec::new());
        for statement in &body.statements {
            let with = if let Op::With(with) = &statement.op {
                Some(&**with)
            } else {
                None
            };
            let selections = Selections::of_statement(statement, &|array| by_rows.contains(&array));
            let update = with.filter(|with| with.outputs == [Output::Into(state)]);
            let is_update = update.is_some();
            if selections.whole_uses.len() != usize::from(is_update) {
                return None;
            }
            let overwritten =
                update.map(|with| overwritten_selections(statement, with, state, values));
            let (mut reads_own_row, mut manner) = (
                false,
                if is_update {
                    Manner::InPlace
                } else {
                    Manner::Fresh
                },
            );
            for read in selections.list {
                let (result, array) = (read.result, read.array);
                let own = with.filter(|with| read.is_of_own_row(with));
                if array != state && found.states.contains(&array) {
                    return None;
                }
                if own.is_some()
                    && overwritten
                        .as_ref()
                        .is_some_and(|reads| reads.contains(&result))
                {
                    manner = Manner::FromCopy;
                }
                if own.is_none() {
                    let offset = read.rows_past(iteration, values);
                    offsets.push(offset.filter(|_| array == state)?);
                }
                reads_own_row |= own.is_some();
                found.reads.push(Read {
                    result,
                    array,
                    is_of_pivot: own.is_none(),
                });
            }
            let Some(with) = with else {
                let is_dear = |code: &Statement| {
                    code.op.is_loop()
                        || code
                            .results
                            .iter()
                            .any(|&result| values.ty(result).is_counted())
                };
                if is_dear(statement) || statement.op.regions().any(|region| region.any(&is_dear)) {
                    return None;
                }
                found.steps.push((statement, Role::Scalar));
                continue;
            };
            let &[result] = &statement.results[..] else {
                return None;
            };
            let extents = values.extents(result);
            let role = match is_update || with.outputs == [Output::Fresh] {
                false => return None,
                true if extents.iter().any(|extent| inside.contains(extent)) => return None,
                true if is_update || reads_own_row && extents == values.extents(state) => {
                    Role::Stage(with, manner)
                }
                true if !reads_own_row => Role::Shared,
                true => (extents[0] == rows).then_some(Role::Column(with))?,
            };
            if let Role::Stage(..) = role {
                let is_steady = |end: Value| {
                    values
                        .affine(end)
                        .atoms()
                        .all(|atom| atom == iteration || !inside.contains(&atom))
                };
                let rows = with.axes[0];
                if values.element(result) != values.element(state)
                    || !is_steady(rows.lower)
                    || !is_steady(rows.upper)
                {
                    return None;
                }
                state = result;
                found.states.push(state);
            }
            by_rows.extend((!matches!(role, Role::Shared)).then_some(result));
            found.steps.push((statement, role));
        }
        found.offset = offsets.into_iter().all_equal_value().ok()?;
        // A loop that updates a row at a time has nothing to tile.
        let has_many_rows = |(_, role): &(&Statement, Role)| matches!(role, Role::Stage(with, _) if values.static_length(with.axes[0]) != Some(1));
        let fits = body.results == [state]
            && found.states.len() <= MOST_STAGES + 1
            && found.steps.iter().any(has_many_rows);
        fits.then_some(found)
    }

    /// The results of the with-loops that are built a row at a time, or within the loop over rows.
    pub fn members(&self) -> impl Iterator<Item = Value> {
        self.steps
            .iter()
            .filter(|step| !matches!(step.1, Role::Scalar))
            .map(|step| step.0.results[0])
    }
}
