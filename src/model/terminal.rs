//! Makes text from a peer or a file safe to print: a terminal shows all of it, and acts on none of it.

use std::io::{self, Write};

/// `text` on one line, with its control characters escaped.
pub(crate) fn printable(text: &str) -> String {
    escape(text, &[])
}

/// Like [`printable`], but line feeds and tabs stay. The result has no NUL, so it fits a ROS string too.
pub(crate) fn printable_lines(text: &str) -> String {
    escape(&text.replace("\r\n", "\n"), &['\n', '\t'])
}

/// Compact JSON with the same value, which [`printable`] leaves as it is.
pub(crate) fn printable_json(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for character in json.chars() {
        match is_acted_on(character) {
            true => shown += &format!("\\u{:04x}", u32::from(character)),
            false => shown.push(character),
        }
    }
    shown
}

/// Applies [`printable_lines`] to all that is written. Each write must be whole characters.
pub(crate) struct PrintableWriter<W>(pub W);

impl<W: Write> Write for PrintableWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_all(printable_lines(&String::from_utf8_lossy(bytes)).as_bytes()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Whether it is a control character, or reorders text.
fn is_acted_on(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, kept: &[char]) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_acted_on(character) && !kept.contains(&character) {
            shown.extend(character.escape_debug());
        } else {
            shown.push(character);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_terminal_acts_on_is_escaped() {
        let text = "é\\\"\x1b[2J\u{9b}\0\x07\r\u{202e}\r\n\tend";
        assert_eq!(printable(text), r#"é\"\u{1b}[2J\u{9b}\0\u{7}\r\u{202e}\r\n\tend"#);
        assert_eq!(printable_lines(text), "é\\\"\\u{1b}[2J\\u{9b}\\0\\u{7}\\r\\u{202e}\n\tend");
    }
}
