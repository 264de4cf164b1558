//! The text of a schedule. Every version of it that was ever released must stay readable.

use std::fmt;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::{Line, Step};

const HEADER: &str = "saccade schedule";
const VERSION: u64 = 2;
/// Sequences that use sequences grow exponentially, in the number of their lines and in their length.
const MOST_LINES: usize = 100_000;
const LONGEST_LINE: usize = 4096;
const DEEPEST_SEQUENCE: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Schedule {
    pub base: Base,
    /// With all named sequences expanded.
    pub steps: Vec<Step>,
    /// It was written for the optimiser of version 1, some of whose steps have no work left.
    pub is_version_one: bool,
}

/// What happens where no step says anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Base {
    /// The cost model decides.
    #[default]
    Default,
    /// Nothing.
    Scratch,
}

/// Why a schedule cannot be read or followed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Refusal {
    pub line: Option<usize>,
    pub message: String,
}

impl Refusal {
    pub fn of(step: &Step, reason: impl fmt::Display) -> Self {
        Self {
            line: step.line.0,
            message: format!("`{step}` is refused: {reason}"),
        }
    }
}

impl Schedule {
    pub fn new(base: Base) -> Self {
        Self {
            base,
            ..Self::default()
        }
    }

    pub fn then(&self, step: Step) -> Self {
        Self {
            steps: self.steps.iter().cloned().chain([step]).collect(),
            ..*self
        }
    }

    pub fn parse(text: &str) -> Result<Self, Refusal> {
        let lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
        let lines =
            lines.map(|(line, number)| (line.split('#').next().unwrap_or_default().trim(), number));
        let mut lines = lines.filter(|(line, _)| !line.is_empty()).peekable();
        let at = |number| {
            move |message| Refusal {
                line: Some(number),
                message,
            }
        };

        let (header, number) = lines.next().unwrap_or(("", 1));
        let mut reader = Reader::default();
        reader.schedule.is_version_one = version(header).map_err(at(number))? == 1;
        if let Some((line, number)) = lines.next_if(|(line, _)| first_word(line) == "from") {
            reader.schedule.base = match line["from".len()..].trim() {
                "default" => Base::Default,
                "scratch" => Base::Scratch,
                _ => {
                    return Err(at(number)(
                        "a schedule starts `from default` or `from scratch`".into(),
                    ));
                }
            };
        }
        while let Some((line, number)) = lines.next() {
            if first_word(line) == "define" {
                let body = lines
                    .peeking_take_while(|(line, _)| *line != "end")
                    .map(|(line, _)| line)
                    .collect();
                lines
                    .next()
                    .ok_or_else(|| at(number)("this `define` has no `end`".into()))?;
                reader.define(line, body).map_err(at(number))?;
            } else {
                reader
                    .line(line, number, reader.sequences.len(), 0)
                    .map_err(at(number))?;
            }
        }
        Ok(reader.schedule)
    }
}

fn first_word(line: &str) -> &str {
    line.split_whitespace().next().unwrap_or_default()
}

fn version(header: &str) -> Result<u64, String> {
    match header
        .split_whitespace()
        .join(" ")
        .strip_prefix(HEADER)
        .and_then(|rest| rest.trim().parse().ok())
    {
        Some(version @ 1..=VERSION) => Ok(version),
        Some(version) => Err(format!(
            "this schedule has version {version}, and this Saccade reads versions 1 to {VERSION}"
        )),
        None => Err(format!(
            "a schedule begins with the line `{HEADER} {VERSION}`"
        )),
    }
}

#[derive(Clone)]
struct Sequence<'t> {
    /// How many were defined before it. It can use only those, so none is recursive.
    rank: usize,
    parameters: Vec<&'t str>,
    body: Vec<&'t str>,
}

#[derive(Default)]
struct Reader<'t> {
    schedule: Schedule,
    sequences: FxHashMap<&'t str, Sequence<'t>>,
    lines: usize,
}

impl<'t> Reader<'t> {
    fn define(&mut self, head: &'t str, body: Vec<&'t str>) -> Result<(), String> {
        let mut words = head.split_whitespace().skip(1);
        let name = words.next().ok_or("`define` needs a name")?;
        let parameters = words.collect_vec();
        if !parameters.iter().all(|word| word.chars().all(is_in_name))
            || !parameters.iter().all_unique()
        {
            return Err(
                "write `define NAME PARAMETER...`, with distinct parameters of letters and digits"
                    .into(),
            );
        }
        for line in &body {
            substitute(line, &parameters, &parameters)?;
        }
        match self.sequences.insert(
            name,
            Sequence {
                rank: self.sequences.len(),
                parameters,
                body,
            },
        ) {
            Some(_) => Err(format!("`{name}` is defined twice")),
            None => Ok(()),
        }
    }

