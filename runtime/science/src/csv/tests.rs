use super::{Format, Wanted, decode};

/// The numbers as text, so that NaN compares equal, with `/` after each row; or the error.
fn read_as(text: &[u8], format: Option<Format>, wanted: &Wanted) -> String {
    match decode(text, format, wanted) {
        Ok((numbers, [_, columns])) => {
            let rows = numbers
                .chunks(columns)
                .map(|row| row.iter().map(f64::to_string).collect::<Vec<_>>().join(" "));
            rows.collect::<Vec<_>>().join(" / ")
        }
        Err(error) => error.to_string(),
    }
}

fn whole(text: &str) -> String {
    read_as(text.as_bytes(), None, &Wanted::All)
}

fn named(text: &str, name: &str) -> String {
    read_as(text.as_bytes(), None, &Wanted::Named(name.to_owned()))
}

fn numbered(text: &str, columns: &[usize]) -> String {
    read_as(text.as_bytes(), None, &Wanted::Numbered(columns.to_vec()))
}

#[test]
fn saved_forms_give_the_clean_numbers() {
    let clean = "1.5 -2 / 1234.25 0.004";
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
        "1.5 -2 # first\n# 7 8, \"x\n1234.25 0.004\n# end\n",
        "2theta,400nm\n1.5,-2 # first\n1234.25,0.004\n",
        "Latitude,52.1\nx,y\n[m],[s]\n1.5,-2\n1234.25,0.004\nTotal,1\nSource: a survey\n",
        "x y\n--- ---\n1.5 -2\n1234.25 0.004\n\nMeasured in 2024\n",
        "\"x\",\"y\"\n\"a\",1.5,-2\n\"b\",1234.25,0.004\n",
        "\"x\" \"y\"\n\"1\" 1.5 -2\n\"2\" 1234.25 0.004\n",
        ",x,y\na,1.5,-2\nb,1234.25,0.004\n",
        &("note\nRun,7,8\n".repeat(300) + "x,y\n1.5,-2\n1234.25,0.004\n"),
    ] {
        assert_eq!(whole(text), clean, "{text}");
    }
    let utf16: Vec<u8> = "\u{feff}1.5\t-2\n1234.25\t0.004"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(read_as(&utf16, None, &Wanted::All), clean);
}

#[test]
fn faults_name_their_line_and_cause() {
    for (text, message) in [
        ("", "no numbers"),
        ("x,y\n", "no numbers"),
        (
            "x,y\r\n1,2\r\n\r\n3,oops\r\n",
            "line 4, column 2: \"oops\" is not a number",
        ),
        (
            "1.5x,2x\n3,4\n",
            "line 1, column 1: \"1.5x\" is not a number",
        ),
        (
            "x,y\n***,***\n3,4\n",
            "line 2, column 1: \"***\" is not a number",
        ),
        (
            "x,y\nlow,low\n3,4\n",
            "line 2, column 1: \"low\" is not a number",
        ),
        ("x,y\nM,M\n3,4\n", "line 2, column 1: \"M\" is not a number"),
        ("x,y\n1,2\n3\n", "line 3 has 1 cells"),
        (
            "x\ntrace\n3\n",
            "line 2, column 1: \"trace\" is not a number",
        ),
        (
            "x\n1\n2\noops\n",
            "line 4, column 1: \"oops\" is not a number",
        ),
        (
            "Nr;Masse\n1.1;1,250\n",
            "on line 2, 1,250 could be 1250 or 1.25",
        ),
        ("1,2\n3,4\n5", "line 3 has 1 cells"),
        (
            "1,2\n3,4,5\n6,7",
            "line 2 has 3 cells, but the table has 2 columns",
        ),
        (
            "x\n#DIV/0!\n1\n",
            "line 2, column 1: \"#DIV/0!\" is not a number",
        ),
        (
            "x,y\nTRUE,FALSE\n1,0\n",
            "line 2, column 1: \"TRUE\" is not a number",
        ),
        (
            "x,y,z\noops,1\n2,3,4\n5,6,7\n",
            "line 2, column 1: \"oops\" is not a number",
        ),
        ("x,y\n1,5,2,25\n3,5,4,5\n", "line 1 has too few names"),
        ("1,2\nTotal,2\n3,4\n", "line 2, column 1"),
        ("1,2\n3,\"4\n5,6\n", "line 2 opens a quote"),
        ("1,1e999\n", "too large"),
        (
            "1,5;2\n1.5;3\n",
            "line 2, column 1: \"1.5\" does not fit the file's decimal mark",
        ),
        ("x;y\n1.234;5\n", "on line 2, 1.234 could be 1.234 or 1234"),
        (
            "x,y\n\"1,234\",5\n",
            "on line 2, 1,234 could be 1234 or 1.234",
        ),
        ("x\n1,5\n2,25\n", "below line 1 could hold one number each"),
        ("1\0,\x002\0", "not text"),
    ] {
        let error = whole(text);
        assert!(error.contains(message), "{text:?}: {error}");
    }
}

#[test]
fn a_given_format_settles_doubt() {
    let format = Some(Format {
        separator: b';',
        decimal_mark: ',',
    });
    assert_eq!(
        read_as(b"x;y\n1.234;5,678\n", format, &Wanted::All),
        "1234 5.678"
    );
    assert_eq!(
        read_as(b"x\n1,5\n2,25\n", format, &Wanted::All),
        "1.5 / 2.25"
    );
}

