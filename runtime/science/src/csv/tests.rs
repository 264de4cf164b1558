use super::{Format, decode};
use crate::loaded::Loaded;

fn loaded(shape: &[usize], numbers: &[f64]) -> Loaded {
    Loaded::new(shape, bytemuck::cast_slice(numbers).to_vec()).unwrap()
}

#[test]
fn saved_forms_give_the_clean_numbers() {
    let clean = loaded(&[2, 2], &[1.5, -2.0, 1234.25, 4e-3]);
    for text in [
        "1.5,-2\n1234.25,4e-3",
        "x,y\n1.5,-2\n1234.25,0.004\n",
        "\u{feff}x,y\r\n1.5,-2\r\n\r\n1234.25,0.004\r\n,\r\n",
        "x,y\r1.5,-2\r1234.25,0.004\r",
        "Run 7, of 2024;\n\nx;y\n1,5;-2\n1.234,25;0,004\n",
        "sep=;\nx;y;\nm;s;\n1,5;−2;\n1234,25;4,0E-03;\n",
        "\"x, in m\",\"y\"\n\"1.5\",\"-2\"\n\"1,234.25\", 0.004 \n",
        "x,y\n\"1,5\",-2\n\"1234,25\",\"0,004\"\n",
        "x\ty\n1,5\t-2\n1 234,25\t0,004\n",
        "x, y\n-, m\n1.5, \"-2\"\n1234.25, 0.004\n",
        "# 2 2\n1.5 -2\n1234.25 0.004\n",
        "# x y\n   1.5  -2\n1234.25 0.004\n",
    ] {
        assert_eq!(decode(text.as_bytes(), None, None).map_err(|error| error.to_string()), Ok(clean.clone()), "{text}");
    }
    let utf16: Vec<u8> = "\u{feff}1.5\t-2\n1234.25\t0.004".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(decode(&utf16, None, None).unwrap(), clean);
}

#[test]
fn faults_name_their_line_and_cause() {
    for (text, message) in [
        ("", "no numbers"),
        ("x,y\n", "no numbers"),
        ("x,y\r\n1,2\r\n\r\n3,oops\r\n", "line 4, column 2: \"oops\" is not a number"),
        ("1.5x,2x\n3,4\n", "line 1, column 1: \"1.5x\" is not a number"),
        ("NA,NA\n3,4\n", "line 1, column 1: \"NA\" is not a number"),
        ("1,2\n3,4\n5", "line 3, column 2: the cell is empty"),
        ("x,y\n1,\n3,\n", "line 2, column 2: the cell is empty"),
        ("1,2\n3,4,5\n6,7", "line 2 has 3 cells, but the table has 2 columns"),
        ("x\n#DIV/0!\n1\n", "line 2, column 1: \"#DIV/0!\" is not a number"),
        ("x,y\nTRUE,FALSE\n1,0\n", "line 2, column 1: \"TRUE\" is not a number"),
        ("x,y,z\noops,1\n2,3,4\n5,6,7\n", "line 2, column 1: \"oops\" is not a number"),
        ("x\n1\n\"\"\n3\n", "line 3, column 1: the cell is empty"),
        ("x,y\n1,5,2,25\n3,5,4,5\n", "line 1 has too few names"),
        ("1,2\n3,4\nTotal,6\n", "line 3, column 1"),
        ("1,2\n3,\"4\n5,6\n", "line 2 opens a quote"),
        ("1,1e999\n", "too large"),
        ("1,5;2\n1.5;3\n", "line 2, column 1: \"1.5\" does not fit the file's decimal mark"),
        ("x;y\n1.234;5\n", "on line 2, 1.234 could be 1.234 or 1234"),
        ("x,y\n\"1,234\",5\n", "on line 2, 1,234 could be 1234 or 1.234"),
        ("x\n1,5\n2,25\n", "below line 1 could hold one number each"),
        ("1\0,\x002\0", "not text"),
    ] {
        let error = decode(text.as_bytes(), None, None).unwrap_err().to_string();
        assert!(error.contains(message), "{text:?}: {error}");
    }
}

#[test]
fn a_given_format_settles_doubt() {
    let format = Some(Format { separator: b';', decimal_mark: ',' });
    assert_eq!(decode(b"x;y\n1.234;5,678\n", format, None).unwrap(), loaded(&[1, 2], &[1234.0, 5.678]));
    assert_eq!(decode(b"x\n1,5\n2,25\n", format, None).unwrap(), loaded(&[2, 1], &[1.5, 2.25]));
}

#[test]
fn a_named_column_may_stand_beside_text() {
    let text =
        b"Stations\nday,place,rain,note\n2024-01-05,\"Leeds, UK\",1.5,\n2024-01-06,York,0,\n2024-01-07,Ely,2,wet\n";
    assert_eq!(decode(text, None, Some("Rain")).unwrap(), loaded(&[3], &[1.5, 0.0, 2.0]));
    let error = decode(text, None, Some("snow")).unwrap_err().to_string();
    assert_eq!(error, r#"no column is named "snow"; line 2 has ["day", "place", "rain", "note"]"#);
}

#[test]
fn a_name_finds_its_row_among_other_headings() {
    for text in [
        "Run,7\nx,y\n1,2\n3,4\n",
        "400nm,y\n1,2\n3,4\n",
        "#y,x\n2,1\n4,3\n",
        "# x y\n1 2\n3 4\n",
        "day,place,y\nyyyy-mm-dd,-,mm\n2024-01-05,York,2\n2024-01-06,Ely,4\n",
    ] {
        let column = decode(text.as_bytes(), None, Some("y")).map_err(|error| error.to_string());
        assert_eq!(column, Ok(loaded(&[2], &[2.0, 4.0])), "{text}");
    }
}

#[test]
fn a_named_column_loses_no_row_and_takes_no_neighbour() {
    for (text, message) in [
        ("name,y\nAl,\nBo,2\nCy,3\n", "line 2, column 2: the cell is empty"),
        ("name,y\nAl,absent\nBo,2\nCy,3\n", "line 2, column 2: \"absent\" is not a number"),
        ("name,y,z\nAl,1\nBo,2,3\nCy,3,4\n", "line 2 has 2 cells, but the table has 3 columns"),
        ("x y z\n1 2 3\n4   6\n7 8 9\n", "line 3 has 2 cells"),
        ("first x y z\n1 2 3\n", "no row has a name for each of the 3 columns"),
        ("1,2\nx,y\n3,4\n", "no row has a name"),
    ] {
        let error = decode(text.as_bytes(), None, Some("y")).unwrap_err().to_string();
        assert!(error.contains(message), "{text:?}: {error}");
    }
}
