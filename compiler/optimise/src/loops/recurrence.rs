//! How long the iterations of a sequential loop wait for each other.

use rustc_hash::FxHashMap;
use saccade_analysis::Loop;
use saccade_ir::*;

use super::Nest;
use crate::pass::Pass;

/// In cycles. A recurrence that is quicker than this waits for nothing but the work of its own iteration.
const LEAST_LATENCY: u64 = 8;

/// How many copies of an innermost loop the processor could work on in the time that one takes.
pub fn idle_factor<'a>(pass: &Pass<'a>, inner: Loop<'a>) -> u64 {
    let Some(nest) = Nest::of(pass, inner.statement) else {
        return 0;
    };
    let (dependences, accesses) = (&nest.dependences, &nest.dependences.accesses);
    let mut sources: Vec<Value> = inner
        .carried()
        .iter()
        .copied()
        .filter(|&param| !pass.values.ty(param).is_counted())
        .collect();
    for read in accesses.list.iter().filter(|access| !access.writes) {
        if accesses
            .writes(read.variable)
            .any(|write| dependences.may_meet_later(write, read))
        {
            sources.extend(read.statement.results.first());
        }
    }
    let (latency, work) = (
        latency(inner, &sources, pass.values),
        inner.body.cycles(pass.values) / cost::OPERATIONS_PER_CYCLE + 1,
    );
    if latency < LEAST_LATENCY {
        0
    } else {
        latency / work
    }
}

/// The cycles from the start of the body until the recurrence can go on. A chain starts at each of the sources.
fn latency(inner: Loop, sources: &[Value], values: &Values) -> u64 {
    let mut ready: FxHashMap<Value, u64> = sources.iter().map(|&source| (source, 0)).collect();
    inner.body.walk(&mut |statement| {
        let mut start = None;
        statement.for_each_use(&mut |value| start = start.max(ready.get(&value).copied()));
        let own = match &statement.op {
            Op::Pure(Expr::Sel(..)) => return,
            Op::Pure(expr) => expr.latency(statement.results[0], values),
            _ => 1,
        };
        if let Some(start) = start {
            ready.extend(
                statement
                    .results
                    .iter()
                    .map(|&result| (result, start + own)),
            );
        }
    });
    inner
        .body
        .results
        .iter()
        .filter_map(|result| ready.get(result))
        .copied()
        .max()
        .unwrap_or(0)
}
