//! Writes random, well-typed programs.
//!
//! The generator knows every shape, though it hides many from the compiler, so a program fails only by a fault that was
//! planted. Reals hold whole numbers so small that no order of additions rounds them; the few arrays that do not are
//! shown roughly and never read. NaN and infinities may be among the whole numbers, as no order changes what they give.

mod channels;
mod elements;
mod faults;
mod functions;
mod idioms;
mod kernels;
mod library;
mod loops;
mod nests;
mod pivots;
mod rounding;
mod slices;
mod structs;
mod terms;
mod triangles;
mod with_loops;

use itertools::Itertools;
use saccade_ir::Scalar;

use self::terms::{Term, literal};
use crate::recipe::{Choices, Recipe};

pub const PRELUDE: &str = include_str!("../prelude.sac");
const AXES: [&str; 4] = ["i", "j", "k", "l"];
/// Keeps the interpreter quick.
const MOST_ELEMENTS: i64 = 1500;

/// Each appears as often as it is to be chosen.
const STEPS: &[fn(&mut Generator)] = &[
    library::elementwise,
    library::elementwise,
    library::slice,
    library::slice,
    library::permute,
    library::permute,
    library::permute,
    library::reshape,
    library::join,
    library::choose,
    library::select,
    library::reduce,
    library::call,
    slices::read,
    slices::read,
    slices::assign,
    slices::assign,
    slices::assign,
    functions::map,
    functions::reduce_or_scan,
    with_loops::comprehension,
    with_loops::comprehension,
    with_loops::partitions,
    with_loops::partitions,
    with_loops::partitions,
    with_loops::cells,
    with_loops::several_results,
    with_loops::fold,
    with_loops::fold_of_arrays,
    with_loops::inner_fold,
    kernels::contraction,
    kernels::contraction,
    pivots::elimination,
    pivots::elimination,
    triangles::half,
    triangles::ragged,
    triangles::symmetric,
    kernels::stencil,
    kernels::time_steps,
    kernels::time_steps,
    kernels::softmax,
    channels::cells,
    channels::window,
    kernels::nearest,
    rounding::inexact,
    rounding::consumers,
    rounding::consumers,
    structs::pairs,
    structs::pairs,
    loops::updates,
    loops::updates,
    loops::updates,
    loops::reduction,
    loops::rows,
    loops::product,
    loops::table,
    loops::table,
    loops::growth,
    pivots::in_loops,
    pivots::by_rows,
    loops::imperfect,
    loops::imperfect,
    faults::plant,
    faults::plant,
    idioms::idiom,
    idioms::idiom,
    idioms::idiom,
    idioms::idiom,
    idioms::idiom,
    idioms::idiom,
    idioms::idiom,
    idioms::idiom,
    idioms::idiom,
    idioms::idiom,
    idioms::idiom,
    idioms::idiom,
    idioms::idiom,
    idioms::idiom,
    nests::nest,
    nests::nest,
    nests::nest,
    nests::nest,
    nests::nest,
    nests::nest,
    nests::nest,
    nests::nest,
    nests::nest,
    nests::nest,
];

/// Makes every step of a recipe of one kind: `nests` or `idioms`.
pub fn only(kind: &str, mut recipe: Recipe) -> Recipe {
    let wanted: fn(&mut Generator) = match kind {
        "nests" => nests::nest,
        "idioms" => idioms::idiom,
        _ => panic!("there is no kind of step `{kind}`"),
    };
    recipe.0.truncate(2);
    recipe
        .0
        .iter_mut()
        .for_each(|step| step[0] = choice_of(wanted));
    recipe
}

/// Makes the first step the idiom with this number, if there is one, so that no run misses what only it reaches.
pub fn with_idiom(number: usize, mut recipe: Recipe) -> Recipe {
    if let Some(choices) = idioms::plainest(number) {
        // The zeros ask for no fault and no NaN.
        recipe.0[0].splice(
            ..0,
            [vec![choice_of(idioms::idiom), 0, 0], choices].concat(),
        );
    }
    recipe
}

fn choice_of(wanted: fn(&mut Generator)) -> u32 {
    let is_wanted = |&step: &fn(&mut Generator)| std::ptr::fn_addr_eq(step, wanted);
    STEPS.iter().position(is_wanted).expect("it is a step") as u32
}

pub struct Program {
    /// The recipe with only the choices that were used.
    pub recipe: Recipe,
    /// Each `#` in these and in the statements stands for the program's number in its file.
    pub functions: Vec<String>,
    pub statements: Vec<String>,
    /// It holds a fault, whose value is shown if it is ever computed.
    pub faulty: bool,
}

impl Program {
    pub fn new(recipe: &Recipe) -> Self {
        Self::written_by(Generator::default(), recipe)
    }

