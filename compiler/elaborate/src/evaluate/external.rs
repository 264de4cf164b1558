//! Calls of external functions, and what they need to be linked.

use std::path::Path;

use saccade_check::declare::{Elem, External, Function};
use saccade_check::tree::RoutineId;

use super::Evaluator;
use crate::symbolic::checks::Outcome;
use crate::symbolic::foreign::ForeignCall;
use crate::symbolic::pattern::Bindings;
use crate::symbolic::value::Val;

impl<'e> Evaluator<'e> {
    pub(super) fn call_external(
        &mut self,
        id: RoutineId,
        arguments: Vec<Val>,
        bindings: Bindings<'e>,
        further: &[Elem],
    ) -> Outcome<Vec<Val>> {
        let function = bindings.function;
        let external = function
            .external
            .as_ref()
            .expect("the function is external");
        if let Some(math) = external.intrinsic {
            let value = self
                .code
                .b
                .math(math, arguments.iter().map(Val::as_scalar).collect());
            return Ok(vec![Val::scalar(arguments[0].elem(), value)]);
        }
        self.link(function, external);
        let mut results = ForeignCall {
            code: &mut self.code,
            function,
            external,
        }
        .build(&arguments, &bindings, further)?;
        let fixed = &arguments[..function.signature.parameters.len()];
        results = self.in_frame(id, |this| this.finish_call(fixed, results, bindings))?;
        let references = function
            .syntax
            .signature
            .parameters
            .iter()
            .zip(fixed)
            .filter(|(parameter, _)| parameter.reference);
        results.extend(references.map(|(_, object)| object.clone()));
        Ok(results)
    }

    fn link(&mut self, function: &Function, external: &External) {
        fn add<T: PartialEq>(list: &mut Vec<T>, item: T) {
            if !list.contains(&item) {
                list.push(item);
            }
        }
        let source = Path::new(self.sources.file_name(function.syntax.span.file));
        let (folder, linkage) = (source.parent().unwrap_or(source), &mut self.program.linkage);
        external
            .objects
            .iter()
            .for_each(|object| add(&mut linkage.objects, folder.join(object)));
        external
            .libraries
            .iter()
            .for_each(|library| add(&mut linkage.libraries, library.clone()));
        if external
            .header
            .as_ref()
            .is_some_and(|header| !header.starts_with('<'))
        {
            add(&mut linkage.header_folders, folder.join("."));
        }
    }
}
