//! Random sections, read and assigned, against NumPy's rules.
//!
//! Where each index of a slice lies inside its axis, the result must be NumPy's. Where NumPy would clamp a bound and so
//! drop an index, there must be an error. `SACCADE_TEST_SLICES` sets the number of programs.

use fastrand::Rng;
use itertools::Itertools;

use crate::elaborate_files;

const SECTIONS_IN_A_PROGRAM: usize = 25;

const HEAD: &str = "
    use Array: all;
    use StdIO: { printf };
    use Hiding: all;
    noinline void list(int[n] v) { for (i = 0; i < n; i++) printf(\"%d \", v[i]); }
    void dump(int[*] a) { list(shape(a)); printf(\": \"); list(reshape([prod(shape(a))], a)); printf(\"\\n\"); }";

#[derive(Clone, Copy)]
enum Entry {
    Index(i64),
    Slice {
        start: Option<i64>,
        stop: Option<i64>,
        step: Option<i64>,
    },
}

const WHOLE: Entry = Entry::Slice {
    start: None,
    stop: None,
    step: None,
};

impl Entry {
    fn random(random: &mut Rng, extent: i64) -> Self {
        if extent > 0 && random.u8(0..4) == 0 {
            return Entry::Index(random.i64(0..extent));
        }
        let mut bound = || (random.u8(0..3) > 0).then(|| random.i64(-extent - 2..=extent + 2));
        let (start, stop) = (bound(), bound());
        Entry::Slice {
            start,
            stop,
            step: random
                .choice([
                    None,
                    None,
                    Some(1),
                    Some(-1),
                    Some(2),
                    Some(-2),
                    Some(3),
                    Some(-4),
                ])
                .flatten(),
        }
    }

    /// The indices that it holds. With `clamps` this is Python's `range(*slice.indices(extent))`.
    fn indices(self, extent: i64, clamps: bool) -> Vec<i64> {
        let (start, stop, step) = match self {
            Entry::Index(index) => return vec![index],
            Entry::Slice { start, stop, step } => (start, stop, step.unwrap_or(1)),
        };
        let (least, most) = if step > 0 {
            (0, extent)
        } else {
            (-1, extent - 1)
        };
        let resolve = |bound: i64| {
            let bound = if bound < 0 { bound + extent } else { bound };
            if clamps {
                bound.clamp(least, most)
            } else {
                bound
            }
        };
        let (first, end) = if step > 0 {
            (least, most)
        } else {
            (most, least)
        };
        let (start, stop) = (start.map_or(first, resolve), stop.map_or(end, resolve));
        (0..)
            .map(|k| start + k * step)
            .take_while(|index| (stop - index) * step > 0)
            .collect()
    }

    fn text(self, random: &mut Rng) -> String {
        let mut number = |value: Option<i64>| match value {
            None => String::new(),
            Some(value) if random.bool() => value.to_string(),
            Some(value) => format!(
                "{}hideValue({})",
                if value < 0 { "-" } else { "" },
                value.abs()
            ),
        };
        match self {
            Entry::Index(index) => number(Some(index)),
            Entry::Slice {
                start,
                stop,
                step: None,
            } => format!("{}:{}", number(start), number(stop)),
            Entry::Slice { start, stop, step } => {
                format!("{}:{}:{}", number(start), number(stop), number(step))
            }
        }
    }
}

struct Section {
    shape: Vec<i64>,
    /// One for each axis.
    entries: Vec<Entry>,
    text: String,
}

impl Section {
    fn random(random: &mut Rng) -> Self {
        let most = [40, 9, 5][random.usize(0..3)];
        let rank = if most == 40 { 1 } else { random.usize(1..=3) };
        let shape = (0..rank).map(|_| random.i64(0..=most)).collect_vec();
        let mut entries = shape
            .iter()
            .map(|&extent| Entry::random(random, extent))
            .collect_vec();
        let mut texts = entries.iter().map(|entry| entry.text(random)).collect_vec();
        if random.u8(0..3) == 0 || entries.iter().all(|entry| matches!(entry, Entry::Index(_))) {
            let from = random.usize(0..=rank);
            let rest = from..random.usize(from..=rank);
            entries[rest.clone()].fill(WHOLE);
            texts.splice(rest, ["...".to_owned()]);
        }
        Section {
            shape,
            entries,
            text: texts.join(", "),
        }
    }

    fn is_inside(&self) -> bool {
        let mut axes = self.entries.iter().zip(&self.shape);
        axes.all(|(entry, &extent)| {
            entry
                .indices(extent, false)
                .iter()
                .all(|index| (0..extent).contains(index))
        })
    }

    fn array(&self, random: &mut Rng) -> String {
        let hide = random.choice(["", "hideShape", "hideDim"]).unwrap();
        format!(
            "a = {hide}(reshape({:?}, iota({})));",
            self.shape,
            self.shape.iter().product::<i64>()
        )
    }

    /// NumPy's shape of the section, and the row-major offsets of its elements.
    fn in_numpy(&self) -> (Vec<i64>, Vec<i64>) {
        let (mut shape, mut offsets) = (Vec::new(), vec![0]);
        for (entry, &extent) in self.entries.iter().zip(&self.shape) {
            let indices = entry.indices(extent, true);
            offsets = offsets
                .into_iter()
                .cartesian_product(&indices)
                .map(|(row, index)| row * extent + index)
                .collect();
            if let Entry::Slice { .. } = entry {
                shape.push(indices.len() as i64);
            }
        }
        (shape, offsets)
    }

    /// Statements that read and assign the section, and what they print.
    fn case(&self, random: &mut Rng) -> (String, String) {
        let (shape, offsets) = self.in_numpy();
        let (text, count) = (&self.text, offsets.len() as i64);
        let (assignment, new): (_, &dyn Fn(i64, i64) -> i64) = match random.u8(0..3) {
            0 => ("= -1".to_owned(), &|_, _| -1),
            1 => (
                format!("+= 1000 * reshape({shape:?}, iota({count}))"),
                &|old, position| old + 1000 * position,
            ),
            // The right side reads what the assignment overwrites.
            _ => (
                format!("= reshape({shape:?}, reshape([{count}], a[{text}])[::-1])"),
                &|_, position| offsets[(count - 1 - position) as usize],
            ),
        };
        let mut after = (0..self.shape.iter().product()).collect_vec();
        for (position, &offset) in (0..).zip(&offsets) {
            after[offset as usize] = new(offset, position);
        }
        let list = |numbers: &[i64]| numbers.iter().map(|number| format!("{number} ")).join("");
        let statements = format!(
            "{} dump(a[{text}]); a[{text}] {assignment}; dump(a);",
            self.array(random)
        );
        (
            statements,
            format!(
                "{}: {}\n{}: {}\n",
                list(&shape),
                list(&offsets),
                list(&self.shape),
                list(&after)
            ),
        )
    }
}

/// What a program prints, or the message that stops it.
fn run(statements: &str) -> Result<String, String> {
    let (program, messages) = elaborate_files(
        &format!("{HEAD}\nint main() {{\n{statements}\nreturn 0; }}"),
        &[],
    );
    let outcome = saccade_interpret::run(&program.ok_or(messages)?, &[]);
    outcome
        .end
        .map(|_| outcome.output)
        .map_err(|failure| failure.message)
}

#[test]
fn sections_follow_numpy_and_are_never_clamped() {
    for seed in 0..std::env::var("SACCADE_TEST_SLICES").map_or(8, |count| count.parse().unwrap()) {
        let mut random = Rng::with_seed(seed);
        let sections = std::iter::repeat_with(|| Section::random(&mut random));
        let (inside, outside): (Vec<_>, Vec<_>) = sections
            .take(SECTIONS_IN_A_PROGRAM)
            .partition(Section::is_inside);
        let (statements, expected): (Vec<_>, Vec<_>) = inside
            .iter()
            .map(|section| section.case(&mut random))
            .unzip();
        let output =
            run(&statements.join("\n")).unwrap_or_else(|message| panic!("seed {seed}: {message}"));
        let found = output
            .split_inclusive('\n')
            .tuples()
            .map(|(read, assigned)| format!("{read}{assigned}"));
        for ((statement, expected), found) in statements.iter().zip(&expected).zip_eq(found) {
            assert_eq!(&found, expected, "seed {seed}: {statement}");
        }
        for section in outside.iter().take(2) {
            let access = if random.bool() {
                format!("dump(a[{}]);", section.text)
            } else {
                format!("a[{}] = 0;", section.text)
            };
            let statements = format!("{} {access} dump(a);", section.array(&mut random));
            assert!(
                run(&statements).is_err_and(|message| message.contains("the slice")),
                "seed {seed}: {statements}"
            );
        }
    }
}
