//! Arrays as views of storage, and the reference counts that a lowered program keeps.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use saccade_ir::{Literal, Scalar};

use crate::datum::Datum;

#[derive(Debug)]
struct Storage {
    /// `None` once it has been freed.
    elements: RefCell<Option<Vec<Literal>>>,
    count: Cell<u64>,
    /// Allocations are numbered from 1. What has no owner has 0.
    number: Cell<u64>,
}

#[derive(Clone, Debug)]
pub struct Array {
    storage: Rc<Storage>,
    offset: usize,
    pub shape: Vec<i64>,
}

fn size(shape: &[i64]) -> usize {
    assert!(
        shape.iter().all(|&extent| extent >= 0),
        "the shape {shape:?} has a negative extent"
    );
    shape.iter().product::<i64>() as usize
}

impl Array {
    pub fn uncounted(shape: Vec<i64>, elements: Vec<Literal>) -> Self {
        let storage = Storage {
            elements: RefCell::new(Some(elements)),
            count: Cell::new(1),
            number: Cell::new(0),
        };
        Self {
            storage: Rc::new(storage),
            offset: 0,
            shape,
        }
    }

    pub fn filled(shape: Vec<i64>, element: Literal) -> Self {
        let elements = vec![element; size(&shape)];
        Self::uncounted(shape, elements)
    }

    pub fn copy(&self) -> Self {
        Self::uncounted(self.shape.clone(), self.elements())
    }

    fn access<T>(&self, range: Range<usize>, with: impl FnOnce(&mut [Literal]) -> T) -> T {
        let mut elements = self.storage.elements.borrow_mut();
        with(
            &mut elements
                .as_mut()
                .expect("an array is used after its last release")[range],
        )
    }

    pub fn elements(&self) -> Vec<Literal> {
        self.access(self.range(&[]), |elements| elements.to_vec())
    }

    pub fn element(&self) -> Option<Scalar> {
        Some(self.storage.elements.borrow().as_ref()?.first()?.scalar)
    }

    fn range(&self, index: &[i64]) -> Range<usize> {
        let shape = &self.shape;
        let is_within = index.len() <= shape.len()
            && index
                .iter()
                .zip(shape)
                .all(|(at, end)| (0..*end).contains(at));
        assert!(
            is_within,
            "no check stopped the index {index:?} outside the shape {shape:?}"
        );
        let cell = index
            .iter()
            .zip(shape)
            .fold(0, |offset, (at, extent)| offset * extent + at);
        let length = size(&shape[index.len()..]);
        let start = self.offset + cell as usize * length;
        start..start + length
    }

    /// An element, or a view of a sub-array.
    pub fn get(&self, index: &[i64]) -> Datum {
        let range = self.range(index);
        match &self.shape[index.len()..] {
            [] => Datum::Scalar(self.access(range, |elements| elements[0])),
            shape => Datum::Array(Self {
                storage: self.storage.clone(),
                offset: range.start,
                shape: shape.to_vec(),
            }),
        }
    }

    pub fn set(&self, index: &[i64], cell: &Datum) {
        let range = self.range(index);
        let shape = match cell {
            Datum::Scalar(_) => &[][..],
            _ => &cell.array().shape,
        };
        assert_eq!(
            shape,
            &self.shape[index.len()..],
            "no check stopped a cell of the wrong shape"
        );
        match cell {
            Datum::Scalar(element) => self.access(range, |own| own[0] = *element),
            _ => {
                let elements = cell.array().elements();
                self.access(range, |own| own.copy_from_slice(&elements));
            }
        }
    }

    /// Only a view of a buffer, or a part of one, may leave out the last elements.
    pub fn reshaped(&self, shape: Vec<i64>, may_shrink: bool) -> Self {
        let (old, new) = (size(&self.shape), size(&shape));
        assert!(
            new == old || may_shrink && new < old,
            "the shape {:?} does not fill {shape:?}",
            self.shape
        );
        Self {
            shape,
            ..self.clone()
        }
    }
}

/// Without counts, no array is unique and none is freed.
#[derive(Default)]
pub struct Heap {
    pub keeps_counts: bool,
    allocations: u64,
    /// The allocations up to this one were made outside the present parallel loop, so they have no owner here.
    frozen: u64,
    pub live: u64,
}

impl Heap {
    pub fn own(&mut self, array: Array) -> Array {
        if self.keeps_counts {
            self.allocations += 1;
            self.live += 1;
            array.storage.number.set(self.allocations);
        }
        array
    }

    fn owner<'d>(&self, datum: &'d Datum) -> Option<&'d Storage> {
        let Datum::Array(array) = datum else {
            return None;
        };
        assert!(
            array.storage.count.get() > 0,
            "an array is counted after its last release"
        );
        Some(&*array.storage).filter(|storage| storage.number.get() > self.frozen)
    }

    pub fn is_unique(&self, datum: &Datum) -> bool {
        self.owner(datum)
            .is_some_and(|storage| storage.count.get() == 1)
    }

    pub fn retain(&self, datum: &Datum) {
        if let Some(storage) = self.owner(datum) {
            storage.count.update(|count| count + 1);
        }
    }

    pub fn release(&mut self, datum: &Datum) {
        if let Some(storage) = self.owner(datum) {
            storage.count.update(|count| count - 1);
            if storage.count.get() == 0 {
                storage.elements.take();
                self.live -= 1;
            }
        }
    }

    /// Takes over a reference, and gives an array with the same elements that nothing else holds.
    pub fn unique(&mut self, datum: &Datum) -> Array {
        if self.is_unique(datum) {
            return datum.array().clone();
        }
        let copy = self.own(datum.array().copy());
        self.release(datum);
        copy
    }

    /// Gives what `thaw` needs to undo it.
    pub fn freeze(&mut self) -> u64 {
        std::mem::replace(&mut self.frozen, self.allocations)
    }

    pub fn thaw(&mut self, frozen: u64) {
        self.frozen = frozen;
    }
}
