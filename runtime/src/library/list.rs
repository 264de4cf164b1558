//! `list`: immutable lists of `int` that share their tails, also between threads.

use std::io::{Result, Write};
use std::sync::Arc;

use super::format::formatted;
use super::stream::Stream;
use super::{checked, to_int};

#[derive(Clone, Default)]
struct List(Option<Arc<Node>>);

struct Node {
    head: i32,
    length: usize,
    tail: List,
}

impl Drop for List {
    /// A loop, since recursion would overflow the stack on a long list.
    fn drop(&mut self) {
        let mut next = self.0.take();
        while let Some(mut node) = next.and_then(Arc::into_inner) {
            next = node.tail.0.take();
        }
    }
}

impl List {
    fn length(&self) -> usize {
        self.0.as_ref().map_or(0, |node| node.length)
    }

    fn cons(self, head: i32) -> Self {
        List(Some(Arc::new(Node {
            head,
            length: self.length() + 1,
            tail: self,
        })))
    }

    /// The list itself and each of its tails, down to the empty one.
    fn suffixes(&self) -> impl Iterator<Item = &List> {
        std::iter::successors(Some(self), |list| list.0.as_ref().map(|node| &node.tail))
    }

    fn items(&self) -> impl Iterator<Item = i32> {
        self.suffixes()
            .filter_map(|list| list.0.as_ref())
            .map(|node| node.head)
    }

    fn behind(self, items: impl Iterator<Item = i32>) -> Self {
        items
            .collect::<Vec<_>>()
            .into_iter()
            .rfold(self, List::cons)
    }

    fn node(&self, function: &str) -> Result<&Node> {
        let Some(node) = &self.0 else {
            refuse!("{function} of an empty list")
        };
        Ok(node)
    }

    fn after(&self, count: i32, verb: &str) -> Result<&List> {
        match usize::try_from(count)
            .ok()
            .and_then(|count| self.suffixes().nth(count))
        {
            Some(suffix) => Ok(suffix),
            None => refuse!(
                "cannot {verb} {count} elements of a list of length {}",
                self.length()
            ),
        }
    }

    fn write(&self, out: &mut impl Write, per_line: i32, width: i32) -> Result<()> {
        out.write_all(b"(")?;
        for (index, item) in self.items().enumerate() {
            if index > 0 {
                out.write_all(if per_line > 0 && index % per_line as usize == 0 {
                    b"\n:"
                } else {
                    b":"
                })?;
            }
            out.write_all(&formatted(b" %*d ", [width.into(), item.into()])?)?;
        }
        out.write_all(b")\n")
    }
}

#[unsafe(no_mangle)]
extern "C" fn sac_list_free(_list: Box<List>) {}

#[unsafe(no_mangle)]
extern "C" fn sac_list_nil() -> Box<List> {
    Box::default()
}

#[unsafe(no_mangle)]
extern "C" fn sac_list_cons(head: i32, tail: &List) -> Box<List> {
    Box::new(tail.clone().cons(head))
}

#[unsafe(no_mangle)]
extern "C" fn sac_list_head(list: &List) -> i32 {
    checked(|| list.node("hd")).head
}

#[unsafe(no_mangle)]
extern "C" fn sac_list_tail(list: &List) -> Box<List> {
    Box::new(checked(|| list.node("tl")).tail.clone())
}

#[unsafe(no_mangle)]
extern "C" fn sac_list_length(list: &List) -> i32 {
    checked(|| to_int(list.length()))
}

#[unsafe(no_mangle)]
extern "C" fn sac_list_append(first: &List, second: &List) -> Box<List> {
    Box::new(second.clone().behind(first.items()))
}

#[unsafe(no_mangle)]
extern "C" fn sac_list_nth(position: i32, list: &List) -> i32 {
    checked(|| {
        match usize::try_from(position)
            .ok()
            .and_then(|position| list.items().nth(position))
        {
            Some(item) => Ok(item),
            None => refuse!(
                "position {position} is outside a list of length {}",
                list.length()
            ),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn sac_list_take(count: i32, list: &List) -> Box<List> {
    checked(|| list.after(count, "take"));
    Box::new(List::default().behind(list.items().take(count as usize)))
}

#[unsafe(no_mangle)]
extern "C" fn sac_list_drop(count: i32, list: &List) -> Box<List> {
    Box::new(checked(|| list.after(count, "drop")).clone())
}

#[unsafe(no_mangle)]
extern "C" fn sac_list_write(stream: &mut Stream, list: &List, per_line: i32, width: i32) {
    checked(|| list.write(stream, per_line, width));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(list: &List, per_line: i32, width: i32) -> String {
        let mut out = Vec::new();
        list.write(&mut out, per_line, width).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn lines_break_before_a_colon() {
        let list = List::default().behind([1, 4, 9, 16].into_iter());
        assert_eq!(text(&list, 2, 3), "(   1 :   4 \n:   9 :  16 )\n");
        assert_eq!(
            text(
                &sac_list_append(&sac_list_drop(3, &list), &sac_list_take(2, &list)),
                0,
                0
            ),
            "( 16 : 1 : 4 )\n"
        );
        assert_eq!(text(&sac_list_drop(4, &list), 0, 0), "()\n");
        assert_eq!(
            list.after(5, "drop").err().unwrap().to_string(),
            "cannot drop 5 elements of a list of length 4"
        );
    }

    #[test]
    fn a_long_list_is_freed_without_harm_to_its_shared_tail() {
        let list = List::default().behind(0..500_000);
        let tail = sac_list_drop(499_998, &list);
        drop(list);
        assert_eq!(tail.items().collect::<Vec<_>>(), [499_998, 499_999]);
    }
}
