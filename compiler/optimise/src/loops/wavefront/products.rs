//! The reductions of a nest that are a contraction over a tile, for the part of their range that reads other tiles.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_analysis::{Access, Dependences};
use saccade_ir::*;

use crate::loops::Nest;
use crate::pass::Pass;

const MOST_OPERATIONS: usize = 24;

pub struct Product<'n, 'a> {
    nest: &'n Nest<'a>,
    pub write: &'n Access<'a>,
    /// The indices that give the write's row and column, and the one that is reduced over.
    own: [Value; 2],
    pub reduced: Value,
    pub op: BinaryOp,
    term: Term,
    /// The fold that makes the total, unless the element itself takes in one term at a time.
    pub fold: Option<&'a Statement>,
    /// When a term is taken in.
    domain: Vec<Affine>,
    /// For each read of the matrix, the axis along which it moves with the reduced index, and by how much it leads it.
    reads: Vec<(usize, Affine)>,
    /// The values in the term that other writes have stored, with those writes. They are read back from the matrix.
    stored: Vec<(Value, &'n Access<'a>)>,
}

#[derive(Clone, Copy)]
enum Term {
    Plain(Value),
    Negated(Value),
    Product(Value, Value),
}

/// The terms of a tile that have been taken out.
pub struct Totals {
    pub range: Axis,
    pub exist: Value,
    /// One for each element of the tile, if they exist.
    pub array: Value,
}

impl<'n, 'a> Product<'n, 'a> {
    pub fn shares_its_fold_with(&self, other: &Self) -> bool {
        self.fold
            .zip(other.fold)
            .is_some_and(|(a, b)| std::ptr::eq(a, b))
    }

    /// Whether all its reads of the matrix move along this axis.
    pub fn runs_along(&self, axis: usize) -> bool {
        self.reads.iter().all(|read| read.0 == axis)
    }

    pub fn find(
        nest: &'n Nest<'a>,
        write: &'n Access<'a>,
        sources: &FxHashSet<Value>,
        stores: &[(Value, &'n Access<'a>)],
        values: &Values,
        settings: &Settings,
    ) -> Option<Self> {
        let accesses = &nest.dependences.accesses;
        // A value that is only computed from an index, as `j / 2` is, does not range over the tile by itself.
        let is_index = |atom: Value| {
            atom == nest.root.index() || write.loops.iter().any(|around| around.0 == atom)
        };
        let index_of = |form: &Affine| {
            form.terms
                .iter()
                .filter(|term| !nest.is_invariant(term.0))
                .exactly_one()
                .ok()
                .filter(|term| is_index(term.0) && term.1.abs() == 1)
                .map(|term| term.0)
        };
        let own = [
            index_of(&write.subscripts[0])?,
            index_of(&write.subscripts[1])?,
        ];
        let mut folds = Vec::new();
        nest.root.body.walk(&mut |statement| match &statement.op {
            Op::With(with) if with.axes.len() == 1 && sources.contains(&statement.results[0]) => {
                folds.push((statement, &**with))
            }
            _ => {}
        });
        let by_fold = folds.into_iter().find_map(|(statement, with)| {
            let [Output::Fold(op, _)] = with.outputs[..] else {
                return None;
            };
            let index = with.body.params[0];
            let read = accesses
                .reads(0)
                .find(|read| read.loops.last().is_some_and(|inner| inner.0 == index))?;
            if !own.iter().all(|&own| {
                own == nest.root.index() || read.loops.iter().any(|around| around.0 == own)
            }) || !read.is_certain
            {
                return None;
            }
            let domain = [write.domain.clone(), read.domain.clone()].concat();
            let term = Term::Plain(with.body.results[0]);
            Self {
                nest,
                write,
                own,
                reduced: index,
                op,
                term,
                fold: Some(statement),
                domain,
                reads: Vec::new(),
                stored: Vec::new(),
            }
            .completed(stores, values, settings)
        });
        by_fold.or_else(|| {
            Self::in_place(nest, write, own, values)?.completed(stores, values, settings)
        })
    }

