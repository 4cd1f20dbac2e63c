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

fn escape(text: &str, kept: &[char]) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders_text = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if (character.is_control() || reorders_text) && !kept.contains(&character) {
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
