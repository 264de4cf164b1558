//! `stringArray`: an immutable array of strings, of any rank.

use std::io::Result;
use std::sync::Arc;

use super::abi::{OwnedText, Text, element_count, elements, extents, owned_array, reserved};
use super::{checked, to_int};

#[derive(Clone)]
pub struct StringArray {
    pub shape: Vec<usize>,
    pub items: Vec<Arc<[u8]>>,
}

impl StringArray {
    /// The offset of the sub-array at `index`, and its shape.
    fn locate(&self, index: &[i32]) -> Result<(usize, &[usize])> {
        let inside =
            |(&at, &extent): (&i32, &usize)| usize::try_from(at).is_ok_and(|at| at < extent);
        if index.len() > self.shape.len() || !index.iter().zip(&self.shape).all(inside) {
            refuse!(
                "index {index:?} is outside a string array of shape {:?}",
                self.shape
            );
        }
        let inner = &self.shape[index.len()..];
        let place = |cell: usize, (&at, &extent): (&i32, &usize)| {
            cell.wrapping_mul(extent).wrapping_add(at as usize)
        };
        // The cell's number can wrap only if the array is empty, when it is multiplied by zero.
        Ok((
            index.iter().zip(&self.shape).fold(0, place) * element_count(inner)?,
            inner,
        ))
    }

    fn select(&self, index: &[i32]) -> Result<Self> {
        let (start, inner) = self.locate(index)?;
        Ok(StringArray {
            shape: inner.to_vec(),
            items: self.items[start..][..element_count(inner)?].to_vec(),
        })
    }

    fn replace(&self, index: &[i32], new: &Self) -> Result<Self> {
        let (start, inner) = self.locate(index)?;
        if inner != new.shape {
            refuse!(
                "cannot replace strings of shape {inner:?} by strings of shape {:?}",
                new.shape
            );
        }
        let mut result = self.clone();
        result.items[start..][..new.items.len()].clone_from_slice(&new.items);
        Ok(result)
    }

    fn repeat(&self, outer: &[i32]) -> Result<Self> {
        let shape = [extents(outer)?, self.shape.clone()].concat();
        let count = element_count(&shape)?;
        let mut items = reserved(count)?;
        items.extend(self.items.iter().cycle().take(count).cloned());
        Ok(StringArray { shape, items })
    }

    fn join(&self, other: &Self) -> Result<Self> {
        match (&self.shape[..], &other.shape[..]) {
            ([first, inner @ ..], [second, other_inner @ ..]) if inner == other_inner => {
                to_int(first + second)?;
                let shape = [&[first + second], inner].concat();
                Ok(StringArray {
                    shape,
                    items: [&self.items[..], &other.items].concat(),
                })
            }
            (first, second) => {
                refuse!("cannot join string arrays of shapes {first:?} and {second:?}")
            }
        }
    }

    fn compare(&self, other: &Self) -> Result<Vec<bool>> {
        if self.shape.is_empty() {
            return Ok(other
                .items
                .iter()
                .map(|item| *item == self.items[0])
                .collect());
        }
        if !other.shape.is_empty() && self.shape != other.shape {
            refuse!(
                "cannot compare string arrays of shapes {:?} and {:?}",
                self.shape,
                other.shape
            );
        }
        Ok(self
            .items
            .iter()
            .zip(other.items.iter().cycle())
            .map(|(left, right)| left == right)
            .collect())
    }

    fn find(&self, text: &[u8]) -> Option<usize> {
        self.items.iter().position(|item| **item == *text)
    }

    fn index_of(&self, text: &[u8]) -> Vec<i32> {
        let mut index = vec![0; self.shape.len()];
        if let Some(mut offset) = self.find(text) {
            for (at, extent) in index.iter_mut().zip(&self.shape).rev() {
                *at = (offset % extent) as i32;
                offset /= extent;
            }
        }
        index
    }
}

#[unsafe(no_mangle)]
extern "C" fn sac_strings_free(_array: Box<StringArray>) {}

