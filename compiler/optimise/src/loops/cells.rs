//! Keeps array elements in scalars while a loop works on them.
//!
//!     for (k ..) c[i,j] += a[i,k] * b[k,j];        ==>   s = c[i,j]; for (k ..) s += a[i,k] * b[k,j]; c[i,j] = s;
//!     for (j ..) if (x[j] < d[j]) d[j] = x[j];     ==>   for (j ..) d[j] = x[j] < d[j] ? x[j] : d[j];
//!
//! A *cell* is an element that the code writes under subscripts which do not change within it. The code is a whole loop
//! in the first case, and one iteration in the second. Legal when every access of the array either that may follow a write has
//! its subscripts, or is proved to be of another element. Each read then gets the value that the last write left, and the
//! other elements can be read from the array as it was. Pays as each element is stored once, at the end.

use itertools::Itertools;
use saccade_analysis::{Access, Dependences, Loop};
use saccade_ir::*;

use super::Nest;
use crate::pass::Pass;

const MOST_CELLS: usize = 32;

struct Cells<'n, 'a> {
    nest: &'n Nest<'a>,
    variable: usize,
    /// A write of each cell.
    cells: Vec<&'n Access<'a>>,
    /// The code writes other elements too, so it goes on carrying the array.
    keeps_array: bool,
}

impl<'n, 'a> Cells<'n, 'a> {
    fn find(
        nest: &'n Nest<'a>,
        variable: usize,
        values: &Values,
        is_cell: impl Fn(&Access) -> bool,
        may_meet: impl Fn(&Access, &Access) -> bool,
    ) -> Option<Self> {
        let accesses = &nest.dependences.accesses;
        let writes = accesses.writes(variable).filter(|write| is_cell(write));
        let keeps_array = !accesses.writes(variable).all(&is_cell);
        let cells = writes
            .clone()
            .unique_by(|write| &write.subscripts)
            .collect_vec();
        let is_settled = |access: &Access| {
            let is_apart =
                |write: &Access| write.subscripts == access.subscripts || !may_meet(write, access);
            let is_own = cells
                .iter()
                .any(|cell| cell.subscripts == access.subscripts);
            let is_selection = matches!(access.statement.op, Op::Pure(Expr::Slice(..))) && !is_own;
            (access.is_of_element(values) || is_selection || keeps_array && !is_own)
                && writes.clone().all(is_apart)
        };
        // A cell is stored even where no write of it ran, so it must differ from the others whatever the conditions.
        let are_distinct = cells.iter().tuple_combinations().all(|(a, b)| {
            let mut gaps = a
                .subscripts
                .iter()
                .zip(&b.subscripts)
                .map(|(a, b)| a.clone() - b.clone());
            gaps.any(|gap| nest.dependences.is_never_zero(&gap))
                || [a, b].iter().all(|write| {
                    write.is_certain && write.loops.is_empty() && write.domain.len() == 2
                })
        });
        let fits = (1..=MOST_CELLS).contains(&cells.len())
            && are_distinct
            && accesses.of_variable(variable).all(is_settled);
        if fits {
            Some(Self {
                nest,
                variable,
                cells,
                keeps_array,
            })
        } else {
            None
        }
    }

    /// The operator, if the code goes on carrying an array that it only folds into. The cells then start from nothing, so
    /// that a loop around this one still sees each read beside its write.
    fn reducer(&self, pass: &Pass) -> Option<BinaryOp> {
        let accesses = self.nest.dependences.accesses.of_variable(self.variable);
        let op = accesses
            .map(|access| access.reduction)
            .all_equal_value()
            .ok()??;
        let element = pass.values.element(self.nest.root.inits[self.variable]);
        // `x > best ? x : best` passes over a NaN, which `max` would not.
        let is_exact = !(element.is_real() && op.is_idempotent());
        let applies =
            self.keeps_array && is_exact && Dependences::may_regroup(op, element, pass.settings);
        if applies { Some(op) } else { None }
    }

    fn is_version(&self, value: Value) -> bool {
        self.nest.dependences.accesses.variable_of(value) == Some(self.variable)
    }

