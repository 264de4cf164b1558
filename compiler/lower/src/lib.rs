//! With-loop IR to loop IR: each with-loop gets a schedule and becomes loops over buffers; then arrays get their
//! reference counts.

mod blocks;
mod contraction;
mod counts;
mod exclusive;
mod interior;
mod lowering;
mod nest;
mod ownership;
mod reuse;
mod row_tiles;
pub mod schedule;
mod time_tiles;
mod work;

use rayon::prelude::*;
use saccade_ir::{Program, Remarks, Rewriter, Settings, remove_dead_code};

use crate::lowering::Lowering;

pub fn lower(
    program: &mut Program,
    settings: &Settings,
    remarks: &mut Remarks,
    after_pass: &mut dyn FnMut(&'static str, &Program),
) {
    let lower_function = |function: &mut saccade_ir::Function| {
        let mut lowering = Lowering::new(function, settings);
        let lowered = lowering.rewrite();
        let remarks = lowering.remarks;
        *function = lowered;
        remove_dead_code(function);
        remarks
    };
    let reports: Vec<_> = program.functions.par_iter_mut().map(lower_function).collect();
    reports.into_iter().for_each(|report| remarks.append(report));
    after_pass("lower", program);

    ownership::infer_borrowed_parameters(program);
    counts::insert_reference_counts(program);
    program.functions.par_iter_mut().for_each(exclusive::store_in_place);
    after_pass("count", program);
}
