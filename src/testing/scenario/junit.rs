//! Reports as JUnit XML, for CI.

use std::io::{self, Write};

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::{ScenarioReport, TestResult};

/// Writes one test suite for each file's name and reports.
pub(crate) fn write_junit(files: &[(String, Vec<ScenarioReport>)], out: impl Write) -> io::Result<()> {
    let mut writer = Writer::new_with_indent(out, ' ', 2);
    writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let suites = writer.create_element("testsuites");
    suites.write_inner_content(|writer| {
        files.iter().try_for_each(|(file, all)| write_suite(&clean(file), all, writer))
    })?;
    writer.into_inner().flush()
}

fn write_suite(file: &str, reports: &[ScenarioReport], writer: &mut Writer<impl Write>) -> io::Result<()> {
    let count =
        |wanted: fn(&TestResult) -> bool| reports.iter().filter(|it| wanted(&it.result)).count().to_string();
    let suite = writer.create_element("testsuite").with_attributes([
        ("name", file),
        ("tests", &count(|_| true)),
        ("failures", &count(|result| matches!(result, TestResult::Failed(_)))),
        ("errors", &count(|result| matches!(result, TestResult::Error(_)))),
    ]);
    suite
        .write_inner_content(|writer| reports.iter().try_for_each(|report| write_case(file, report, writer)))
        .map(drop)
}

fn write_case(file: &str, report: &ScenarioReport, writer: &mut Writer<impl Write>) -> io::Result<()> {
    let (name, time) = (clean(&report.name), format!("{:.6}", report.elapsed.as_secs_f64()));
    let case = writer.create_element("testcase").with_attributes([
        ("classname", file),
        ("name", &name),
        ("time", &time),
    ]);
    let (tag, text) = match &report.result {
        TestResult::Passed => return case.write_empty().map(drop),
        TestResult::Failed(text) => ("failure", clean(text)),
        TestResult::Error(text) => ("error", clean(text)),
    };
    case.write_inner_content(|writer| {
        let problem =
            writer.create_element(tag).with_attribute(("message", text.lines().next().unwrap_or_default()));
        problem.write_text_content(BytesText::new(&text)).map(drop)
    })
    .map(drop)
}

/// Replaces the characters that XML cannot hold even when they are escaped.
fn clean(text: &str) -> String {
    let is_banned =
        |letter: char| (letter.is_control() && letter != '\n') || matches!(letter, '\u{fffe}' | '\u{ffff}');
    text.replace(is_banned, "\u{fffd}")
}
