//! Numbers as spreadsheets write them, with either decimal mark.

/// What may stand between groups of three digits, besides the mark that is not the decimal one.
const GROUP_SEPARATORS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// The value of a cell if `mark`, a point or a comma, is the decimal mark.
pub fn parse(cell: &str, mark: char) -> Option<f64> {
    if mark == '.'
        && let Ok(value) = cell.parse()
    {
        return Some(value);
    }
    if cell.contains(|c: char| c.is_alphabetic() && c != 'e' && c != 'E') {
        // Fortran writes a double's exponent with a D.
        let is_fortran = mark == '.'
            && ["D+", "D-", "d+", "d-"]
                .iter()
                .any(|exponent| cell.contains(exponent));
        return if is_fortran {
            cell.replace(['D', 'd'], "e").parse().ok()
        } else {
            cell.parse().ok()
        };
    }
    let other_mark = if mark == '.' { ',' } else { '.' };
    let cell = cell.replace('−', "-");
    let (sign, unsigned) = cell.split_at(usize::from(cell.starts_with(['+', '-'])));
    let (whole, rest) =
        unsigned.split_at(unsigned.find([mark, 'e', 'E']).unwrap_or(unsigned.len()));
    let groups: Vec<&str> = whole
        .split(|c| c == other_mark || GROUP_SEPARATORS.contains(&c))
        .collect();
    let is_well_grouped = (1..=3).contains(&groups[0].len())
        && !groups[0].starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3)
        && !rest.contains(['e', 'E']);
    if groups.len() > 1 && !is_well_grouped || rest.contains(other_mark) {
        return None;
    }
    [sign, &groups.concat(), &rest.replace(mark, ".")]
        .concat()
        .parse()
        .ok()
}

pub fn is_number(cell: &str) -> bool {
    parse(cell, '.').or_else(|| parse(cell, ',')).is_some()
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn each_mark_reads_only_its_own_spellings() {
        let readings = [
            ("1.5", Some(1.5), None),
            ("−1,5e2", None, Some(-150.0)),
            ("1,234", Some(1234.0), Some(1.234)),
            ("0,234", None, Some(0.234)),
            ("1.234,5", None, Some(1234.5)),
            ("+1,234,567.5", Some(1_234_567.5), None),
            ("12 345", Some(12345.0), Some(12345.0)),
            ("2.5D-01", Some(0.25), None),
            ("1 2", None, None),
            ("1.2.3", None, None),
            ("12%", None, None),
            ("", None, None),
        ];
        for (cell, with_point, with_comma) in readings {
            assert_eq!(
                (parse(cell, '.'), parse(cell, ',')),
                (with_point, with_comma),
                "{cell}"
            );
        }
    }
}
