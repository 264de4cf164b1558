//! Calls of C functions.

use std::hash::{BuildHasher, BuildHasherDefault};

use itertools::Itertools;
use rustc_hash::FxHasher;
use saccade_ir::*;

use crate::control::{kind, tagged_field};
use crate::function::{Emitter, put};
use crate::text::{self, scalar_type};

/// One argument of the C call: its type and its code.
type Passed = (String, String);

impl Emitter<'_> {
    pub fn external(&mut self, external: &External, results: &[Value]) {
        self.declare(results);
        self.line("{");
        self.announce_site();
        let passed = external
            .arguments
            .iter()
            .filter_map(|argument| self.pass(external.form, argument, results))
            .collect_vec();
        let returned = external.returned.map(|at| results[at]);
        let name = self.external_name(
            external,
            returned.map_or("void", |result| self.outside_type(result)),
            &passed,
        );
        let call = match external.form {
            ExternalForm::Variable => name,
            ExternalForm::AsDeclared => self.call_as_declared(&name, results[0], &passed),
            _ => format!(
                "{name}({})",
                passed.iter().map(|argument| &argument.1).join(", ")
            ),
        };
        match returned {
            Some(result) if self.values.ty(result).is_counted() => {
                put!(self, "void *{result}_c = (void *){call};")
            }
            Some(result) => put!(self, "{result} = {call};"),
            None => put!(self, "{call};"),
        }
        self.receive(external, results);
        self.line("}");
    }

    /// C checks both arms of a choice, so in the arm that is not taken a null pointer stands for the function.
    fn call_as_declared(&mut self, name: &str, result: Value, passed: &[Passed]) -> String {
        let (returned, target) = match self.values.ty(result) {
            Type::Array(Scalar::Char, _) => ("char *".to_owned(), format!("{result}_c")),
            Type::Array(element, _) | Type::Buffer(element, _) => (
                format!("{} *", scalar_type(*element)),
                format!("{result}_c"),
            ),
            Type::Handle => ("void *".to_owned(), format!("{result}_c")),
            Type::Scalar(_) | Type::Extent => {
                (self.outside_type(result).to_owned(), result.to_string())
            }
        };
        let (types, codes): (Vec<_>, Vec<_>) = passed.iter().cloned().unzip();
        // An empty list matches any parameters that are not promoted, whatever they point to.
        let matches = |params: &str| {
            format!("__builtin_types_compatible_p(__typeof__({name}), {returned}({params}))")
        };
        put!(
            self,
            "enum {{ returns = {} || {} }};",
            matches(""),
            matches(&types[1..].join(", "))
        );
        let returning = format!(
            "__builtin_choose_expr(returns, {name}, ({returned}(*)())0)({})",
            codes[1..].join(", ")
        );
        let writing = format!(
            "__builtin_choose_expr(returns, (void (*)())0, {name})({})",
            codes.join(", ")
        );
        format!("returns ? (void)({target} = {returning}) : (void){writing}")
    }

    fn outside_type(&self, value: Value) -> &'static str {
        match self.values.ty(value) {
            Type::Scalar(Scalar::Char) => "char",
            Type::Handle | Type::Array(..) | Type::Buffer(..) => "void *",
            Type::Scalar(_) | Type::Extent => self.type_of(value),
        }
    }

    fn keeps_owner(&self, form: ExternalForm, value: Value) -> bool {
        form == ExternalForm::Cluster && matches!(self.values.ty(value), Type::Array(..))
    }

    fn pass(
        &mut self,
        form: ExternalForm,
        argument: &Argument,
        results: &[Value],
    ) -> Option<Passed> {
        let pointer = |code: String| Some(("void *".to_owned(), format!("(void *){code}")));
        match *argument {
            Argument::Keep(_) => None,
            Argument::In(value) if self.keeps_owner(form, value) => {
                Some(("sac_array".to_owned(), value.to_string()))
            }
            Argument::Out(at) if self.keeps_owner(form, results[at]) => {
                pointer(format!("&{}", results[at]))
            }
            Argument::In(value) if self.values.ty(value).is_counted() => {
                pointer(format!("{value}.data"))
            }
            Argument::In(value) => {
                let ty = self.outside_type(value);
                Some((ty.to_owned(), format!("({ty}){}", self.value(value))))
            }
            Argument::Out(at) if self.values.ty(results[at]).is_counted() => {
                put!(self, "void *{}_c = NULL;", results[at]);
                pointer(format!("&{}_c", results[at]))
            }
            Argument::Out(at) => {
                put!(self, "{} = 0;", results[at]);
                pointer(format!("&{}", results[at]))
            }
            Argument::InOut(value, at) => {
                let result = results[at];
                match self.values.ty(value) {
                    Type::Array(..) | Type::Buffer(..) => {
                        put!(self, "{result} = {};", self.unique(value));
                        pointer(format!("{result}.data"))
                    }
                    Type::Handle => {
                        put!(self, "void *{result}_c = {value}.data;");
                        pointer(format!("&{result}_c"))
                    }
                    Type::Scalar(_) | Type::Extent => {
                        put!(self, "{result} = {};", self.value(value));
                        pointer(format!("&{result}"))
                    }
                }
            }
            Argument::Tagged(ref values) => {
                Some(("const sac_value *, int64_t".to_owned(), self.tagged(values)))
            }
            Argument::TaggedOut(ref wanted) => {
                let kinds = wanted.iter().map(|&at| {
                    format!("{{{}, 0, {{0}}}}, ", kind(self.values.element(results[at])))
                });
                put!(self, "sac_value read[] = {{{}{{0}}}};", kinds.format(""));
                Some((
                    "sac_value *, int64_t".to_owned(),
                    format!("read, {}", wanted.len()),
                ))
            }
        }
    }

    /// Turns what C wrote into the results.
    fn receive(&mut self, external: &External, results: &[Value]) {
        let mut settled = vec![false; results.len()];
        for argument in &external.arguments {
            match *argument {
                Argument::TaggedOut(ref wanted) => {
                    for (position, &at) in wanted.iter().enumerate() {
                        let scalar = self.values.element(results[at]);
                        put!(
                            self,
                            "{} = ({})read[{position}].{};",
                            results[at],
                            scalar_type(scalar),
                            tagged_field(scalar)
                        );
                    }
                }
                Argument::Out(at) => settled[at] = self.keeps_owner(external.form, results[at]),
                Argument::InOut(value, at) => settled[at] = *self.values.ty(value) != Type::Handle,
                _ => {}
            }
        }
        for (at, &result) in results.iter().enumerate().filter(|pair| !settled[pair.0]) {
            let destructor = match self.values.ty(result) {
                Type::Array(..) | Type::Buffer(..) => Some("free"),
                Type::Handle => external.destructors[at].as_deref(),
                Type::Scalar(_) | Type::Extent => continue,
            };
            match destructor {
                Some(symbol) => {
                    let name = self.bind_symbol(symbol, "void", "(void *)");
                    put!(self, "{result} = sac_adopt({result}_c, {name});");
                }
                None => put!(self, "{result} = (sac_array){{NULL, {result}_c}};"),
            }
        }
    }

    fn external_name(&mut self, external: &External, returned: &str, passed: &[Passed]) -> String {
        if let Some(header) = &external.header {
            let bracketed = header.starts_with(['<', '"']);
            self.out.needs.headers.insert(if bracketed {
                header.to_string()
            } else {
                format!("\"{header}\"")
            });
            return external.symbol.to_string();
        }
        let types = passed.iter().map(|argument| argument.0.as_str());
        let params = match external.form {
            ExternalForm::Variable => String::new(),
            ExternalForm::Variadic(fixed) if fixed > 0 => {
                format!("({}, ...)", types.take(fixed).format(", "))
            }
            _ if passed.is_empty() => "(void)".to_owned(),
            _ => format!("({})", types.format(", ")),
        };
        self.bind_symbol(&external.symbol, returned, &params)
    }

    /// Declares a symbol under a name of our own, so that two signatures for it, or libc's, do not clash.
    fn bind_symbol(&mut self, symbol: &str, returned: &str, params: &str) -> String {
        let hash = BuildHasherDefault::<FxHasher>::default().hash_one((symbol, returned, params));
        let name = format!("c_{}_{:08x}", text::identifier(symbol), hash as u32);
        let declaration = format!(
            "extern {returned} {name}{params} SAC_SYMBOL({});",
            text::string(symbol.as_bytes())
        );
        self.out.needs.declarations.insert(declaration);
        name
    }
}