    /// The terms are taken in ahead of all else, so nothing else may read or write the element before one of them.
    fn in_place(
        nest: &'n Nest<'a>,
        write: &'n Access<'a>,
        own: [Value; 2],
        values: &Values,
    ) -> Option<Self> {
        let (dependences, op) = (&nest.dependences, write.reduction?);
        let sequential = write
            .loops
            .iter()
            .filter(|inner| inner.1)
            .map(|inner| inner.0)
            .chain([nest.root.index()]);
        let reduced = sequential
            .filter(|index| !own.contains(index))
            .exactly_one()
            .ok()?;
        let element = match &write.statement.op {
            Op::With(with) => with.body.results[0],
            &Op::Pure(Expr::Update(_, _, new)) => new,
            _ => return None,
        };
        let is_own = |value: Value| {
            dependences.accesses.reads(0).any(|read| {
                read.statement.results == [value] && read.subscripts == write.subscripts
            })
        };
        let (old, term) = match *values.definition(element)? {
            Expr::MulAdd(a, b, old) if is_own(old) => (old, Term::Product(a, b)),
            Expr::Binary(BinaryOp::Sub, old, term) if is_own(old) => (old, Term::Negated(term)),
            Expr::Binary(_, old, term) | Expr::Binary(_, term, old) if is_own(old) => {
                (old, Term::Plain(term))
            }
            _ => return None,
        };
        let accesses = &dependences.accesses;
        let reads = accesses
            .reads(0)
            .filter(|read| read.statement.results != [old]);
        let writes = accesses
            .writes(0)
            .filter(|other| other.number != write.number);
        if reads
            .chain(writes)
            .any(|other| dependences.may_follow(other, write))
        {
            return None;
        }
        Some(Self {
            nest,
            write,
            own,
            reduced,
            op,
            term,
            fold: None,
            domain: write.domain.clone(),
            reads: Vec::new(),
            stored: Vec::new(),
        })
    }

    /// Lists the reads, if the term can be computed from the three indices and needs them all.
    fn completed(
        mut self,
        stores: &[(Value, &'n Access<'a>)],
        values: &Values,
        settings: &Settings,
    ) -> Option<Self> {
        let (nest, indices) = (self.nest, [self.own[0], self.own[1], self.reduced]);
        let mut pending = match self.term {
            Term::Plain(term) | Term::Negated(term) => vec![term],
            Term::Product(a, b) => vec![a, b],
        };
        let (scalar, mut seen) = (values.element(pending[0]), FxHashSet::default());
        while let Some(value) = pending.pop() {
            if nest.is_invariant(value) || !seen.insert(value) || indices.contains(&value) {
                continue;
            }
            if let Some(&(_, store)) = stores
                .iter()
                .find(|(stored, store)| *stored == value && store.number != self.write.number)
            {
                self.stored.push((value, store));
                self.add_read(&store.subscripts)?;
                let is_known = |atom: Value| indices.contains(&atom) || nest.is_invariant(atom);
                if !store
                    .subscripts
                    .iter()
                    .flat_map(Affine::atoms)
                    .all(is_known)
                {
                    return None;
                }
                pending.extend(store.subscripts.iter().flat_map(Affine::atoms));
                continue;
            }
            match values.definition(value)? {
                _ if seen.len() > MOST_OPERATIONS || values.ty(value).is_counted() => return None,
                Expr::Sel(array, subscripts)
                    if nest.dependences.accesses.variable_of(*array).is_some() =>
                {
                    self.add_read(&subscripts.iter().map(|&at| values.affine(at)).collect_vec())?;
                    pending.extend(subscripts);
                }
                expr => expr.for_each_operand(|operand| pending.push(operand)),
            }
        }
        // The index of an axis of length one is bounded, but never used.
        let is_unused =
            |atom: Value| self.write.loops.contains(&(atom, false)) && !indices.contains(&atom);
        self.domain = self
            .domain
            .iter()
            .filter(|fact| !fact.atoms().any(is_unused))
            .unique()
            .cloned()
            .collect();
        let is_affine = |fact: &Affine| {
            fact.coefficient(self.reduced).abs() <= 1
                && fact
                    .atoms()
                    .all(|atom| indices.contains(&atom) || nest.is_invariant(atom))
        };
        let fits = indices.iter().all_unique()
            && indices.iter().all(|index| seen.contains(index))
            && self.domain.iter().all(is_affine)
            && Dependences::may_regroup(self.op, scalar, settings);
        if fits { Some(self) } else { None }
    }

