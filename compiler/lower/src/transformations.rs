//! Lowering, and the transformations of the loop IR. The cold functions need all of them too.

use rayon::prelude::*;
use saccade_ir::{Function, Program, Remarks, Rewriter, Settings, remove_dead_code};
use saccade_schedule::{Context, Transformation, on_program};

use crate::lowering::Lowering;
use crate::schedule::{Plans, plan_program};
use crate::{counts, directing, exclusive, lists, ownership, spares, streams, vectorise};

pub const LOWER: Transformation = on_program("lower", |program, context| {
    lower(program, context);
    vec![true; program.functions.len()]
});
pub const LISTS: Transformation = on_program("lists", |program, _| {
    each_function(program, lists::place_lists)
});
pub const VECTORISE: Transformation = on_program("vectorise", |program, context| {
    let settings = context.settings;
    each_function(program, |function| vectorise::vectorise(function, settings))
});
pub const STREAM: Transformation = on_program("stream", |program, context| {
    let settings = context.settings;
    each_function(program, |function| {
        streams::choose_streams(function, settings)
    })
});
pub const COUNT_REFERENCES: Transformation = on_program("count", |program, _| {
    ownership::infer_borrowed_parameters(program);
    counts::insert_reference_counts(program);
    let changed = each_function(program, exclusive::store_in_place);
    directing::mark_directing_functions(program);
    changed
});
pub const SPARES: Transformation = on_program("spares", |program, _| {
    each_function(program, spares::keep_spares)
});

fn lower(program: &mut Program, context: &mut Context) {
    let (settings, remarks) = (context.settings, &mut context.remarks);
    // Without a schedule, each loop asks the cost model as it is built.
    let plans = match context.gate.knows_names() {
        true => plan_program(program, settings, context.gate),
        false => Vec::new(),
    };
    let unplanned = Plans::default();
    let is_cold: Vec<_> = program.functions.iter().map(|own| own.cold).collect();
    let lower_function = |(number, function): (usize, &mut Function)| {
        let settings = &Settings {
            optimise: settings.optimise && !function.cold,
            ..settings.clone()
        };
        let mut lowering = Lowering::new(
            function,
            settings,
            plans.get(number).unwrap_or(&unplanned),
            &is_cold,
        );
        let lowered = lowering.rewrite();
        let remarks = if function.cold {
            Remarks::default()
        } else {
            lowering.remarks
        };
        *function = lowered;
        remove_dead_code(function);
        remarks
    };
    let reports: Vec<_> = program
        .functions
        .par_iter_mut()
        .enumerate()
        .map(lower_function)
        .collect();
    reports
        .into_iter()
        .for_each(|report| remarks.append(report));
}

fn each_function(program: &mut Program, pass: impl Fn(&mut Function) + Send + Sync) -> Vec<bool> {
    program.functions.par_iter_mut().for_each(pass);
    vec![true; program.functions.len()]
}