    /// A program with inputs of `double`, no `float`, no NaN and no fault, if the recipe gives one.
    pub fn real_valued(recipe: &Recipe) -> Option<Self> {
        let generator = Generator {
            is_real_valued: true,
            ..Generator::default()
        };
        let program = Self::written_by(generator, recipe);
        let text = program.text(0);
        (!program.faulty && text.contains("noise(0d")).then_some(program)
    }

    fn written_by(mut generator: Generator, recipe: &Recipe) -> Self {
        let mut made = Vec::new();
        for step in &recipe.0 {
            generator.choices = Choices::new(step);
            generator.step();
            made.push(generator.choices.made.clone());
        }
        let shown = generator
            .arrays
            .iter()
            .filter(|array| array.kept || !array.read);
        generator
            .statements
            .extend(shown.map(|array| format!("show({});", array.name)));
        let Generator {
            functions,
            statements,
            faulty,
            ..
        } = generator;
        Self {
            recipe: Recipe(made),
            functions,
            statements,
            faulty,
        }
    }

    pub fn text(&self, number: usize) -> String {
        let (functions, body) = (self.functions.join("\n"), self.statements.join("\n    "));
        format!("{functions}\nnoinline void program#()\n{{\n    {body}\n}}\n")
            .replace('#', &number.to_string())
    }
}

/// One file that runs the program whose number is its argument. C compilers start too slowly for a file each.
pub fn source(programs: &[Program]) -> String {
    let mut text = PRELUDE.to_owned();
    for (number, program) in programs.iter().enumerate() {
        text += &program.text(number);
    }
    let calls = (0..programs.len())
        .map(|number| format!("    if (number == {number}) program{number}();\n"))
        .join("");
    text + &format!("\nint main()\n{{\n    number = toi(argv(1));\n{calls}    return 0;\n}}\n")
}

/// A variable of the program; a scalar if its shape is empty.
#[derive(Clone)]
struct Array {
    name: String,
    element: Scalar,
    shape: Vec<i64>,
    /// No real element is larger.
    bound: f64,
    read: bool,
    /// It is shown even if something reads it.
    kept: bool,
}

impl Array {
    fn extent(&self, axis: usize) -> Size {
        Size {
            text: format!("shape({})[{axis}]", self.name),
            value: self.shape[axis],
        }
    }

    fn extents(&self) -> Vec<Size> {
        (0..self.shape.len())
            .map(|axis| self.extent(axis))
            .collect()
    }

    fn count(&self) -> i64 {
        self.shape.iter().product()
    }

    /// An expression of this array's elements, moved about or chosen from.
    fn term(&self, text: String) -> Term {
        Term {
            text,
            element: self.element,
            bound: self.bound,
        }
    }

    fn whole(&self) -> Term {
        self.term(self.name.clone())
    }
}

/// An `int` expression whose value the generator knows.
#[derive(Clone)]
struct Size {
    text: String,
    value: i64,
}

impl Size {
    fn constant(value: i64) -> Self {
        Self {
            text: value.to_string(),
            value,
        }
    }

    fn minus(&self, amount: i64) -> Self {
        if amount == 0 {
            self.clone()
        } else {
            Self {
                text: format!("{} - {amount}", self.text),
                value: self.value - amount,
            }
        }
    }
}

fn vector(sizes: &[Size]) -> String {
    format!("[{}]", sizes.iter().map(|size| &size.text).join(", "))
}

fn values(sizes: &[Size]) -> Vec<i64> {
    sizes.iter().map(|size| size.value).collect()
}

#[derive(Default)]
struct Generator {
    choices: Choices,
    functions: Vec<String>,
    statements: Vec<String>,
    arrays: Vec<Array>,
    names: usize,
    faulty: bool,
    /// This step is to plant a fault, if it has a place for one.
    may_plant: bool,
    /// This step's new arrays of reals hold NaN or infinities.
    has_specials: bool,
    /// The program is to be differentiated.
    is_real_valued: bool,
}

impl Generator {
    fn step(&mut self) {
        let step = self.choices.pick(STEPS);
        let (was_faulty, first_new) = (self.faulty, self.arrays.len());
        self.may_plant = self.choices.one_in(6) && !was_faulty && !self.is_real_valued;
        self.has_specials = self.choices.one_in(5) && !self.is_real_valued;
        step(self);
        if self.faulty && !was_faulty {
            // An error may be dropped unless its value is used.
            let new = self.arrays[first_new..].iter().filter(|array| !array.read);
            self.statements
                .extend(new.map(|array| format!("show({});", array.name)));
        }
    }

