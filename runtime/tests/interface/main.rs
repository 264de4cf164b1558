//! The runtime as compiled code sees it: through its C headers.

mod harness;

use harness::Program;

const SANITIZERS: &[&str] = &["-fsanitize=address,undefined"];
const STACK_OVERFLOW: &str = "a.sac:9:1: error: stack overflow: the recursion is too deep";

#[test]
fn the_heap_keeps_arrays_apart_and_counts_them() {
    let heap = Program::build("heap", &[]);
    assert_eq!(heap.run("mixed_sizes").assert_success().err, "");
    heap.run_with("SACCADE_STATS=1", "mixed_sizes")
        .assert_statistic("live_at_exit=0");
    for scenario in ["large_reuse", "zeroed", "copied"] {
        heap.run(scenario).assert_success();
    }

    let counted = heap.run_with("SACCADE_STATS=1", "counted");
    assert_eq!(counted.status, Some(3));
    assert_eq!(
        counted.err,
        "saccade: allocations=2 peak_bytes=1000100 live_at_exit=80 parallel_regions=0\n"
    );
}

#[test]
fn impossible_arrays_are_located_errors() {
    let heap = Program::build("heap", &["-O0"]);
    heap.run_with("SACCADE_STATS=1", "impossible").assert_error(
        "a.sac:2:5: error: out of memory: cannot allocate an array of 4000000000000 elements (32000000000000 bytes)",
    );
    for scenario in ["overflowing", "negative"] {
        heap.run(scenario).assert_error(
            "a.sac:2:5: error: cannot allocate an array this large: its size overflows",
        );
    }
    heap.shell("ulimit -v 200000; \"$0\" endless")
        .assert_error("a.sac:2:5: error: out of memory: cannot allocate an array of 100000 elements (100000 bytes)");
}

#[test]
fn address_sanitizer_sees_each_array() {
    let heap = Program::build("heap", SANITIZERS);
    heap.run("mixed_sizes").assert_success();
    for (scenario, finding) in [
        ("overrun", "heap-buffer-overflow"),
        ("released_twice", "heap-use-after-free"),
        ("counted", "80 byte(s) in 1"),
    ] {
        let report = heap.run(scenario).err;
        assert!(report.contains(finding), "{scenario}: {report}");
    }
}

#[test]
fn the_pool_runs_each_block_once_on_any_number_of_threads() {
    let pool = Program::build("pool", &[]);
    for threads in [1, 2, 5, 70] {
        for scenario in [
            "each_block_once",
            "very_many_blocks",
            "freed_by_other_threads",
        ] {
            let arguments = format!("{scenario} -mt {threads}");
            pool.run(&arguments).assert_success();
            pool.run_with("SACCADE_STATS=1", &arguments)
                .assert_statistic("live_at_exit=0");
        }
        for scenario in ["brief_failure", "even_failure", "uneven_failure"] {
            let failed = pool.run(&format!("{scenario} -mt {threads}"));
            assert_eq!(
                failed
                    .assert_error("a.sac:4:2: error: block 300 failed")
                    .out,
                "before"
            );
        }
    }
    pool.run("stalled_thread -mt 2").assert_success();
}

#[test]
fn settings_choose_the_threads() {
    let pool = Program::build("pool", &["-O0"]);
    pool.run_with("SAC_PARALLEL=4", "four_threads_meet")
        .assert_success();
    pool.run_with("OMP_NUM_THREADS=4,1", "four_threads_meet")
        .assert_success();
    pool.run_with("OMP_NUM_THREADS=1 SAC_PARALLEL=4", "four_threads_meet")
        .assert_success();
    pool.run_with("OMP_NUM_THREADS=1 SACCADE_STATS=1", "each_block_once")
        .assert_statistic("parallel_regions=0");
    pool.run_with("OMP_NUM_THREADS=many", "small_work")
        .assert_success();
    pool.run_with("SAC_PARALLEL=1", "four_threads_meet -mt 4")
        .assert_success();
    pool.run_with("SACCADE_STATS=1", "small_work -mt 2")
        .assert_statistic("parallel_regions=0");
    pool.run_with("SACCADE_STATS=1 SACCADE_EAGER=1", "small_work -mt 2")
        .assert_statistic("parallel_regions=1");
    pool.shell("ulimit -v 100000; \"$0\" very_many_blocks -mt 1000")
        .assert_success();

    let refusal = |source, value| {
        format!("error: {source} needs a number of threads from 1 to 1024, but got \"{value}\"")
    };
    for value in ["", "0", "-1", "two", "1025"] {
        pool.run(&format!("small_work -mt {value}"))
            .assert_error(&refusal("-mt", value));
    }
    pool.run_with("SAC_PARALLEL=2x", "small_work")
        .assert_error(&refusal("SAC_PARALLEL", "2x"));
}

#[test]
fn errors_name_their_site_and_values() {
    let errors = Program::build("errors", &[]);
    errors
        .run("values")
        .assert_error(r"a.sac:3:4: error: [1,-2] [] true '\n' 18446744073709551615 0.1 {} %s -5.");
    errors
        .run("full_disk")
        .assert_error("error: cannot write the output: No space left on device (os error 28)");
    errors.run("deep").assert_success();
    for scenario in ["runaway", "runaway_worker"] {
        errors
            .shell(&format!("ulimit -v 400000; \"$0\" {scenario} -mt 2"))
            .assert_error(STACK_OVERFLOW);
    }
}

#[test]
fn a_host_survives_errors_and_loses_no_memory() {
    let host = Program::build("host", &[]);
    host.run_with("SACCADE_STATS=1", "nested -mt 3")
        .assert_statistic("live_at_exit=0");
    for scenario in ["nested", "concurrent", "forking", "resting"] {
        host.run_with("SAC_PARALLEL=3", scenario).assert_success();
    }
    for scenario in ["runaway", "coroutine"] {
        assert_eq!(
            host.run(scenario).assert_success().out.trim_end(),
            STACK_OVERFLOW
        );
    }
    Program::build("host", SANITIZERS)
        .run_with("SAC_PARALLEL=3", "concurrent")
        .assert_success();
}

#[test]
fn sacarg_handles_carry_arrays_both_ways() {
    let sacarg = Program::build("sacarg", SANITIZERS);
    assert_eq!(sacarg.run("round_trip").assert_success().out, "2: 6 15");
    sacarg
        .run("wrong_type")
        .assert_error("a.sac:5:1: error: a SACarg of float was read as int");
    sacarg
        .run("wrong_axis")
        .assert_error("a.sac:5:1: error: a SACarg of shape [] has no axis 0");
}
