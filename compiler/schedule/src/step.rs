//! One step, and its line of text: `[no] NAME (PLACE... | first | everywhere) [PARAMETER=N,N...]...`.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use itertools::Itertools;

pub type Parameters = Vec<(String, Vec<i64>)>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub name: String,
    /// Written with `no`: the optimiser must not take this step by itself.
    pub forbids: bool,
    pub scope: Scope,
    /// Empty unless the scope is [`Scope::At`].
    pub places: Vec<Place>,
    pub parameters: Parameters,
    pub line: Line,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    At,
    First,
    Everywhere,
}

/// `function/name[@copy][:axis,...]`
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub name: String,
    /// Which of the loops of this name, counted from 1; without it, all.
    pub copy: Option<usize>,
    pub axes: Vec<String>,
}

/// Where a step was written. Steps that differ only in this are equal.
#[derive(Clone, Copy, Debug, Default, Eq)]
pub struct Line(pub Option<usize>);

impl PartialEq for Line {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Hash for Line {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl Place {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            copy: None,
            axes: Vec::new(),
        }
    }
}

impl Step {
    pub fn new(name: &str, places: Vec<Place>) -> Self {
        let (parameters, line) = Default::default();
        Self {
            name: name.to_owned(),
            forbids: false,
            scope: Scope::At,
            places,
            parameters,
            line,
        }
    }

    /// `None` for a step that only reshapes `for` nests, or that is an extension's.
    pub fn kind(&self) -> Option<crate::Kind> {
        self.name.parse().ok()
    }

    /// Sets or replaces a parameter.
    pub fn with(mut self, parameter: &str, numbers: &[i64]) -> Self {
        match self
            .parameters
            .iter_mut()
            .find(|known| known.0 == parameter)
        {
            Some(known) => known.1 = numbers.to_vec(),
            None => self
                .parameters
                .push((parameter.to_owned(), numbers.to_vec())),
        }
        self
    }

    pub fn with_all(self, parameters: &Parameters) -> Self {
        parameters.iter().fold(self, |step, (parameter, numbers)| {
            step.with(parameter, numbers)
        })
    }

    /// The numbers of a parameter, which must be as many as those of `default`, and lie in `least..=most`.
    pub fn numbers(
        &self,
        parameter: &str,
        default: &[i64],
        least: i64,
        most: i64,
    ) -> Result<Vec<i64>, String> {
        let given = self
            .parameters
            .iter()
            .find(|known| known.0 == parameter)
            .map_or(default, |known| &known.1);
        if given.len() == default.len()
            && given.iter().all(|number| (least..=most).contains(number))
        {
            return Ok(given.to_vec());
        }
        let count = if default.len() == 1 {
            "one number".to_owned()
        } else {
            format!("{} numbers", default.len())
        };
        Err(format!(
            "`{parameter}` takes {count} from {least} to {most}"
        ))
    }

    pub fn number(
        &self,
        parameter: &str,
        default: i64,
        least: i64,
        most: i64,
    ) -> Result<i64, String> {
        Ok(self.numbers(parameter, &[default], least, most)?[0])
    }

    /// Fails if it has any other parameter.
    pub fn takes(&self, known: &[&str]) -> Result<(), String> {
        match self
            .parameters
            .iter()
            .find(|given| !known.contains(&given.0.as_str()))
        {
            None => Ok(()),
            Some((given, _)) if known.is_empty() => {
                Err(format!("it takes no parameter, so not `{given}`"))
            }
            Some((given, _)) => Err(format!(
                "it has no parameter `{given}`, only `{}`",
                known.join("`, `")
            )),
        }
    }
}

impl FromStr for Place {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        let (rest, axes) = word
            .split_once(':')
            .map_or((word, None), |(rest, axes)| (rest, Some(axes)));
        let (name, copy) = rest
            .split_once('@')
            .map_or((rest, None), |(name, copy)| (name, Some(copy)));
        let axes = axes
            .iter()
            .flat_map(|axes| axes.split(','))
            .map(str::to_owned)
            .collect_vec();
        match copy.map(str::parse).transpose() {
            Ok(copy) if name.contains('/') && copy != Some(0) && !axes.contains(&String::new()) => {
                Ok(Self {
                    name: name.to_owned(),
                    copy,
                    axes,
                })
            }
            _ => Err(format!(
                "`{word}` is not a place, such as `main/i`, `main/a:i,j` or `main/a@2`"
            )),
        }
    }
}

impl FromStr for Step {
    type Err = String;

    fn from_str(line: &str) -> Result<Self, String> {
        let mut words = line.split_whitespace().peekable();
        let forbids = words.next_if_eq(&"no").is_some();
        let mut step = Self {
            forbids,
            ..Self::new(words.next().ok_or("a step needs a name")?, Vec::new())
        };
        for word in words {
            match (word, word.split_once('=')) {
                (_, Some((parameter, _)))
                    if step.parameters.iter().any(|known| known.0 == parameter) =>
                {
                    return Err(format!("`{parameter}` is given twice"));
                }
                (_, Some((parameter, numbers))) => {
                    let numbers: Result<Vec<i64>, _> = numbers.split(',').map(str::parse).collect();
                    let numbers = numbers.map_err(|_| {
                        format!("`{word}` is not a parameter, such as `size=32,64`")
                    })?;
                    step.parameters.push((parameter.to_owned(), numbers));
                }
                ("first", _) if step.scope == Scope::At => step.scope = Scope::First,
                ("everywhere", _) if step.scope == Scope::At => step.scope = Scope::Everywhere,
                _ => step.places.push(word.parse()?),
            }
        }
        if step.places.is_empty() == (step.scope == Scope::At) {
            return Err(format!(
                "`{}` needs either its places, or `first`, or `everywhere`",
                step.name
            ));
        }
        Ok(step)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.copy.iter().try_for_each(|copy| write!(f, "@{copy}"))?;
        if self.axes.is_empty() {
            Ok(())
        } else {
            write!(f, ":{}", self.axes.join(","))
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.forbids { "no " } else { "" }, self.name)?;
        match self.scope {
            Scope::At => write!(f, " {}", self.places.iter().format(" "))?,
            Scope::First => f.write_str(" first")?,
            Scope::Everywhere => f.write_str(" everywhere")?,
        }
        self.parameters
            .iter()
            .try_for_each(|(name, numbers)| write!(f, " {name}={}", numbers.iter().format(",")))
    }
}
