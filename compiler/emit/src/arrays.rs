//! Arrays and buffers. An array is a pointer and an owner; its extents are ordinary variables.

use itertools::Itertools;

use saccade_ir::*;

use crate::function::{Emitter, put};
use crate::scalars::Operand;
use crate::text::{self, scalar_type};

impl Emitter<'_> {
    /// A typed pointer to the first element.
    pub fn elements(&self, array: Value) -> String {
        let ty = scalar_type(self.values.element(array));
        format!("(({ty} *){array}.data)")
    }

    fn list(&self, values: &[Value]) -> String {
        values.iter().map(|&value| self.value(value)).join(", ")
    }

    /// The first element of what `index` selects, as an lvalue.
    pub fn place(&self, array: Value, index: &[Value], operand: Operand) -> String {
        let mut offset = String::new();
        for (axis, &extent) in self.values.extents(array).iter().enumerate() {
            if !offset.is_empty() {
                let rows = if offset.contains(" + ") {
                    format!("({offset})")
                } else {
                    offset
                };
                offset = format!("{rows} * {}", self.value(extent));
            }
            if let Some(&index) = index
                .get(axis)
                .filter(|&&index| self.values.as_integer(index) != Some(0))
            {
                offset += &format!(
                    "{}{}",
                    if offset.is_empty() { "" } else { " + " },
                    operand(self, index)
                );
            }
        }
        format!(
            "{}[{}]",
            self.elements(array),
            if offset.is_empty() { "0" } else { &offset }
        )
    }

    fn plain_place(&self, array: Value, index: &[Value]) -> String {
        self.place(array, index, &|emitter, index| emitter.value(index))
    }

    /// The arguments `count, size, site` of the runtime's allocators.
    fn allocation(&self, array: Value) -> String {
        let extents = self
            .values
            .extents(array)
            .iter()
            .map(|&extent| self.value(extent));
        let count = extents
            .reduce(|count, extent| format!("sac_times({count}, {extent})"))
            .expect("an array has an axis");
        format!(
            "{count}, {}, {}",
            self.values.element(array).bytes(),
            self.site_text()
        )
    }

    pub fn unique(&self, array: Value) -> String {
        format!(
            "SAC_UNLIKELY(!sac_is_unique({array})) ? sac_duplicate({array}, {}) : {array}",
            self.allocation(array)
        )
    }

    pub fn array(&mut self, expr: &Expr, result: Value) {
        match expr {
            Expr::Text(bytes) => self.define(result, &format!("{{NULL, {}}}", text::string(bytes))),
            Expr::Undefined => self.define(result, "{NULL, NULL}"),
            Expr::Constant(elements) => {
                let ty = scalar_type(self.values.element(result));
                put!(
                    self,
                    "static const {ty} {result}_data[{}] = {{",
                    elements.len().max(1)
                );
                elements.chunks(12).for_each(|row| {
                    put!(
                        self,
                        "{},",
                        row.iter().copied().map(text::literal).join(", ")
                    )
                });
                self.line("};");
                self.define(result, &format!("{{NULL, (void *){result}_data}}"));
            }
            Expr::Pack(elements) => self.pack(elements, result),
            Expr::Slice(array, index) => {
                self.define(
                    result,
                    &format!("{{{array}.owner, &{}}}", self.plain_place(*array, index)),
                );
            }
            Expr::Reshape(array) => self.define(result, &array.to_string()),
            Expr::Update(array, index, new) => {
                self.define(result, &self.unique(*array));
                self.store(result, index, *new);
            }
            Expr::Resize(array, first, kept) => {
                let [rows, row @ ..] = self.values.extents(*array) else {
                    unreachable!("an array has an axis")
                };
                let elements = |rows: &Value| {
                    [rows]
                        .into_iter()
                        .chain(row)
                        .map(|&factor| self.value(factor))
                        .join(" * ")
                };
                let counts = [rows, first, kept].map(elements).join(", ");
                let may_share = self.values.extents(result)[0] == *kept;
                self.define(
                    result,
                    &format!(
                        "sac_resize({array}, {may_share}, {counts}, {})",
                        self.allocation(result)
                    ),
                );
            }
            _ => unreachable!("{expr:?} gives no array"),
        }
    }

    /// A list lies on the stack, and has no owner.
    fn pack(&mut self, elements: &[Value], result: Value) {
        put!(
            self,
            "{} {result}_data[] = {{{}}};",
            scalar_type(self.values.element(result)),
            self.list(elements)
        );
        self.define(result, &format!("{{NULL, {result}_data}}"));
    }

    fn allocate(&mut self, result: Value, reuse: Option<Value>, scratch: bool, spares: &[Value]) {
        let mut reused = reuse.map(|old| format!("sac_is_unique({old}) ? sac_share({old}) : "));
        // A small fold has one block, and so one partial result.
        if let (true, &[length]) = (scratch, self.values.extents(result)) {
            put!(
                self,
                "{} {result}_only;",
                scalar_type(self.values.element(result))
            );
            reused = Some(format!(
                "{} == 1 ? (sac_array){{NULL, &{result}_only}} : ",
                self.value(length)
            ));
        }
        let spares = spares
            .iter()
            .map(|spare| format!("{spare}.owner ? sac_take(&{spare}) : "));
        let allocator = if scratch {
            "sac_scratch"
        } else {
            "sac_allocate"
        };
        let code = format!(
            "{}{allocator}({})",
            reused.into_iter().chain(spares).join(""),
            self.allocation(result)
        );
        self.define(result, &code);
    }

    fn store(&mut self, buffer: Value, index: &[Value], new: Value) {
        let place = self.plain_place(buffer, index);
        let extents = &self.values.extents(buffer)[index.len()..];
        if extents.is_empty() {
            return put!(self, "{place} = {};", self.value(new));
        }
        let count = extents.iter().map(|&extent| self.value(extent)).join(" * ");
        put!(
            self,
            "sac_copy(&{place}, {new}.data, {count} * {});",
            self.values.element(new).bytes()
        );
    }

    pub fn memory(&mut self, memory: &Memory, results: &[Value]) {
        match *memory {
            Memory::Allocate {
                reuse,
                scratch,
                ref spares,
            } => self.allocate(results[0], reuse, scratch, spares),
            Memory::Zeroed => self.define(
                results[0],
                &format!("sac_allocate_zeroed({})", self.allocation(results[0])),
            ),
            Memory::Unique(array) => self.define(results[0], &self.unique(array)),
            Memory::Load(buffer, ref index) => {
                self.define(results[0], &self.plain_place(buffer, index))
            }
            Memory::Store(buffer, ref index, new) => self.store(buffer, index, new),
            Memory::Prefetch(buffer, ref index) => {
                put!(
                    self,
                    "__builtin_prefetch(&{}, {});",
                    self.plain_place(buffer, index),
                    u8::from(self.values.ty(buffer).is_buffer())
                )
            }
            Memory::Append(Append {
                buffer,
                fold,
                offset,
                element,
                condition,
                ..
            }) => {
                let place = format!(
                    "{}[{} + {}]",
                    self.elements(buffer),
                    self.value(offset),
                    self.totals[fold]
                );
                put!(
                    self,
                    "if ({}) {place} = {};",
                    self.value(condition),
                    self.value(element)
                );
            }
            Memory::Running(fold, _) => self.define(results[0], &self.totals[fold].to_string()),
            Memory::Open(buffer) | Memory::Seal(buffer) => {
                self.define(results[0], &buffer.to_string())
            }
            Memory::Retain(array) => put!(self, "sac_retain({array});"),
            Memory::Release(array) => put!(self, "sac_release({array});"),
            Memory::Spare => put!(self, "sac_array {} = {{NULL, NULL}};", results[0]),
            Memory::Park(array, ref spares) => {
                let tries = spares
                    .iter()
                    .map(|spare| format!("if (!sac_park(&{spare}, {array})) "))
                    .join("");
                put!(self, "{tries}sac_release({array});");
            }
        }
    }
}
