//! Runs each transformation on the two functions in the `.ir` file beside it: one that it takes, and one that it refuses.
//!
//! A file's *sign* is a part of the remark, or of the resulting IR, that shows that the transformation applied. Without
//! one, any change shows it. Either function must give the same results as before.

use saccade_interpret::sample;
use saccade_ir::*;
use saccade_schedule::Gate;
use saccade_schedule::Transformation;

use crate::transformations::*;

/// Long enough for several tiny blocks, and a multiple of none.
const EXTENT: i64 = 37;

fn check(text: &str, transformation: Transformation) {
    let sign = text
        .lines()
        .next()
        .and_then(|line| line.strip_prefix("// Sign: "));
    let parsed = parse(text).unwrap_or_else(|error| panic!("{error}"));
    verify(&parsed, Stage::WithLoops).unwrap();
    assert_eq!(parsed.functions.len(), 2);
    let settings = Settings {
        tiny_blocks: true,
        machine: Machine {
            fused_multiply_add: true,
            ..Machine::default()
        },
        ..Settings::default()
    };
    for (function, is_taken) in parsed.functions.iter().zip([true, false]) {
        // As in the pipeline, it comes from the builder.
        let mut built = Copier::new(function).rewrite();
        remove_dead_code(&mut built);
        let before = Program {
            functions: vec![built],
            ..Program::default()
        };
        let (mut after, mut remarks) = (before.clone(), Remarks::default());
        let changed = transformation.apply(
            &mut after,
            &[true],
            &settings,
            &Gate::default(),
            &mut remarks,
        );
        verify(&after, Stage::WithLoops).unwrap();
        let outcome = format!("{after}{:#?}", remarks.sorted());
        let has_applied = sign.map_or(changed[0], |sign| outcome.contains(sign));
        assert_eq!(has_applied, is_taken, "{outcome}");
        let results = |program| format!("{:?}", sample(program, FunctionId(0), EXTENT).unwrap());
        assert_eq!(results(&before), results(&after), "{outcome}");
    }
}

macro_rules! cases {
    ($($name:ident: $transformation:ident on $file:literal,)*) => {$(
        #[test]
        fn $name() {
            check(include_str!($file), $transformation);
        }
    )*};
}

cases! {
    batching: BATCH on "batching/mod.ir",
    branches_flattening: RECURRENCES on "branches/flattening.ir",
    branches_masking: REARRANGE on "branches/masking.ir",
    branches_merging: LOOPS on "branches/merging.ir",
    branches_sinking: RECURRENCES on "branches/sinking.ir",
    branches_threading: LOOPS on "branches/threading.ir",
    column_cells: REARRANGE on "column_cells.ir",
    column_triangles: TURN_TRIANGLES on "column_triangles.ir",
    components: COMPONENTS on "components/mod.ir",
    striding: LOOPS on "striding.ir",
    tables: TABULATE on "tables.ir",
    windows: LOOPS on "windows.ir",
    loops_gather: REARRANGE on "loops/gather.ir",
    loops_previous: REARRANGE on "loops/previous.ir",
    loops_slide: REARRANGE on "loops/slide.ir",
    loops_searches: REARRANGE on "loops/searches.ir",
    loops_sink_columns: LINES on "loops/sink/columns.ir",
    collapse: COLLAPSE on "collapse.ir",
    column_folds: COLUMNS on "column_folds/mod.ir",
    copies: LOOPS on "copies.ir",
    distribution: DISTRIBUTE on "distribution/mod.ir",
    distribution_selections: SELECT_TERMS on "distribution/selections.ir",
    distribution_strips: DISTRIBUTE_STRIPS on "distribution/strips.ir",
    line_updates: JOIN_UPDATES on "line_updates.ir",
    epilogues: EPILOGUES on "epilogues.ir",
    folding: FOLD on "folding/mod.ir",
    forwarding: FORWARD on "forwarding.ir",
    fusion: FUSE on "fusion.ir",
    hoisting: HOIST on "hoisting.ir",
    multiply_add: MULADD on "multiply_add.ir",
    narrow_sums: LOOPS on "narrow_sums.ir",
    nested_folds: LOOPS on "nested_folds.ir",
    partial_updates: REARRANGE on "partial_updates.ir",
    planes: LOOPS on "planes.ir",
    private_rows: REARRANGE on "private_rows.ir",
    repeats: SHARE on "repeats.ir",
    rerolling: REROLL on "rerolling.ir",
    resizing: RESIZE on "resizing.ir",
    row_fusion: FUSE_ROWS on "row_fusion.ir",
    scalarise: LOOPS on "scalarise.ir",
    staging: STAGE on "staging/mod.ir",
    staging_lines: STAGE on "staging/lines.ir",
    staging_one_way: STAGE on "staging/one_way.ir",
    loops_right_looking: REARRANGE on "loops/right_looking.ir",
    transposed_copy:  TRANSPOSE on "transposed_copy.ir",
    clipping: LOOPS on "clipping.ir",
    views: VIEWS on "views.ir",
    whole_updates: LOOPS on "whole_updates.ir",
    loops_ahead: RECURRENCES on "loops/ahead/mod.ir",
    loops_appends: REARRANGE on "loops/appends.ir",
    loops_behind: RECURRENCES on "loops/behind.ir",
    loops_checkerboard: REARRANGE on "loops/checkerboard.ir",
    loops_cells: LOOPS on "loops/cells.ir",
    loops_copy_in: REARRANGE on "loops/copy_in.ir",
    loops_layout: LAYOUT on "loops/layout.ir",
    loops_counted: COUNT on "loops/counted.ir",
    loops_counters: BOUND_COUNTERS on "loops/counters.ir",
    loops_distribute: REARRANGE on "loops/distribute.ir",
    loops_flat: DELINEARISE on "loops/flat.ir",
    loops_fuse: REARRANGE on "loops/fuse.ir",
    loops_records: PACK_RECORDS on "loops/records.ir",
    loops_borders: REARRANGE on "loops/borders.ir",
    loops_interleaved: INTERLEAVE on "loops/interleaved.ir",
    loops_guard: GUARD_OUTERMOST on "loops/guard.ir",
    loops_induction: COUNT on "loops/induction.ir",
    loops_interchange: REARRANGE on "loops/interchange.ir",
    loops_invert: LOOPS on "loops/invert.ir",
    loops_jam: RECURRENCES on "loops/jam.ir",
    loops_pack: PACK on "loops/pack.ir",
    loops_peel:  PEEL on "loops/peel.ir",
    loops_pivots: LOOPS on "loops/pivots.ir",
    loops_privatise: LOOPS on "loops/privatise.ir",
    loops_raise: LOOPS on "loops/raise.ir",
    loops_reuse: REARRANGE on "loops/reuse.ir",
    loops_rows: LOOPS on "loops/rows.ir",
    loops_selection: RECURRENCES on "loops/selection.ir",
    loops_short_updates: UNROLL_UPDATES on "loops/short_updates.ir",
    loops_sink: LINES on "loops/sink/mod.ir",
    loops_steps: GUARD_STEPS on "loops/steps.ir",
    loops_strips: RECURRENCES on "loops/strips.ir",
    loops_unchanged: COUNT on "loops/unchanged.ir",
    loops_unroll: LOOPS on "loops/unroll.ir",
    loops_wide_counters: NARROW_COUNTERS on "loops/wide_counters.ir",
    loops_wavefront: WAVEFRONT on "loops/wavefront/mod.ir",
}