    /// Fails unless the read moves along one axis with the reduced index.
    fn add_read(&mut self, subscripts: &[Affine]) -> Option<()> {
        let axis = subscripts
            .iter()
            .positions(|form| form.coefficient(self.reduced) != 0)
            .exactly_one()
            .ok()?;
        let lead = subscripts[axis].clone() - Affine::atom(self.reduced);
        if !lead.atoms().all(|atom| self.nest.is_invariant(atom)) {
            return None;
        }
        self.reads.push((axis, lead));
        Some(())
    }

    /// Binds the write's indices to those that give this row and column.
    fn place(&self, pass: &mut Pass<'a>, at: [Value; 2]) {
        for ((&index, form), at) in self.own.iter().zip(&self.write.subscripts).zip(at) {
            let rest = pass.copier.form(&form.without(index));
            let offset = pass.builder().sub(at, rest);
            let own = pass.builder().times(offset, form.coefficient(index));
            pass.copier.bind(index, own);
        }
    }

    /// The least value of a form over the tile.
    fn least(&self, pass: &mut Pass<'a>, form: &Affine, tile: [Axis; 2]) -> Value {
        let corner = [0, 1].map(|axis| {
            let slope = form.coefficient(self.own[axis])
                * self.write.subscripts[axis].coefficient(self.own[axis]);
            if slope >= 0 {
                tile[axis].lower
            } else {
                pass.builder().plus(tile[axis].upper, -1)
            }
        });
        self.place(pass, corner);
        pass.copier.form(form)
    }

    /// The part of the reduction that all elements of the tile have, and that reads only earlier tiles.
    fn common_range(&self, pass: &mut Pass<'a>, tile: [Axis; 2], ascends: [bool; 2]) -> Axis {
        let (mut lowers, mut uppers) = (Vec::new(), Vec::new());
        for fact in self
            .domain
            .iter()
            .filter(|fact| fact.coefficient(self.reduced) != 0)
        {
            let rest = self.least(pass, &fact.without(self.reduced), tile);
            match fact.coefficient(self.reduced) {
                1 => lowers.push(pass.builder().times(rest, -1)),
                _ => uppers.push(pass.builder().plus(rest, 1)),
            }
        }
        for (axis, lead) in &self.reads {
            let lead = pass.copier.form(lead);
            match ascends[*axis] {
                true => uppers.push(pass.builder().sub(tile[*axis].lower, lead)),
                false => lowers.push(pass.builder().sub(tile[*axis].upper, lead)),
            }
        }
        let builder = pass.builder();
        let lower = lowers
            .into_iter()
            .reduce(|a, b| builder.max(a, b))
            .expect("a loop has a lower bound");
        let upper = uppers
            .into_iter()
            .reduce(|a, b| builder.min(a, b))
            .expect("a loop has an upper bound");
        Axis {
            lower,
            upper: builder.max(lower, upper),
        }
    }

    fn recompute(&self, pass: &mut Pass<'a>, value: Value, matrix: Value) -> Value {
        let nest = self.nest;
        nest.bind_versions(pass, 0, matrix);
        let is_version = |value| nest.dependences.accesses.variable_of(value).is_some();
        for &(stored, store) in &self.stored {
            let index = store
                .subscripts
                .iter()
                .map(|form| pass.copier.form(form))
                .collect_vec();
            let element = pass.builder().sel(matrix, &index);
            pass.copier.bind(stored, element);
        }
        let is_stored = |value| self.stored.iter().any(|&(stored, _)| stored == value);
        pass.copier.recompute(value, &|value| {
            !nest.is_invariant(value) && !is_version(value) && !is_stored(value)
        })
    }

