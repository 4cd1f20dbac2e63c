//! Makes text from a peer or a file safe to print: a terminal shows all of it, and acts on none of it.

/// `text` on one line, with its control characters escaped.
pub(crate) fn printable(text: &str) -> String {
    escape(text, &[])
}

/// Like [`printable`], but line feeds and tabs stay. The result has no NUL, so it fits a ROS string too.
pub(crate) fn printable_lines(text: &str) -> String {
    escape(&text.replace("\r\n", "\n"), &['\n', '\t'])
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
