use serde_json::{Value, json};

use crate::project::{Expect, Project};

const PROGRAM: &str = "\
use Array: all;
use StdIO: all;

noinline double[n] smooth(double[n] x)
{
    inner = (drop([2], x) + drop([-2], x)) / 2.0;
    return with { ([1] <= [i] < [n - 1]) : inner[i - 1]; } : modarray(x);
}

noinline int[m] histogram(int[n] keys, int[m] counts)
{
    for (i = 0; i < n; i++) {
        counts[keys[i]] += 1;
    }
    return counts;
}

noinline double, double spread(double[m,n] a)
{
    b = a;
    b[0,0] = 0.0; // </script><b>&
    return (sum(smooth(b[0])), maxval(a) - minval(a));
}

int main()
{
    n = String::toi(CommandLine::argv(1));
    total, range = spread(tod(genarray([n], iota(n + 2))));
    printf(\"%g %g %d\\n\", total, range, histogram(iota(n), iota(9))[n]);
    return 0;
}
";

fn explain(flags: &str) -> String {
    let project = Project::new();
    project.write("main.sac", PROGRAM);
    project
        .saccade(&format!("explain main.sac {flags}"))
        .exits(0)
        .0
}

#[test]
fn text_shows_shapes_storage_updates_and_checks() {
    insta::assert_snapshot!(explain(""));
}

#[test]
fn json_has_the_same_facts() {
    let report: Value = serde_json::from_str(&explain("--json")).unwrap();
    let line = |number: u32| {
        report["lines"]
            .as_array()
            .unwrap()
            .iter()
            .find(|line| line["line"] == number)
            .unwrap()
    };
    let quotient = &line(6)["expressions"][0];
    assert_eq!(quotient["text"], "(drop([2], x) + drop([-2], x)) / 2.0");
    assert_eq!(quotient["storage"], json!([{ "kind": "folded" }]));
    assert!(line(13).to_string().contains(r#""frequency":"in_loop""#));
    insta::assert_snapshot!(serde_json::to_string_pretty(line(21)).unwrap());
}

#[test]
fn the_page_links_its_panes_and_keeps_text_as_text() {
    let project = Project::new();
    project.write(
        "<i>.sac",
        &format!("\u{feff}{}", PROGRAM.replace('\n', "\r\n")),
    );
    project
        .saccade("explain '<i>.sac' --html page.html")
        .prints("");
    let page = project.read("page.html");
    let panes: Vec<_> = page.split("<section>").skip(1).collect();
    assert_eq!(panes.len(), 4);
    assert!(panes.iter().all(|pane| pane.contains(r#"data-line="0-7""#)));
    // The slices are in the graph as written, and folded away in the optimised one.
    assert!(panes[2].contains(r#"data-line="0-6""#) && !panes[3].contains(r#"data-line="0-6""#));
    assert!(
        page.contains("// &lt;/script&gt;&lt;b&gt;&amp;")
            && !page.contains("<i>.sac")
            && !page.contains("http")
    );
    project
        .saccade("explain '<i>.sac' --html '<i>.sac'")
        .refuses("would overwrite");
}
