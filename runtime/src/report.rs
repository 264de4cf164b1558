//! The text of a run-time error, and the user's calls that led to it.

use std::ffi::CStr;
use std::fmt;

/// Unwinding takes microseconds for each call, and a runaway recursion has made millions.
const MOST_CALLS: usize = 10_000;
/// Of a long chain, only so many calls at each end are shown.
const SHOWN_AT_EACH_END: usize = 12;

pub struct Report {
    text: String,
    /// Innermost first, each with the number of times that it follows itself. A call's text starts a new line.
    calls: Vec<(&'static CStr, usize)>,
    call_count: usize,
    /// What a program that ends itself prints instead of the text, and its exit status.
    pub own_exit: Option<(Vec<u8>, i32)>,
}

impl Report {
    pub fn new(text: String) -> Report {
        Report {
            text,
            calls: Vec::new(),
            call_count: 0,
            own_exit: None,
        }
    }

    pub fn is_full(&self) -> bool {
        self.call_count == MOST_CALLS
    }

    pub fn add_call(&mut self, call: &'static CStr) {
        self.call_count += 1;
        match self.calls.last_mut() {
            Some((last, times)) if *last == call => *times += 1,
            _ => self.calls.push((call, 1)),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.text)?;
        let hidden = SHOWN_AT_EACH_END..self.calls.len().saturating_sub(SHOWN_AT_EACH_END);
        for (position, (call, times)) in self.calls.iter().enumerate() {
            if !hidden.contains(&position) {
                out.write_str(&call.to_string_lossy())?;
                if *times > 1 {
                    write!(out, " ({times} times)")?;
                }
            } else if position == hidden.start {
                let count: usize = self.calls[hidden.clone()]
                    .iter()
                    .map(|(_, times)| times)
                    .sum();
                write!(out, "\n  ... {count} more calls")?;
            }
        }
        if self.is_full() {
            out.write_str("\n  ... and the calls before those")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_chain_shows_its_ends() {
        let mut report = Report::new("error".into());
        for call in [c"\na", c"\nb"].repeat(50).into_iter().chain([c"\nc"; 3]) {
            report.add_call(call);
        }
        let (inner, outer) = ("\na\nb".repeat(6), "\na\nb".repeat(5));
        assert_eq!(
            report.to_string(),
            format!("error{inner}\n  ... 77 more calls\nb{outer}\nc (3 times)")
        );
    }
}