#[unsafe(no_mangle)]
extern "C" fn sac_strings_new(text: Text) -> Box<StringArray> {
    Box::new(StringArray {
        shape: Vec::new(),
        items: vec![text.bytes().into()],
    })
}

#[unsafe(no_mangle)]
extern "C" fn sac_strings_only(array: &StringArray) -> OwnedText {
    checked(|| match array.shape[..] {
        [] => Ok(OwnedText::new(&array.items[0])),
        _ => refuse!(
            "to_string needs a string array of rank 0, but its shape is {:?}",
            array.shape
        ),
    })
}

#[unsafe(no_mangle)]
extern "C" fn sac_strings_rank(array: &StringArray) -> i32 {
    array.shape.len() as i32
}

#[unsafe(no_mangle)]
extern "C" fn sac_strings_shape(array: &StringArray, _rank: i32) -> *mut i32 {
    owned_array(
        &array
            .shape
            .iter()
            .map(|&extent| extent as i32)
            .collect::<Vec<_>>(),
    )
}

#[unsafe(no_mangle)]
extern "C" fn sac_strings_count(array: &StringArray) -> i32 {
    checked(|| to_int(array.items.len()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_strings_sel(
    length: i32,
    index: *const i32,
    array: &StringArray,
) -> Box<StringArray> {
    // SAFETY: the index has `length` components.
    Box::new(checked(|| {
        array.select(unsafe { elements(index, length as usize) })
    }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_strings_modarray(
    array: &StringArray,
    length: i32,
    index: *const i32,
    new: &StringArray,
) -> Box<StringArray> {
    // SAFETY: the index has `length` components.
    Box::new(checked(|| {
        array.replace(unsafe { elements(index, length as usize) }, new)
    }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_strings_genarray(
    rank: i32,
    shape: *const i32,
    cell: &StringArray,
) -> Box<StringArray> {
    // SAFETY: the shape has `rank` extents.
    Box::new(checked(|| {
        cell.repeat(unsafe { elements(shape, rank as usize) })
    }))
}

#[unsafe(no_mangle)]
extern "C" fn sac_strings_join(first: &StringArray, second: &StringArray) -> Box<StringArray> {
    Box::new(checked(|| first.join(second)))
}

#[unsafe(no_mangle)]
extern "C" fn sac_strings_equal(
    first: &StringArray,
    second: &StringArray,
    _count: i32,
) -> *mut bool {
    owned_array(&checked(|| first.compare(second)))
}

#[unsafe(no_mangle)]
extern "C" fn sac_strings_contain(text: Text, array: &StringArray) -> bool {
    array.find(text.bytes()).is_some()
}

#[unsafe(no_mangle)]
extern "C" fn sac_strings_index_of(text: Text, array: &StringArray, _rank: i32) -> *mut i32 {
    owned_array(&array.index_of(text.bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names() -> StringArray {
        let blank = sac_strings_new(c"-".into()).repeat(&[2, 2]).unwrap();
        blank
            .replace(&[1, 0], &sac_strings_new(c"south".into()))
            .unwrap()
    }

    #[test]
    fn an_update_changes_one_place() {
        assert_eq!(names().index_of(b"south"), [1, 0]);
        assert_eq!(names().index_of(b"north"), [0, 0]);
        assert_eq!(
            names()
                .select(&[1])
                .unwrap()
                .compare(&sac_strings_new(c"-".into()))
                .unwrap(),
            [false, true]
        );
        assert_eq!(names().join(&names()).unwrap().shape, [4, 2]);
    }

    #[test]
    fn bad_indices_and_shapes_are_errors() {
        let error = names().select(&[0, 2]).err().unwrap();
        assert_eq!(
            error.to_string(),
            "index [0, 2] is outside a string array of shape [2, 2]"
        );
        assert!(names().select(&[0, 0, 0]).is_err());
        assert!(names().replace(&[0], &names()).is_err());
        assert!(names().repeat(&[-1]).is_err());
        assert!(names().join(&names().select(&[0]).unwrap()).is_err());
    }
}