#[test]
fn missing_values_are_nan_and_keep_their_rows() {
    assert_eq!(whole("NA,NA\n3,4\n"), "NaN NaN / 3 4");
    assert_eq!(
        whole("x,y\nNA,n/a\n#N/A,4\n5,\n"),
        "NaN NaN / NaN 4 / 5 NaN"
    );
    assert_eq!(whole("x,y\n1,\n3,\n"), "1 NaN / 3 NaN");
    assert_eq!(whole("1,2,\n3,4,5\n6,7,\n"), "1 2 NaN / 3 4 5 / 6 7 NaN");
    assert_eq!(whole("x\n1\n\"\"\n3\n"), "1 / NaN / 3");
    assert_eq!(
        whole("x,y\n,\n1,2\n\n,\n3,4\n,\n"),
        "NaN NaN / 1 2 / NaN NaN / 3 4"
    );
    assert_eq!(whole(",0,1\n0,1.5,2\n"), "0 1.5 2");
    let labelled = "name,y\nAl,\nBo,2\nCy,3\nNew York,\n";
    assert_eq!(
        [named(labelled, "y"), numbered(labelled, &[1])],
        ["NaN / 2 / 3 / NaN"; 2]
    );
}

#[test]
fn chosen_columns_may_stand_beside_text() {
    let text = "Stations\nday,place,rain,note\n2024-01-05,\"Leeds, UK\",1.5,\n2024-01-06,York,0,\n2024-01-07,Ely,2,\"a\nb\"\n";
    assert_eq!(named(text, "Rain"), "1.5 / 0 / 2");
    assert_eq!(numbered(text, &[2, 2]), "1.5 1.5 / 0 0 / 2 2");
    assert_eq!(
        named(text, "snow"),
        r#"no column is named "snow"; line 2 has ["day", "place", "rain", "note"]"#
    );
    assert_eq!(
        numbered(text, &[4]),
        "there is no column 4: the table has 4, which count from 0"
    );
    assert_eq!(numbered("a,1\nb,2\n", &[1]), "1 / 2");
    assert!(numbered("id,1990\n1,5\n2,6\n", &[1]).starts_with("line 1 could hold names or data"));
    assert!(numbered("name,y\nAl,high\nBo,2\n", &[1]).starts_with("line 2, column 2"));
}

#[test]
fn a_name_finds_its_row_among_other_headings() {
    for text in [
        "Run,7\nx,y\n1,2\n3,4\n",
        "x,y\n1,2\n3,4\nMean,3\n",
        "name,y\nAl,2\nSource,4\n",
        "Run 7\ny\n2\n4\n",
        "400nm,y\n1,2\n3,4\n",
        "#y,x\n2,1\n4,3\n",
        "# x y\n1 2\n3 4\n",
        "# y, measured daily\nx,y\n1,2\n#2,99\n3,4\n",
        "colour,y\n#ff0000,2\n#00ff00,4\n",
        "name,y\nAl,2\nBo,4\nTotal,6\n\nCounted in May\n",
        "list,y\n\"1,2\",2.000\n\"3,4\",4.000\n",
        "day,place,y\nyyyy-mm-dd,-,mm\n2024-01-05,York,2\n2024-01-06,Ely,4\n",
    ] {
        assert_eq!(named(text, "y"), "2 / 4", "{text}");
    }
    assert_eq!(named("land,1990,2000\nA,1,2\nB,3,4\n", "2000"), "2 / 4");
}

#[test]
fn a_named_column_loses_no_row_and_takes_no_neighbour() {
    for (text, message) in [
        (
            "name,y\nAl,absent\nBo,2\nCy,3\n",
            "line 2, column 2: \"absent\" is not a number",
        ),
        (
            "day,y\nMon,T\nTue,1.5\n",
            "line 2, column 2: \"T\" is not a number",
        ),
        (
            "x,y\nlow,high\n1,2\n",
            "line 2, column 2: \"high\" is not a number",
        ),
        ("x,y\n-,-\n1,2\n", "line 2, column 2: \"-\" is not a number"),
        (
            "name,y,z\nAl,1\nBo,2,3\nCy,3,4\n",
            "line 2 has 2 cells, but the table has 3 columns",
        ),
        ("name,y,z\nBo,2,3\nCy,3,4\nNew York,1", "line 4 has 2 cells"),
        ("x y z\n1 2 3\n4   6\n7 8 9\n", "line 3 has 2 cells"),
        (
            "first x y z\n1 2 3\n",
            "no row has a name for each of the 3 columns",
        ),
        ("1,2\nx,y\n3,4\n", "no row has a name"),
    ] {
        let error = named(text, "y");
        assert!(error.contains(message), "{text:?}: {error}");
    }
}

#[test]
fn a_long_file_keeps_its_order_and_reports_its_first_fault() {
    let mut text: String = (0..30_000).map(|row| format!("{row},0.5\n")).collect();
    let (numbers, shape) = decode(text.as_bytes(), None, &Wanted::Numbered(vec![0])).unwrap();
    assert!(shape == [30_000, 1] && numbers.into_iter().eq((0..30_000).map(f64::from)));
    text = text.replace("\n20000,", "\nx,").replace("\n29000,", "\ny,");
    assert_eq!(whole(&text), "line 20001, column 1: \"x\" is not a number");
}