    /// Whether the value is a version that the new code does without.
    fn is_dropped(&self, value: Value) -> bool {
        !self.keeps_array && self.is_version(value)
    }

    fn cell_of(&self, statement: &Statement) -> Option<usize> {
        let mut accesses = self.nest.dependences.accesses.of_variable(self.variable);
        let access = accesses.find(|access| std::ptr::eq(access.statement, statement))?;
        self.cells
            .iter()
            .position(|cell| cell.subscripts == access.subscripts)
    }

    fn index(&self, pass: &mut Pass<'a>, cell: usize) -> Vec<Value> {
        self.cells[cell]
            .subscripts
            .iter()
            .map(|form| pass.copier.form(form))
            .collect()
    }

    /// Builds a statement with the cells in `held`. Unless it is kept, all versions of the array stand for the array as it was.
    fn build(&self, pass: &mut Pass<'a>, statement: &'a Statement, held: &mut Vec<Value>) {
        pass.builder().site = statement.site;
        let others = |values: &[Value]| {
            values
                .iter()
                .copied()
                .filter(|&value| !self.is_dropped(value))
                .collect_vec()
        };
        let changes = statement
            .results
            .iter()
            .any(|&result| self.is_version(result));
        let results = match &statement.op {
            Op::Pure(Expr::Update(array, _, new))
                if changes && self.cell_of(statement).is_some() =>
            {
                held[self.cell_of(statement).expect("it is of a cell")] = pass.copier.value(*new);
                let unchanged = pass.copier.value(*array);
                return pass.copier.bind(statement.results[0], unchanged);
            }
            Op::If {
                condition,
                then,
                otherwise,
            } if changes => {
                let condition = pass.copier.value(*condition);
                pass.choose(condition, |pass, truth| {
                    self.region(pass, if truth { then } else { otherwise }, held.clone())
                })
            }
            Op::For { inits, body, .. } | Op::While { inits, body } if changes => {
                let carried = statement.op.carried();
                let kept = inits
                    .iter()
                    .zip(carried)
                    .filter(|pair| !self.is_dropped(*pair.1))
                    .map(|pair| *pair.0);
                let inits = [pass.copier.values(&kept.collect_vec()), held.clone()].concat();
                pass.loop_like(&statement.op, inits, |pass| {
                    pass.copier.params(&others(carried));
                    let builder = pass.builder();
                    let params = held
                        .iter()
                        .map(|&cell| builder.param(builder.ty(cell).clone()))
                        .collect();
                    self.region(pass, body, params)
                })
            }
            _ => {
                return pass.locally(|pass| {
                    statement.walk(&mut |read| {
                        if matches!(read.op, Op::Pure(Expr::Sel(array, _)) if self.is_version(array))
                            && let Some(cell) = self.cell_of(read)
                        {
                            pass.replace_by(read.results[0], held[cell]);
                        }
                    });
                    pass.statement(statement);
                });
            }
        };
        let (own, cells) = results.split_at(results.len() - held.len());
        pass.bind_with_types_to(&others(&statement.results), own);
        *held = cells.to_vec();
    }

    /// Gives the region's other results, and then the cells.
    fn region(&self, pass: &mut Pass<'a>, region: &'a Region, mut held: Vec<Value>) -> Vec<Value> {
        region
            .statements
            .iter()
            .for_each(|statement| self.build(pass, statement, &mut held));
        let others = region
            .results
            .iter()
            .filter(|&&result| !self.is_dropped(result));
        others
            .map(|&result| pass.copier.value(result))
            .chain(held)
            .collect()
    }
}

