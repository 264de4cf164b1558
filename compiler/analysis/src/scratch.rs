//! Whether each iteration of a loop writes the elements of an array before it reads them.
//!
//! A certain write *covers* those instances of a read for which it has an earlier instance at the same element. Its
//! subscripts give that instance as affine forms of the read's, so each cover is a conjunction of inequalities. The read
//! is *exposed* if its domain has a point outside all the covers.

use itertools::Itertools;
use saccade_ir::*;

use crate::polyhedra::is_zero;
use crate::{Access, Dependences, Loop};

const MOST_COVERS: usize = 32;

impl Dependences<'_> {
    /// Whether no read of the variable sees what it held as the iteration began.
    pub fn is_scratch(&self, variable: usize, extents: &[Value]) -> bool {
        self.accesses.reads(variable).all(|read| {
            let covers = self.all_covers(read);
            // A selection is in range.
            let within = read.subscripts.iter().zip(extents);
            let within = within.flat_map(|(at, &extent)| {
                [at.clone(), self.values.affine(extent) - at.clone() - 1]
            });
            !self.is_exposed(
                self.domain(read).iter().cloned().chain(within).collect(),
                &covers,
            )
        })
    }

    /// Whether no read of the variable sees what an earlier iteration wrote.
    pub fn hands_nothing_on(&self, variable: usize) -> bool {
        let earlier = |form: &Affine| self.shadowed(form, &self.inside);
        self.accesses.reads(variable).all(|read| {
            let covers = self.all_covers(read);
            self.accesses.writes(variable).all(|write| {
                let subscripts = read.subscripts.iter().zip(&write.subscripts);
                let system = subscripts
                    .flat_map(|(wanted, written)| is_zero(wanted.clone() - earlier(written)))
                    .chain(self.domain(read).iter().cloned())
                    .chain(self.domain(write).iter().map(earlier))
                    .chain([-self.distance(0) - 1]);
                !self.is_exposed(system.collect(), &covers)
            })
        })
    }

    /// Whether the loop is sure to write every element of the variable.
    pub fn writes_all(&self, root: Loop, variable: usize, extents: &[Value]) -> bool {
        // Variables that no value has stand for the subscripts of any element.
        let subscripts = (0..extents.len())
            .map(|axis| Affine::atom(Value(u32::MAX - axis as u32)))
            .collect_vec();
        let within = subscripts
            .iter()
            .zip(extents)
            .flat_map(|(at, &extent)| [at.clone(), self.values.affine(extent) - at.clone() - 1]);
        let within = within.collect_vec();
        let covers = self.accesses.writes(variable).filter_map(|write| {
            let write = Access {
                loops: [&[(root.index(), true)], &write.loops[..]].concat(),
                ..write.clone()
            };
            let is_fixed = |atom: Value| {
                write.loops.iter().any(|own| own.0 == atom) || !self.inside.contains(&atom)
            };
            if !write
                .subscripts
                .iter()
                .chain(&write.domain)
                .flat_map(Affine::atoms)
                .all(is_fixed)
            {
                return None;
            }
            let element = Access {
                subscripts: subscripts.clone(),
                domain: within.clone(),
                loops: Vec::new(),
                ..write.clone()
            };
            self.instance(&write, &element).map(|(_, cover)| cover)
        });
        let covers = covers.take(MOST_COVERS).collect_vec();
        !covers.is_empty() && !self.is_exposed(within, &covers)
    }

    fn is_exposed(&self, domain: Vec<Affine>, covers: &[Vec<Affine>]) -> bool {
        if !self.may_hold(domain.iter().cloned()) {
            return false;
        }
        let Some((cover, others)) = covers.split_first() else {
            return true;
        };
        (0..cover.len()).any(|broken| {
            let outside = cover[..broken]
                .iter()
                .cloned()
                .chain([-cover[broken].clone() - 1]);
            self.is_exposed(domain.iter().cloned().chain(outside).collect(), others)
        })
    }

    fn all_covers(&self, read: &Access) -> Vec<Vec<Affine>> {
        let writes = self.accesses.writes(read.variable);
        let covers = writes.flat_map(|write| self.covers(write, read));
        covers.take(MOST_COVERS).collect()
    }

    /// One cover for each level at which the write may come first.
    fn covers(&self, write: &Access, read: &Access) -> Vec<Vec<Affine>> {
        let Some((instance, mut cover)) = self.instance(write, read) else {
            return Vec::new();
        };
        let mut covers = Vec::new();
        let common = write
            .loops
            .iter()
            .zip(&read.loops)
            .take_while(|(a, b)| a == b);
        for (level, (&(index, is_sequential), _)) in common.enumerate() {
            // A with-loop's body sees the old array, and one that is private to it is none of the root's.
            if !is_sequential {
                return covers;
            }
            let lead = Affine::atom(index) - instance[level].clone();
            covers.push(cover.iter().cloned().chain([lead.clone() - 1]).collect());
            cover.extend(is_zero(lead));
        }
        if write.number < read.number {
            covers.push(cover);
        }
        covers
    }

    /// The indices at which the write hits the read's element, and the conditions under which it does.
    fn instance(&self, write: &Access, read: &Access) -> Option<(Vec<Affine>, Vec<Affine>)> {
        let is_own = |atom: Value| write.loops.iter().any(|own| own.0 == atom);
        let is_affine = |form: &Affine| {
            form.atoms()
                .all(|atom| is_own(atom) || !self.nested.contains(&atom))
        };
        if !write.is_certain
            || write.subscripts.len() > read.subscripts.len()
            || !write.subscripts.iter().chain(&write.domain).all(is_affine)
        {
            return None;
        }
        let mut instance = Vec::new();
        for own @ &(index, _) in &write.loops {
            let mut solved =
                write
                    .subscripts
                    .iter()
                    .zip(&read.subscripts)
                    .filter_map(|(written, wanted)| {
                        let (sign, rest) = (written.coefficient(index), written.without(index));
                        let is_alone = sign.abs() == 1 && !rest.atoms().any(is_own);
                        if is_alone {
                            Some((wanted.clone() - rest) * sign)
                        } else {
                            None
                        }
                    });
            // Where the subscripts leave a choice, the read's own iteration or else the first will do.
            let first = write.domain.iter().find(|fact| {
                fact.coefficient(index) == 1 && !fact.without(index).atoms().any(is_own)
            });
            let chosen = if read.loops.contains(own) {
                Some(Affine::atom(index))
            } else {
                first.map(|fact| -fact.without(index))
            };
            instance.push(solved.next().or(chosen)?);
        }
        let at_instance = |form: &Affine| {
            let indices = write.loops.iter().map(|own| own.0);
            let rest = indices
                .clone()
                .fold(form.clone(), |rest, index| rest.without(index));
            indices.zip(&instance).fold(rest, |sum, (index, at)| {
                sum.plus_scaled(at, form.coefficient(index))
            })
        };
        let meets = write.subscripts.iter().zip(&read.subscripts);
        let meets =
            meets.flat_map(|(written, wanted)| is_zero(at_instance(written) - wanted.clone()));
        let conditions = write.domain.iter().map(at_instance).chain(meets);
        let conditions = conditions.filter(|form| {
            form.as_constant().is_none_or(|constant| constant < 0) && !read.domain.contains(form)
        });
        let conditions = conditions.collect();
        Some((instance, conditions))
    }
}