    /// Reads a step, or a use of one of the first `visible` sequences.
    fn line(
        &mut self,
        line: &str,
        number: usize,
        visible: usize,
        depth: usize,
    ) -> Result<(), String> {
        self.lines += 1;
        if self.lines > MOST_LINES || line.len() > LONGEST_LINE || depth > DEEPEST_SEQUENCE {
            return Err(format!(
                "a schedule expands to at most {MOST_LINES} lines of {LONGEST_LINE} bytes, {DEEPEST_SEQUENCE} deep"
            ));
        }
        let name = first_word(line);
        let Some(sequence) = self
            .sequences
            .get(name)
            .filter(|sequence| sequence.rank < visible)
            .cloned()
        else {
            if matches!(name, "from" | "define" | "end") {
                return Err(format!("`{name}` cannot stand here"));
            }
            self.schedule.steps.push(Step {
                line: Line(Some(number)),
                ..line.parse()?
            });
            return Ok(());
        };
        let arguments = line.split_whitespace().skip(1).collect_vec();
        if arguments.len() != sequence.parameters.len() {
            return Err(format!(
                "`{name}` takes {} arguments, not {}",
                sequence.parameters.len(),
                arguments.len()
            ));
        }
        sequence.body.iter().try_for_each(|inner| {
            self.line(
                &substitute(inner, &sequence.parameters, &arguments)?,
                number,
                sequence.rank,
                depth + 1,
            )
        })
    }
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn substitute(line: &str, parameters: &[&str], arguments: &[&str]) -> Result<String, String> {
    let mut pieces = line.split('$');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_at(
            piece
                .find(|character| !is_in_name(character))
                .unwrap_or(piece.len()),
        );
        let position = parameters.iter().position(|parameter| *parameter == name);
        text += arguments
            [position.ok_or_else(|| format!("`${name}` is not a parameter of this sequence"))?];
        text += rest;
    }
    Ok(text)
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{HEADER} {}",
            if self.is_version_one { 1 } else { VERSION }
        )?;
        writeln!(
            f,
            "from {}",
            if self.base == Base::Default {
                "default"
            } else {
                "scratch"
            }
        )?;
        self.steps.iter().try_for_each(|step| writeln!(f, "{step}"))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(body: &str) -> (usize, String) {
        let refusal = Schedule::parse(&format!("saccade schedule 1\n{body}")).unwrap_err();
        (refusal.line.unwrap(), refusal.message)
    }

    #[test]
    fn version_one_reads_and_prints() {
        let text = "\u{feff}# mine\r\nsaccade schedule 1\r\nfrom scratch\r\n\r\ndefine block a b n\r\n  \
                    tile $a $b size=$n,$n # squares\r\n  vectorise $b\r\nend\r\nblock f/i f/j~2 32\r\n\
                    no fold everywhere\r\ntile f/a@2:i,j size=4,8\r\nsplit first";
        let printed = "saccade schedule 1\nfrom scratch\ntile f/i f/j~2 size=32,32\nvectorise f/j~2\n\
                       no fold everywhere\ntile f/a@2:i,j size=4,8\nsplit first\n";
        let schedule = Schedule::parse(text).unwrap();
        assert_eq!(schedule.to_string(), printed);
        assert_eq!(schedule.steps[1].line.0, Some(9));
        assert_eq!(Schedule::parse(printed).unwrap(), schedule);
    }

    #[test]
    fn mistakes_have_their_lines() {
        assert!(
            Schedule::parse("")
                .unwrap_err()
                .message
                .contains("begins with")
        );
        assert!(
            Schedule::parse("saccade schedule 3")
                .unwrap_err()
                .message
                .contains("has version 3")
        );
        assert_eq!(
            refusal("\ntile f/i size=big"),
            (
                3,
                "`size=big` is not a parameter, such as `size=32,64`".into()
            )
        );
        assert_eq!(
            refusal("define f\nfold f/a"),
            (2, "this `define` has no `end`".into())
        );
        assert_eq!(
            refusal("define f a\nfold $b\nend"),
            (2, "`$b` is not a parameter of this sequence".into())
        );
        assert_eq!(
            refusal("fold f/a\nfrom scratch"),
            (3, "`from` cannot stand here".into())
        );
    }

    #[test]
    fn a_sequence_may_take_the_name_of_a_step_that_it_uses() {
        let schedule =
            Schedule::parse("saccade schedule 1\ndefine tile a\ntile $a size=8\nend\ntile f/i")
                .unwrap();
        assert_eq!(schedule.steps, ["tile f/i size=8".parse().unwrap()]);
    }

    #[test]
    fn exponential_sequences_are_refused() {
        let doubling = (0..40)
            .map(|level| format!("define s{}\ns{level}\ns{level}\nend\n", level + 1))
            .join("");
        assert!(
            refusal(&format!("define s0\nend\n{doubling}s40"))
                .1
                .contains("at most")
        );
    }
}
