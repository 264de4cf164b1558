//! What the text of one cell may mean, besides a number.

use super::number::is_number;

/// Those of pandas, R, SAS and the UCI data sets.
const MISSING: &str = "na n/a n.a. <na> #n/a #na null none missing ? . ..";
/// These stand in a number's place too, but may mean zero, a small number or a fault.
const MARKS: &str = "true false nd n.d. n/d nil nr bd bdl lod loq trace absent unknown pending tbd error err fail \
                     failed invalid void offline nodata no yes";
const TOTALS: &str = "total totals sum summe gesamt";
/// These could also be the labels of rows of data.
const FOOTERS: &str = "source sources quelle note notes mean average median min max std count";
/// These are units, but also stand for missing, trace, high and low.
const FLAGS: [&str; 6] = ["M", "MM", "T", "H", "L", "B"];
const PREFIXES: [&str; 17] = [
    "", "f", "p", "n", "u", "µ", "μ", "m", "c", "d", "h", "k", "K", "M", "G", "T", "da",
];
const SYMBOLS: &str =
    "m g s A K C F N J W V T H S L l M t h B Pa Hz eV Wh Ah VA mol bar rad Bq Gy Sv Ω ohm Ohm cal";
const UNITS: &str = "sec second min minute hr hour d day week month y yr year deg degree degc degf celsius kelvin \
                     meter metre gram liter litre volt amp watt in inch ft feet mi mile lb oz gal ha mph kph kt knot \
                     psi atm torr mmhg ppm ppb ppt psu rpm db lux å au percent count unit usd eur gbp utc yyyy";

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ')
        .any(|known| known.eq_ignore_ascii_case(word))
}

/// Whether a cell is read as NaN.
pub fn is_missing(cell: &str) -> bool {
    cell.is_empty() || is_among(MISSING, cell)
}

pub fn is_value(cell: &str) -> bool {
    is_number(cell) || is_missing(cell)
}

/// A spreadsheet's error, such as `#DIV/0!`.
fn is_error(cell: &str) -> bool {
    cell.starts_with('#') && cell.ends_with(['!', '?']) && !cell.contains(' ')
}

/// Whether a cell could be a name or a title: `x` or `2theta`, but not `NA`, `***`, `<0.1` or `1.5x`.
pub fn is_word(cell: &str) -> bool {
    let letters = cell.chars().filter(|c| c.is_alphabetic()).count();
    let bare = cell.trim_start_matches(|c: char| !c.is_alphanumeric());
    let least_letters = if bare.starts_with(char::is_numeric) {
        2
    } else {
        1
    };
    letters >= least_letters && !is_value(cell) && !is_mark(cell)
}

/// Whether a cell stands where a measurement failed.
pub fn is_mark(cell: &str) -> bool {
    is_among(MARKS, cell) || is_error(cell) || cell.starts_with('<') && !cell.ends_with('>')
}

/// Whether a cell is in brackets, or starts with a known unit, as `kg/m3` does. A rule of dashes counts too.
pub fn is_unit(cell: &str) -> bool {
    let is_symbol = |symbol: &str| SYMBOLS.split(' ').any(|known| known == symbol);
    let word = cell
        .split(|c: char| !c.is_alphabetic())
        .find(|word| !word.is_empty())
        .unwrap_or_default();
    let is_known = PREFIXES
        .iter()
        .any(|prefix| word.strip_prefix(prefix).is_some_and(is_symbol))
        || is_among(UNITS, word)
        || word
            .strip_suffix('s')
            .is_some_and(|singular| is_among(UNITS, singular));
    let is_bracketed = cell.starts_with(['[', '(']) && !cell.contains(|c: char| c.is_ascii_digit());
    let is_rule = cell.len() > 2 && cell.chars().all(|c| "-=".contains(c));
    is_known && is_word(cell) && !FLAGS.contains(&cell)
        || is_bracketed
        || is_rule
        || cell.starts_with(['%', '°', '$', '€', '£', '‰'])
}

/// Whether a row that starts with this cell is a total or a note, in a table whose rows start with labels or with numbers.
pub fn starts_footer(cell: &str, among_labels: bool) -> bool {
    let word = cell.split(':').next().unwrap_or(cell).trim();
    let is_total = is_among(TOTALS, word) || word.eq_ignore_ascii_case("grand total");
    is_total || is_among(FOOTERS, word) && (!among_labels || cell.contains(':'))
}

/// Whether the first line of `text` is a comment.
pub fn starts_comment(text: &str) -> bool {
    let text = text.trim_start_matches([' ', '\t']);
    if !text.starts_with('#') {
        return text.starts_with("% ") || text.starts_with("// ");
    }
    let cell = text
        .split([',', ';', '\t', '|', ' ', '\n'])
        .next()
        .unwrap_or(text);
    !is_error(cell) && !is_missing(cell)
}
