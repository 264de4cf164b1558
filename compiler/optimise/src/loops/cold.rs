//! Moves the plain version of guarded code into a function of its own, which is not optimised.

use saccade_ir::*;

/// The cold functions that one rewrite has made.
pub struct ColdCopies {
    /// The number that the first of them will have in the program.
    first: usize,
    pub functions: Vec<Function>,
}

impl ColdCopies {
    pub fn after(program: &Program) -> Self {
        Self {
            first: program.functions.len(),
            functions: Vec::new(),
        }
    }

    /// Builds a call in place of the statements, and binds those of their results that are named.
    pub fn call<'a>(
        &mut self,
        caller: &mut Copier<'a>,
        statements: &[&'a Statement],
        results: &[Value],
    ) {
        let source = caller.source;
        let alone = Region {
            params: Vec::new(),
            statements: statements.iter().copied().cloned().collect(),
            results: results.to_vec(),
        };
        let free = alone.free_values(&source.values);
        let mut copier = Copier::new(source);
        copier.params(&free);
        for statement in statements {
            copier.builder.site = statement.site;
            copier.copy(statement);
        }
        let given = copier.values(results);
        let copy = copier
            .builder
            .finish(source.name.clone(), source.site, source.library, given);
        let function = FunctionId((self.first + self.functions.len()) as u32);
        self.functions.push(Function {
            noinline: true,
            cold: true,
            ..copy
        });
        let op = Op::Call {
            function,
            arguments: caller.values(&free),
            effect: Effect::None,
        };
        // Without a site of its own, the call does not show in an error's chain of calls.
        caller.push_like(
            &Statement {
                results: results.to_vec(),
                op: op.clone(),
                site: Site::CALLER,
            },
            op,
        );
    }
}