/// Holds the elements that all iterations share in scalars around the loop.
pub fn promote<'a>(pass: &mut Pass<'a>, nest: &Nest<'a>) -> bool {
    let (root, dependences) = (nest.root, &nest.dependences);
    let is_fixed = |write: &Access| {
        write.is_of_element(pass.values)
            && write
                .subscripts
                .iter()
                .flat_map(Affine::atoms)
                .all(|atom| nest.is_invariant(atom))
    };
    // A cell is stored, and stands for its element, even where its write never runs.
    let may_meet = |write: &Access, other: &Access| {
        if other.writes {
            dependences.may_touch(other, &write.subscripts)
        } else {
            dependences.may_meet_when(write, other, &[])
        }
    };
    let found = dependences
        .accesses
        .regular()
        .find_map(|variable| Cells::find(nest, variable, pass.values, is_fixed, may_meet));
    let Some(cells) = found.filter(|_| root.has_fixed_shapes(pass.values)) else {
        return false;
    };
    let differ = |(a, b): (&&Access, &&Access)| {
        a.subscripts
            .iter()
            .zip(&b.subscripts)
            .any(|(a, b)| a.terms == b.terms && a != b)
    };
    if !cells.cells.iter().tuple_combinations().all(differ) {
        return false;
    }
    let mut array = pass.copier.value(root.inits[cells.variable]);
    let indices = (0..cells.cells.len())
        .map(|cell| cells.index(pass, cell))
        .collect_vec();
    let reducer = cells.reducer(pass);
    let start = |index: &Vec<Value>| match reducer {
        Some(op) => {
            let builder = pass.builder();
            builder.identity(op, builder.element(array))
        }
        None => pass.read_if_within(array, index),
    };
    let mut held = indices.iter().map(start).collect_vec();
    nest.bind_versions(pass, cells.variable, array);
    cells.build(pass, root.statement, &mut held);
    if cells.keeps_array {
        array = pass.copier.value(root.statement.results[cells.variable]);
    }
    for (index, element) in indices.iter().zip(held) {
        let exists = pass.is_within(array, index);
        let store = |builder: &mut Builder| {
            let element = reducer.map_or(element, |op| {
                let old = builder.sel(array, index);
                builder.binary(op, old, element)
            });
            vec![builder.update(array, index, element)]
        };
        array = pass.builder().choose(exists, store, |_| vec![array])[0];
    }
    pass.copier
        .bind(root.statement.results[cells.variable], array);
    pass.remarks.add(
        root.site(),
        "the element that it updates is kept in a scalar",
    );
    true
}

/// Holds the elements that one iteration writes in scalars, and stores them as it ends.
pub fn store_once<'a>(pass: &mut Pass<'a>, nest: &Nest<'a>) -> bool {
    let (root, dependences) = (nest.root, &nest.dependences);
    let is_plain =
        |access: &Access| std::ptr::eq(access.statement, &root.body.statements[access.position]);
    let gains = |&variable: &usize| {
        let (accesses, writes) = (
            dependences.accesses.of_variable(variable),
            dependences.accesses.writes(variable),
        );
        let is_repeated = |write: &Access| {
            accesses
                .clone()
                .any(|later| later.number > write.number && later.subscripts == write.subscripts)
        };
        // Its branch would stay, and a scattered store that changes nothing still dirties a cache line.
        let is_scattered_with_others = |write: &Access| {
            let mut results = root.body.statements[write.position].results.iter();
            !write.is_certain
                && write.reduction.is_none()
                && !write.subscripts.iter().all(|form| nest.is_linear(form))
                && results.any(|&result| {
                    let other = dependences.accesses.variable_of(result);
                    other.is_some_and(|other| other != variable)
                })
        };
        !writes.clone().all(is_scattered_with_others)
            && writes.clone().all(|write| {
                write
                    .subscripts
                    .iter()
                    .flat_map(Affine::atoms)
                    .all(|atom| is_early(nest, atom))
            })
            && writes
                .clone()
                .any(|write| !is_plain(write) || is_repeated(write))
    };
    let may_meet = |write: &Access, other: &Access| {
        let shares_a_loop = other
            .loops
            .first()
            .is_some_and(|outermost| write.loops.first() == Some(outermost));
        let may_follow = other.number > write.number || shares_a_loop || is_in_while(root, write);
        (other.writes || may_follow) && dependences.may_meet_together(write, other)
    };
    let candidates = dependences.accesses.regular().filter(gains).collect_vec();
    candidates.into_iter().any(|variable| {
        let cells = Cells::find(nest, variable, pass.values, |_| true, may_meet)
            .filter(|_| root.has_fixed_shapes(pass.values));
        cells.is_some_and(|cells| rebuild_with_cells(pass, &cells))
    })
}

