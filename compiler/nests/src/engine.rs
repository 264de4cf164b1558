//! Finds the loops that a step names, readies them, and has the transformation check and apply itself.

use std::borrow::Cow;

use itertools::Itertools;
use saccade_ir::*;
use saccade_schedule::{self as schedule, Step};

use crate::pieces::{Pieces, stateless};
use crate::target::Source;
use crate::transformations::legal_cuts;
use crate::{Loop, Names, Shape, Target, Transformation};

/// Takes the step at each copy of its loops where it is legal. Fails if that is none.
pub fn apply(
    transformation: &dyn Transformation,
    step: &Step,
    program: &mut Program,
    settings: &Settings,
) -> Result<(), String> {
    step.takes(transformation.parameters())?;
    let counts = match transformation.shape() {
        Shape::Nested(counts) => counts,
        Shape::Siblings => 2..=2,
    };
    if !counts.contains(&step.places.len())
        || step.places.iter().any(|place| !place.axes.is_empty())
    {
        return Err(match counts.into_inner() {
            (1, 1) => "it takes the name of one `for` loop".to_owned(),
            (least, most) if least == most => format!("it takes the names of {most} `for` loops"),
            (least, most) => format!("it takes the names of {least} to {most} `for` loops"),
        });
    }
    at_each_copy(&step.places[0], program, |function, site, names| {
        let function = ready(transformation, step, function, site, names, settings)?;
        let sites = names.sites.clone();
        let target = find(
            transformation,
            step,
            Source {
                function: &function,
                sites: &sites,
                settings,
            },
            site,
        )?;
        transformation.check(&target)?;
        transformation.apply(&target, names)
    })
}

/// Splits the loops of this name wherever that is legal, since a with-loop is made only of one that writes one
/// array. The pieces keep the name.
pub fn loosen(place: &schedule::Place, program: &mut Program, settings: &Settings) {
    // A loop that cannot be split stays as it is, and the step that needed this says why.
    let _ = at_each_copy(place, program, |function, site, names| {
        let source = Source {
            function,
            sites: &names.sites,
            settings,
        };
        let target = lone(source, located(function, site).ok_or("it never runs")?.0);
        let cuts = legal_cuts(&target)?;
        Ok(Pieces::plan(&target, &cuts)?.build(function, &vec![site; cuts.len() + 1]))
    });
}

/// The dependence that keeps the iterations of a `for` loop from running side by side.
pub fn obstacle(
    statement: &Statement,
    function: &Function,
    program: &Program,
    settings: &Settings,
) -> Option<String> {
    let target = lone(
        Source {
            function,
            sites: &program.sites,
            settings,
        },
        Loop::of(statement)?,
    );
    target.keeps_order(&[-target.distance(0)]).err()
}

/// The legal steps of the transformation, in the order of the program: each at one place, with its parameters.
pub fn candidates(
    transformation: &dyn Transformation,
    program: &Program,
    settings: &Settings,
) -> Vec<Vec<Step>> {
    let mut names = Names::new(&program.sites);
    let mut found = Vec::new();
    for function in &program.functions {
        let source = Source {
            function,
            sites: &program.sites,
            settings,
        };
        for loops in groups(transformation.shape(), source) {
            let places = loops
                .iter()
                .map(|own| schedule::Place::new(source.name(own.site())))
                .collect();
            let (step, site) = (Step::new(transformation.name(), places), loops[0].site());
            let Ok(function) = ready(transformation, &step, function, site, &mut names, settings)
            else {
                continue;
            };
            let source = Source {
                function: &function,
                sites: &names.sites,
                settings,
            };
            let Ok(mut target) = find(transformation, &step, source, site) else {
                continue;
            };
            let variants = transformation
                .matches(&target)
                .into_iter()
                .filter_map(|parameters| {
                    target.step = step.clone().with_all(&parameters);
                    transformation
                        .check(&target)
                        .is_ok()
                        .then(|| target.step.clone())
                });
            found.push(variants.collect_vec());
        }
    }
    found
        .into_iter()
        .filter(|variants| !variants.is_empty())
        .unique()
        .collect()
}

fn lone<'a>(source: Source<'a>, own: Loop<'a>) -> Target<'a> {
    Target::new(source, vec![own], Step::new("split", Vec::new()))
}

/// The lists of users' loops that have the shape.
fn groups<'a>(shape: Shape, source: Source<'a>) -> Vec<Vec<Loop<'a>>> {
    let within = |region: &'a Region| {
        let loops = region.statements.iter().filter_map(Loop::of);
        loops.filter(move |own| source.label(own.site()).is_some_and(|label| label.is_loop))
    };
    let mut regions = vec![&source.function.body];
    source
        .function
        .body
        .walk(&mut |statement| regions.extend(statement.op.regions()));
    let Shape::Nested(counts) = shape else {
        return regions
            .into_iter()
            .flat_map(|region| within(region).tuple_windows().map(|(a, b)| vec![a, b]))
            .collect();
    };
    let mut chains = regions
        .into_iter()
        .flat_map(within)
        .map(|own| vec![own])
        .collect_vec();
    let mut groups = Vec::new();
    for count in 1..=*counts.end() {
        groups.extend(chains.iter().filter(|_| counts.contains(&count)).cloned());
        let longer = chains.iter().flat_map(|chain| {
            within(chain[count - 1].body).map(|next| [chain, &[next][..]].concat())
        });
        chains = longer.collect();
    }
    groups
}