    fn function_name(&mut self) -> String {
        self.name("program#_")
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn line(&mut self, statement: String) {
        self.statements.push(statement);
    }

    /// Makes a variable that has been assigned known to later steps.
    fn declare(&mut self, name: String, element: Scalar, shape: Vec<i64>, bound: f64) -> Array {
        let array = Array {
            name,
            element,
            shape,
            bound,
            read: false,
            kept: self.choices.one_in(8),
        };
        self.arrays.push(array.clone());
        array
    }

    fn define(&mut self, term: Term, shape: Vec<i64>) -> Array {
        let name = self.name("a");
        self.line(format!("{name} = {};", term.text));
        self.declare(name, term.element, shape, term.bound)
    }

    fn mark_read(&mut self, array: Array) -> Array {
        self.arrays
            .iter_mut()
            .filter(|other| other.name == array.name)
            .for_each(|other| other.read = true);
        array
    }

    fn element_type(&mut self) -> Scalar {
        use Scalar::*;
        if self.is_real_valued {
            return F64;
        }
        self.choices.pick(&[
            I32, I32, I32, I32, I32, F64, F64, F64, F32, F32, I64, I8, I16, U8, U16, U32, U64,
        ])
    }

    /// As a constant, or hidden until the program runs.
    fn known(&mut self, value: i64) -> Size {
        if self.choices.one_in(2) {
            self.hidden(value)
        } else {
            Size::constant(value)
        }
    }

    fn hidden(&mut self, value: i64) -> Size {
        let name = self.name("n");
        self.line(format!("{name} = hideValue({value}, {});", self.names));
        Size { text: name, value }
    }

    fn size(&mut self, most: i64) -> Size {
        let (least, greatest) = self.choices.pick(&[
            (2, 5),
            (2, 9),
            (6, 20),
            (6, 20),
            (15, 35),
            (30, 70),
            (30, 70),
            (0, 2),
        ]);
        let value = self.choices.between(least, greatest);
        self.known(value.min(most))
    }

    fn sizes(&mut self, rank: usize, most_elements: i64) -> Vec<Size> {
        let mut room = most_elements;
        let mut sizes = Vec::new();
        for later in (0..rank as u32).rev() {
            let size = self.size((room / 3i64.pow(later)).max(1));
            room /= size.value.max(1);
            sizes.insert(0, size);
        }
        sizes
    }

    fn input(&mut self, element: Scalar, shape: &[Size]) -> Array {
        let text = self.noise(element, shape);
        let array = self.define(
            Term {
                text,
                element,
                bound: 8.0,
            },
            values(shape),
        );
        self.mark_read(array)
    }

    /// A new array of numbers up to 8, which is either stored already or there to be folded.
    fn noise(&mut self, element: Scalar, shape: &[Size]) -> String {
        let seed = self.choices.between(0, 99);
        let count = shape
            .iter()
            .map(|size| format!("({})", size.text))
            .join(" * ");
        if element.is_real() && self.has_specials && !self.choices.one_in(3) {
            format!(
                "reshape({}, spiked({}, {count}, {seed}))",
                vector(shape),
                literal(element, 0)
            )
        } else if self.choices.one_in(4) && !self.is_real_valued {
            let axes = &AXES[..shape.len()];
            let mixed = axes
                .iter()
                .zip([5, 3, 7, 2])
                .map(|(axis, factor)| format!("{axis} * {factor}"))
                .join(" + ");
            let (index, value) = (
                axes.join(", "),
                Term::int(format!("(({mixed} + {seed}) % 13 - 4)")),
            );
            format!(
                "{{ [{index}] -> {} | [{index}] < {} }}",
                value.cast(element),
                vector(shape)
            )
        } else {
            let flat = match self.choices.one_in(5) {
                true => format!(
                    "{{ [i] -> {} | [i] < [{count}] }}",
                    Term::int(format!("((i + {seed}) % 13 - 4)")).cast(element)
                ),
                false => format!("noise({}, {count}, {seed})", literal(element, 0)),
            };
            format!("reshape({}, {flat})", vector(shape))
        }
    }

    /// An earlier array that passes the test, most often the latest.
    fn earlier(&mut self, test: impl Fn(&Array) -> bool) -> Option<Array> {
        let fitting: Vec<_> = self
            .arrays
            .iter()
            .rev()
            .filter(|array| test(array))
            .cloned()
            .collect();
        let at = self.choices.pick(&[0, 0, 0, 1, 2, 3]);
        let array = fitting.get(at % fitting.len().max(1))?.clone();
        Some(self.mark_read(array))
    }

    /// An earlier array of one of these ranks, or else a new one.
    fn operand(&mut self, ranks: &[usize]) -> Array {
        self.earlier(|array| {
            ranks.contains(&array.shape.len()) && array.count() <= 2 * MOST_ELEMENTS
        })
        .unwrap_or_else(|| {
            let (element, rank) = (self.element_type(), self.choices.pick(ranks));
            let shape = self.sizes(rank, MOST_ELEMENTS);
            self.input(element, &shape)
        })
    }

    fn any_operand(&mut self) -> Array {
        self.operand(&[1, 2, 1, 2, 3])
    }

    /// An array of the same type and shape.
    fn partner(&mut self, like: &Array) -> Array {
        let earlier =
            self.earlier(|array| array.element == like.element && array.shape == like.shape);
        earlier
            .filter(|_| !self.choices.one_in(3))
            .unwrap_or_else(|| self.input(like.element, &like.extents()))
    }
}
