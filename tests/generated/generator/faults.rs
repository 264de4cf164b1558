//! Steps that are wrong on purpose. Each shows all that it computes, so its error may not be dropped.

use itertools::Itertools;
use saccade_ir::Scalar;

use super::elements::Scope;
use super::terms::{Term, literal};
use super::{AXES, Generator, Size, vector};

impl Generator {
    /// An extent that falls short of this one, which makes the program a faulty one.
    pub(super) fn short_of(&mut self, extent: &Size) -> Size {
        (self.faulty, self.may_plant) = (true, false);
        let lack = self.choices.pick(&[1, 1, 2, 3, extent.value / 2, 0]);
        self.hidden((extent.value - lack).max(0))
    }

    /// The element, perhaps with a fault that leaves the form of its kernel alone, so that it is tiled all the same:
    /// it also reads a vector of zeros that is too short for one of these indices.
    pub(super) fn snagged(&mut self, element: Term, indices: &[(&str, &Size)]) -> Term {
        if !self.may_plant {
            return element;
        }
        let (index, extent) = self.choices.pick(indices);
        let (length, short) = (self.short_of(extent), self.name("w"));
        self.line(format!(
            "{short} = stored_zeros({}, {});",
            literal(element.element, 0),
            length.text
        ));
        element.with_text(format!("({} + {short}[{index}])", element.text))
    }
}

pub fn plant(g: &mut Generator) {
    if std::mem::replace(&mut g.faulty, true) {
        return;
    }
    let a = g.any_operand();
    let (name, shape, rank) = (&a.name, a.extents(), a.shape.len());
    let (axis, scope) = (g.choices.below(rank), Scope::over(&shape, &[&a]));
    let (index, i, n) = (scope.names(), AXES[axis], &shape[axis].text);
    // A fault that the compiler could see would be refused. Zero makes it no fault.
    let amount = g.choices.pick(&[1, -1, 2, 0, i32::MAX.into()]);
    let (amount, spot) = (g.hidden(amount).text, g.choices.between(0, a.shape[axis]));
    let spot = g.hidden(spot).text;
    let moved = |to: String| {
        format!(
            "[{}]",
            (0..rank)
                .map(|other| if other == axis {
                    to.as_str()
                } else {
                    AXES[other]
                })
                .join(", ")
        )
    };
    let each =
        |element: String| format!("{{ {index} -> {element} | {index} < {} }}", vector(&shape));
    let heads = (0..rank)
        .map(|axis| {
            format!(
                "for ({0} = 0; {0} < {1}; {0}++)",
                AXES[axis], shape[axis].text
            )
        })
        .join(" ");
    let (shifted, result) = (moved(format!("{i} + {amount}")), g.name("f"));
    let text = match g.choices.below(10) {
        0 | 1 => each(format!("{name}{shifted}")),
        2 => each(format!(
            "{name}{}",
            moved(format!("{i} == {spot} ? {n} : {i}"))
        )),
        3 => each(format!("100 / ({i} - {spot})")),
        4 => each(format!(
            "100 % {}",
            a.term(format!("{name}{index}")).cast(Scalar::I32)
        )),
        5 => format!("{name} + drop([{amount} % 3], {name})"),
        6 => format!("reshape([prod(shape({name})) + {amount} % 3], {name})"),
        7 => format!(
            "with {{ (0 * shape({name}) <= iv < shape({name}) + {amount} % 3) : one({name}); }} : modarray({name})"
        ),
        8 => format!("{name}; {heads} {result}{shifted} = {name}{index}"),
        _ => format!("[zero({name})]; {heads} {result}[0] = max({result}[0], {name}{shifted})"),
    };
    g.line(format!("{result} = {text};"));
    let shown = g.choices.pick(&[
        "#",
        "reverse(#)",
        "sum(tol(toi(#)))",
        "# + one(#)",
        "rotate([1], #) ++ #",
    ]);
    g.line(format!("show({});", shown.replace('#', &result)));
}