fn at_each_copy(
    place: &schedule::Place,
    program: &mut Program,
    mut change: impl FnMut(&Function, Site, &mut Names) -> Result<Function, String>,
) -> Result<(), String> {
    let mut names = Names::new(&program.sites);
    // Each copy gets a site of its own, by which it is found again after the function has been rewritten.
    let mut copies = Vec::new();
    for (number, function) in program.functions.iter_mut().enumerate() {
        function.body.walk_mut(&mut |statement| {
            let own = program
                .sites
                .get(statement.site.index())
                .filter(|_| matches!(statement.op, Op::For { .. }));
            if let Some(own) = own.filter(|own| {
                own.label
                    .as_ref()
                    .is_some_and(|label| label.name == place.name)
            }) {
                statement.site = names.add(own.clone());
                copies.push((number, statement.site));
            }
        });
    }
    let chosen = copies
        .into_iter()
        .zip(1..)
        .filter(|copy| place.copy.is_none_or(|wanted| wanted == copy.1));
    let mut outcome = Err(format!(
        "`{place}` is not a loop whose number of iterations is known as it starts"
    ));
    for ((number, site), _) in chosen.collect_vec().into_iter().rev() {
        let changed = change(&program.functions[number], site, &mut names);
        outcome = outcome.or(changed.map(|function| program.functions[number] = function));
    }
    program.sites = names.sites;
    outcome
}

/// The loop at a site, and the statements after it in its region.
fn located(function: &Function, site: Site) -> Option<(Loop<'_>, &[Statement])> {
    let mut regions = vec![&function.body];
    function
        .body
        .walk(&mut |statement| regions.extend(statement.op.regions()));
    regions.into_iter().find_map(|region| {
        let at = region
            .statements
            .iter()
            .position(|own| own.site == site && Loop::of(own).is_some())?;
        Some((
            Loop::of(&region.statements[at])?,
            &region.statements[at + 1..],
        ))
    })
}

fn find<'a>(
    transformation: &dyn Transformation,
    step: &Step,
    source: Source<'a>,
    site: Site,
) -> Result<Target<'a>, String> {
    let (mut last, after) = located(source.function, site).ok_or("it never runs")?;
    let mut loops = vec![last];
    for (outer, place) in step.places.iter().tuple_windows() {
        let (statements, relation) = match transformation.shape() {
            Shape::Nested(_) => (&last.body.statements[..], "directly within"),
            Shape::Siblings => (after, "later in the block of"),
        };
        let next = statements
            .iter()
            .filter_map(Loop::of)
            .find(|own| source.name(own.site()) == place.name);
        last =
            next.ok_or_else(|| format!("`{place}` is not a counted loop {relation} `{outer}`"))?;
        loops.push(last);
    }
    Ok(Target::new(source, loops, step.clone()))
}

/// The function, with the step's loops made a perfect nest if they are nested.
fn ready<'f>(
    transformation: &dyn Transformation,
    step: &Step,
    function: &'f Function,
    site: Site,
    names: &mut Names,
    settings: &Settings,
) -> Result<Cow<'f, Function>, String> {
    let mut function = Cow::Borrowed(function);
    if matches!(transformation.shape(), Shape::Siblings) {
        return Ok(function);
    }
    for level in (1..step.places.len()).rev() {
        let known = names.sites.clone();
        let source = Source {
            function: &function,
            sites: &known,
            settings,
        };
        let [outer, inner] = find(transformation, step, source, site)?.loops[level - 1..=level]
        else {
            unreachable!("the range holds two loops")
        };
        let around = &outer.body.statements[..outer.position_of(inner)];
        // A check outside the inner loop must still be made when that has no iterations.
        if !is_perfect(outer, inner, source.values()) || around.iter().any(Statement::may_fail) {
            let pieces = Pieces::around(&lone(source, outer), inner).map_err(|reason| {
                format!(
                    "`{}` must be split around `{}`, but {reason}",
                    step.places[level - 1],
                    step.places[level]
                )
            });
            let (pieces, own) = (pieces?, outer.site());
            let sites = [names.derive(own, "before"), own, names.derive(own, "after")];
            function = Cow::Owned(pieces.build(&function, &sites));
        }
    }
    let target = find(
        transformation,
        step,
        Source {
            function: &function,
            sites: &names.sites,
            settings,
        },
        site,
    )?;
    match target
        .loops
        .iter()
        .tuple_windows()
        .all(|(&outer, &inner)| is_perfect(outer, inner, &function.values))
    {
        true => Ok(function),
        false => Err("what stands between the loops cannot be split off".into()),
    }
}

fn is_perfect(outer: Loop, inner: Loop, values: &Values) -> bool {
    let position = outer.position_of(inner);
    let mut uses = 0;
    inner
        .statement
        .for_each_use(&mut |value| uses += usize::from(outer.carried().contains(&value)));
    position + 1 == outer.body.statements.len()
        && stateless(outer, values)[..position]
            .iter()
            .all(|&is_stateless| is_stateless)
        && [uses, inner.inits.len()] == [outer.inits.len(); 2]
        && (0..outer.inits.len()).all(|own| outer.passes_to(inner, own).is_some())
}