    /// Computes the tile's contraction. An element that the reduction does not write gets the operator's identity.
    pub fn totals(
        &self,
        pass: &mut Pass<'a>,
        matrix: Value,
        tile: [Axis; 2],
        ascends: [bool; 2],
    ) -> Totals {
        let range = self.common_range(pass, tile, ascends);
        let conditions = self
            .domain
            .iter()
            .filter(|fact| fact.coefficient(self.reduced) == 0)
            .collect_vec();
        let mut exist = vec![pass.builder().is_inhabited(&[range])];
        for &fact in &conditions {
            let least = self.least(pass, &-fact.clone(), tile);
            let builder = pass.builder();
            exist.push(builder.non_negative(-builder.affine(least)));
        }
        // A condition on one index becomes a bound, which leaves the contraction at most a triangle's.
        let mut clipped = tile;
        for (&fact, axis) in conditions
            .iter()
            .cartesian_product(0..2)
            .filter(|(fact, axis)| fact.coefficient(self.own[1 - axis]) == 0)
        {
            let (index, form) = (self.own[axis], &self.write.subscripts[axis]);
            let slope = fact.coefficient(index) * form.coefficient(index);
            if slope.abs() == 1 {
                let rest = pass.copier.form(&fact.plus_scaled(form, -slope));
                let builder = pass.builder();
                let (least, end) = (builder.times(rest, -1), builder.plus(rest, 1));
                match slope {
                    1 => clipped[axis].lower = builder.max(clipped[axis].lower, least),
                    _ => clipped[axis].upper = builder.min(clipped[axis].upper, end),
                }
            }
        }
        let builder = pass.builder();
        let exist = builder.all(exist);
        let scalar = pass.values.element(match self.term {
            Term::Plain(term) | Term::Negated(term) | Term::Product(term, _) => term,
        });
        let builder = pass.builder();
        let identity = builder.identity(self.op, scalar);
        let lengths = tile.map(|axis| builder.length(axis));
        let axes = [0, 1].map(|axis| Axis {
            lower: builder.sub(clipped[axis].lower, tile[axis].lower),
            upper: builder.sub(clipped[axis].upper, tile[axis].lower),
        });
        let array = pass.choose(exist, |pass, exist| {
            if !exist {
                return vec![
                    pass.builder()
                        .undefined(Type::Array(scalar, lengths.to_vec())),
                ];
            }
            let blank = pass.builder().tabulate(&lengths, |_, _| identity);
            let body = pass.over(&axes, |pass, offsets| {
                let at = [0, 1].map(|axis| pass.builder().add(tile[axis].lower, offsets[axis]));
                self.place(pass, at);
                let joint = conditions.iter().filter(|fact| {
                    self.own.iter().all(|&index| fact.coefficient(index) != 0)
                        || self
                            .own
                            .iter()
                            .any(|&index| fact.coefficient(index).abs() > 1)
                });
                let forms = joint.map(|fact| pass.copier.form(fact)).collect_vec();
                let builder = pass.builder();
                let holding = forms
                    .into_iter()
                    .map(|form| builder.non_negative(builder.affine(form)))
                    .collect_vec();
                let is_written = builder.all(holding);
                pass.choose(is_written, |pass, is_written| {
                    vec![if is_written {
                        self.total(pass, matrix, range, identity)
                    } else {
                        identity
                    }]
                })
            });
            pass.builder()
                .plain_with(axes.to_vec(), body, vec![Output::Into(blank)])
        });
        Totals {
            range,
            exist,
            array: array[0],
        }
    }

    fn total(&self, pass: &mut Pass<'a>, matrix: Value, range: Axis, identity: Value) -> Value {
        let body = pass.over(&[range], |pass, index| {
            pass.copier.bind(self.reduced, index[0]);
            vec![match self.term {
                Term::Plain(term) => self.recompute(pass, term, matrix),
                Term::Negated(term) => {
                    let term = self.recompute(pass, term, matrix);
                    pass.builder().unary(UnaryOp::Neg, term)
                }
                Term::Product(a, b) => {
                    let [a, b] = [a, b].map(|factor| self.recompute(pass, factor, matrix));
                    pass.builder().mul(a, b)
                }
            }]
        });
        pass.builder()
            .plain_with(vec![range], body, vec![Output::Fold(self.op, identity)])[0]
    }
}