fn is_in_while(root: Loop, access: &Access) -> bool {
    let mut found = false;
    root.body.statements[access.position]
        .walk(&mut |statement| found |= matches!(statement.op, Op::While { .. }));
    found
}

/// Whether an atom of a subscript is known as an iteration starts.
fn is_early(nest: &Nest, atom: Value) -> bool {
    let first_use = nest.dependences.accesses.list.iter().find(|access| {
        access
            .subscripts
            .iter()
            .any(|form| form.coefficient(atom) != 0)
    });
    let before = &nest.root.body.statements[..first_use.map_or(0, |access| access.position)];
    atom == nest.root.index()
        || nest.is_invariant(atom)
        || before
            .iter()
            .any(|statement| statement.results.contains(&atom))
}

fn rebuild_with_cells<'a>(pass: &mut Pass<'a>, cells: &Cells<'_, 'a>) -> bool {
    let (nest, root, variable) = (cells.nest, cells.nest.root, cells.variable);
    let (axis, inits) = (pass.copier.axis(root.axis), pass.copier.values(root.inits));
    let index = pass.builder().open_loop(&[axis])[0];
    pass.copier.bind(root.index(), index);
    pass.copier.params(root.carried());
    let mut array = pass.copier.value(root.carried()[variable]);
    nest.bind_versions(pass, variable, array);
    let zero = Literal::zero(pass.builder().element(array));
    let mut held = vec![pass.builder().literal(zero); cells.cells.len()];
    let mut indices = vec![None; cells.cells.len()];
    for (position, statement) in root.body.statements.iter().enumerate() {
        for access in nest
            .dependences
            .accesses
            .of_variable(variable)
            .filter(|access| access.position == position)
        {
            let Some(cell) = cells
                .cell_of(access.statement)
                .filter(|&cell| indices[cell].is_none())
            else {
                continue;
            };
            let index = cells.index(pass, cell);
            // An access that is sure to happen here has had its check; any other must be proved to be in range.
            let exists = pass.is_within(array, &index);
            if !std::ptr::eq(access.statement, statement)
                && pass.builder().decide(exists) != Some(true)
            {
                pass.builder().close(Vec::new());
                return false;
            }
            held[cell] = pass.builder().sel(array, &index);
            indices[cell] = Some(index);
        }
        cells.build(pass, statement, &mut held);
    }
    for ((index, element), write) in indices.into_iter().flatten().zip(held).zip(&cells.cells) {
        pass.builder().site = write.site;
        array = pass.builder().update(array, &index, element);
    }
    let mut next = pass.copier.values(&root.body.results);
    next[variable] = array;
    let builder = pass.builder();
    builder.site = root.site();
    let body = builder.close(next);
    let results = builder.push_loop(Op::For { axis, inits, body });
    pass.copier.bind_all(&root.statement.results, &results);
    pass.remarks
        .add(root.site(), "each element is stored once in an iteration");
    true
}

/// Drops an update that only serves to be overwritten by the next.
pub fn drop_overwritten<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Op::Pure(Expr::Update(array, ..)) = statement.op else {
        return false;
    };
    let result = statement.results[0];
    if pass.uses[result.index()] != 1 {
        return false;
    }
    let timeline = pass.timeline();
    let (Some(&[user]), Some(own)) = (timeline.users(result).as_deref(), timeline.maker(result))
    else {
        return false;
    };
    let (user, own) = (&timeline.moments[user], &timeline.moments[own]);
    let is_overwritten = match (&statement.op, &user.statement.op) {
        (Op::Pure(Expr::Update(_, first, _)), Op::Pure(Expr::Update(base, second, _))) => {
            *base == result && first == second
        }
        _ => false,
    };
    if !is_overwritten || user.parent != own.parent {
        return false;
    }
    let array = pass.copier.value(array);
    pass.copier.bind(result, array);
    true
}
