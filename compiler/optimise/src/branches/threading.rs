//! Nests a branch within the test of indices that its condition starts with.
//!
//!     if (j > 0 && a[j - 1] > top) top = a[j - 1];   ==>   if (j > 0) { if (a[j - 1] > top) top = a[j - 1]; }
//!
//! Legal when the rest of the condition can wait until the branch. Pays as the branch then knows the range of the indices,
//! which proves its checks and may become a loop's bounds.

use saccade_analysis::condition_facts;
use saccade_ir::{Effect, EntityRef, Op, Rewriter, Statement};

use crate::pass::Pass;

/// In statements, of the arm that is copied.
const LARGEST_ARM: usize = 8;

pub fn nest<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let (
        Op::If {
            condition,
            then,
            otherwise,
        },
        Some(&result),
    ) = (&statement.op, statement.results.first())
    else {
        return false;
    };
    let values = pass.values;
    if values.definition(*condition).is_some() || pass.uses[condition.index()] != 1 {
        return false;
    }
    let timeline = pass.timeline();
    let (Some(earlier), Some(own)) = (timeline.maker(*condition), timeline.maker(result)) else {
        return false;
    };
    let maker = timeline.moments[earlier].statement;
    let (
        Op::If {
            condition: test,
            then: first,
            otherwise: second,
        },
        [_],
    ) = (&maker.op, &maker.results[..])
    else {
        return false;
    };
    let goes_on = second.statements.is_empty();
    let (rest, settled) = if goes_on {
        (first, second)
    } else {
        (second, first)
    };
    let Some(outcome) = values
        .as_bool(settled.results[0])
        .filter(|_| settled.statements.is_empty())
    else {
        return false;
    };
    let arm = |truth: bool| if truth { then } else { otherwise };
    let copied = arm(outcome);
    if copied.size() > LARGEST_ARM
        || copied.has_loop()
        || copied.effect() != Effect::None
        || maker.effect() != Effect::None
        || timeline.moments[earlier].parent != timeline.moments[own].parent
        || !timeline.may_wait(earlier, own)
        || !condition_facts(values, *test, goes_on, &mut Vec::new())
    {
        return false;
    }
    let test = pass.copier.value(*test);
    let results = pass.choose(test, |pass, truth| {
        if truth != goes_on {
            return pass.contents(copied);
        }
        let condition = pass.contents(rest)[0];
        pass.choose(condition, |pass, truth| pass.contents(arm(truth)))
    });
    pass.bind_with_types(statement, &results);
    pass.remarks
        .add(statement.site, "nested within the test of its indices");
    true
}
