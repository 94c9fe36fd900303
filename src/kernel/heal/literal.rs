//! Reads quoted strings, with the slips in quoting and escaping that have only one reading.

use std::borrow::Cow;

use super::syntax::{Broken, Reader};

/// The string that starts here, if one does. Only a value may hold quotes that were not escaped.
pub(super) fn string<'a>(reader: &mut Reader<'a>, value: bool) -> Option<Result<Cow<'a, str>, Broken>> {
    for token in ["<|\"|>", "<escape>"] {
        if reader.eat(token) {
            reader.repaired = true;
            return Some(reader.until(token).map(Cow::from));
        }
    }
    let quotes = [("\"\"\"", "\"\"\""), ("\"", "\""), ("'''", "'''"), ("'", "'"), ("“", "”"), ("‘", "’")];
    let (_, close) = quotes.into_iter().find(|(open, _)| reader.eat(open))?;
    reader.repaired |= close != "\"";
    Some(body(reader, close, value).and_then(|body| unescape(body, &mut reader.repaired)))
}

/// Whether a quoted key and its colon start here.
pub(super) fn starts_key(text: &str) -> bool {
    let Some(text) = text.strip_prefix(['"', '\'']) else { return false };
    let after = text.trim_start_matches(|c: char| c.is_alphanumeric() || "_-.".contains(c));
    after.strip_prefix(['"', '\'']).is_some_and(|after| after.trim_start().starts_with(':'))
}

fn body<'a>(reader: &mut Reader<'a>, close: &str, value: bool) -> Result<&'a str, Broken> {
    let text = reader.rest;
    let mut inside = false;
    loop {
        reader.take(|c| c != '\\' && !close.starts_with(c));
        let before = &text[..text.len() - reader.rest.len()];
        if !reader.eat(close) {
            reader.eat("\\");
            reader.advance(reader.rest.chars().next().ok_or(Broken::Cut)?.len_utf8());
            continue;
        }
        let after = reader.rest;
        if value && close == "\"" && inside {
            // `"a "b", c"` could end at either quote.
            if after.trim_start().starts_with([',', ':', '}', ']']) {
                return Err(Broken::Malformed);
            }
            inside = false;
        } else if value && after.starts_with(char::is_alphanumeric) && opens(before, close) {
            inside = close == "\"";
            reader.repaired = true;
        } else {
            return Ok(before);
        }
    }
}

/// Whether a quote after `before` starts a quotation, or is an apostrophe.
fn opens(before: &str, quote: &str) -> bool {
    match quote {
        "\"" => before.ends_with([' ', '(', '=']),
        "'" | "’" => before.ends_with(char::is_alphabetic),
        _ => false,
    }
}

fn unescape<'a>(body: &'a str, repaired: &mut bool) -> Result<Cow<'a, str>, Broken> {
    *repaired |= body.bytes().any(|byte| byte < b' ');
    if !body.contains('\\') {
        return Ok(body.into());
    }
    let mut reader = Reader::new(body);
    let mut text = String::with_capacity(body.len());
    let (mut stray, mut control) = (false, false);
    loop {
        text.push_str(reader.take(|c| c != '\\'));
        if !reader.eat("\\") {
            break;
        }
        let next = reader.rest.chars().next().ok_or(Broken::Malformed)?;
        if let Some(unit) = hex(&mut reader, "u", 4) {
            let low = if (0xd800..0xdc00).contains(&unit) { hex(&mut reader, "\\u", 4) } else { None };
            for c in char::decode_utf16([unit].into_iter().chain(low)) {
                text.push(c.map_err(|_| Broken::Malformed)?);
            }
        } else if hex(&mut reader, "x", 2).is_some() {
            // A character in Python, and four of them in a pattern.
            return Err(Broken::Malformed);
        } else if let Some(index) = "ntrbf\"\\/'".find(next) {
            text.push(b"\n\t\r\x08\x0c\"\\/'"[index].into());
            control |= index < 5;
            *repaired |= next == '\'';
            reader.advance(1);
        } else {
            text.push('\\');
            stray = true;
        }
    }
    *repaired |= stray;
    // Where backslashes were not escaped, `\n` is a line break or the start of `\new`. Only a drive tells.
    match (stray && control, body.split(' ').all(|word| !word.contains('\\') || is_windows_path(word))) {
        (false, _) => Ok(text.into()),
        (true, true) => Ok(body.into()),
        (true, false) => Err(Broken::Malformed),
    }
}

fn is_windows_path(word: &str) -> bool {
    matches!(word.as_bytes(), [drive, b':', b'\\', ..] if drive.is_ascii_alphabetic())
        && !word.contains("\\\\")
        && !word.contains('"')
        && !word.ends_with("\\n")
}

fn hex(reader: &mut Reader<'_>, prefix: &str, digits: usize) -> Option<u16> {
    let code = reader.rest.strip_prefix(prefix)?.get(..digits)?;
    let unit = u16::from_str_radix(code, 16).ok().filter(|_| !code.starts_with('+'))?;
    reader.advance(prefix.len() + digits);
    Some(unit)
}
