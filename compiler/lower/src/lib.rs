//! With-loop IR to loop IR: each with-loop gets a schedule and becomes loops over buffers. Passes over the loop IR then
//! lay out the lanes, count references and keep spare buffers.

mod blocks;
mod contraction;
mod counts;
mod directing;
mod exclusive;
mod grouping;
mod independent;
mod indirect;
mod interior;
mod interleaving;
mod lists;
mod lowering;
mod narrow_indices;
mod nest;
mod networks;
mod ownership;
mod periods;
mod pipelines;
mod pivot_tiles;
mod placement;
mod processes;
mod range_checks;
mod reuse;
mod row_tiles;
pub mod schedule;
mod short_folds;
mod spares;
mod speculation;
mod streams;
mod tiles;
mod vectorise;
mod work;

use rayon::prelude::*;
use saccade_ir::{Function, Program, Remarks, Rewriter, Settings, remove_dead_code};

use crate::lowering::Lowering;
use crate::schedule::Plans;

pub fn lower(
    program: &mut Program,
    settings: &Settings,
    remarks: &mut Remarks,
    after_pass: &mut dyn FnMut(&'static str, &Program),
) {
    lower_as_planned(&[], program, settings, remarks, after_pass);
}

/// `plans` has an entry for each function, or is empty.
pub fn lower_as_planned(
    plans: &[Plans],
    program: &mut Program,
    settings: &Settings,
    remarks: &mut Remarks,
    after_pass: &mut dyn FnMut(&'static str, &Program),
) {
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
    after_pass("lower", program);

    each_function(program, lists::place_lists);
    after_pass("lists", program);
    each_function(program, |function| vectorise::vectorise(function, settings));
    after_pass("vectorise", program);
    each_function(program, |function| {
        streams::choose_streams(function, settings)
    });
    after_pass("stream", program);
    ownership::infer_borrowed_parameters(program);
    counts::insert_reference_counts(program);
    each_function(program, exclusive::store_in_place);
    directing::mark_directing_functions(program);
    after_pass("count", program);
    each_function(program, spares::keep_spares);
    after_pass("spares", program);
}

fn each_function(program: &mut Program, pass: impl Fn(&mut Function) + Send + Sync) {
    program.functions.par_iter_mut().for_each(pass);
}
