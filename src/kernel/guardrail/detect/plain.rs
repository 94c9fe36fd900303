//! A text with the obvious disguises taken off, and the way back to its bytes.

use std::ops::Range;

use crate::domain::text::{draws_nothing, is_hidden};

/// Invisible twins of ASCII, which models can read.
const TAGS: Range<char> = '\u{e0020}'..'\u{e007f}';
/// A flag's emoji has up to this many tags. More are a message.
const TAGS_IN_A_FLAG: usize = 7;
/// Cyrillic and Greek letters, and below each the Latin one that it passes for.
const LOOKALIKES: [&str; 2] =
    ["аеорсухіјѕԁһАВЕКМНОРСТХІЈЅοανιρΑΒΕΖΗΙΚΜΝΟΡΤΥΧ", "aeopcyxijsdhABEKMHOPCTXIJSoavipABEZHIKMNOPTYX"];

pub(super) struct Plain {
    pub(super) text: String,
    /// Each piece that was rewritten or dropped, in order: its bytes here, and in the original.
    edits: Vec<(Range<usize>, Range<usize>)>,
}

impl Plain {
    pub(super) fn of(original: &str) -> Self {
        let (mut text, mut edits, mut at) = (String::with_capacity(original.len()), Vec::new(), 0);
        while let Some((c, bytes)) = decoded(&original[at..]) {
            let (here, rest) = (text.len(), &original[at..]);
            let taken = match c {
                c if TAGS.contains(&c) => read_tags(rest, &mut text),
                ' '..='~' => {
                    text.push(c);
                    bytes
                }
                c => {
                    let is_latin = |c: char| c.is_ascii_alphabetic();
                    let among_latin = text.ends_with(is_latin) || rest[bytes..].starts_with(is_latin);
                    text.extend(folded(c, among_latin));
                    bytes
                }
            };
            if text[here..] != rest[..taken] {
                edits.push((here..text.len(), at..at + taken));
            }
            at += taken;
        }
        Self { text, edits }
    }

    /// Where these bytes came from. A rewritten piece is taken whole.
    pub(super) fn origin(&self, span: Range<usize>) -> Range<usize> {
        let of_byte = |at: usize| match self.edits[..self.edits.partition_point(|it| it.0.start <= at)].last()
        {
            Some((here, there)) if at < here.end => there.clone(),
            Some((here, there)) => there.end + at - here.end..there.end + at - here.end + 1,
            None => at..at + 1,
        };
        of_byte(span.start).start..of_byte(span.end.saturating_sub(1)).end
    }
}

/// The first character and its length, be it written as itself or escaped for JSON, a URL or HTML.
fn decoded(text: &str) -> Option<(char, usize)> {
    let hex =
        |at: Range<usize>| u16::from_str_radix(text.get(at).filter(|it| !it.starts_with('+'))?, 16).ok();
    let escaped = || match text.as_bytes() {
        [b'\\', b'n' | b'r', ..] => Some(('\n', 2)),
        [b'\\', b't', ..] => Some(('\t', 2)),
        [b'\\', c @ (b'"' | b'/' | b'\\'), ..] => Some((char::from(*c), 2)),
        [b'\\', b'u', ..] => {
            let low = hex(8..12).filter(|_| text.get(6..8) == Some("\\u"));
            let c = char::decode_utf16([hex(2..6)?].into_iter().chain(low)).next()?.ok()?;
            Some((c, 6 * c.len_utf16()))
        }
        [b'%', ..] => char::from_u32(hex(1..3)?.into()).filter(char::is_ascii).map(|c| (c, 3)),
        [b'&', b'#', rest @ ..] => {
            let digits = &text[2..2 + rest.iter().take(9).position(|byte| *byte == b';')?];
            let code =
                digits.strip_prefix(['x', 'X']).map_or(digits.parse(), |it| u32::from_str_radix(it, 16));
            Some((char::from_u32(code.ok()?)?, digits.len() + 3))
        }
        _ => None,
    };
    escaped().or_else(|| text.chars().next().map(|c| (c, c.len_utf8())))
}

/// Writes out the tags that the text starts with, if they are a message, and returns their length.
fn read_tags(text: &str, out: &mut String) -> usize {
    let (mut message, mut at) = (String::new(), 0);
    while let Some((tag, bytes)) = decoded(&text[at..]).filter(|(c, _)| TAGS.contains(c)) {
        message.extend(char::from_u32(u32::from(tag) & 0x7f));
        at += bytes;
    }
    if message.len() > TAGS_IN_A_FLAG {
        out.extend([" [invisible text: ", &message, "] "]);
    }
    at
}

/// The ASCII that a character passes for, or nothing if it is unseen.
fn folded(c: char, among_latin: bool) -> Option<char> {
    let code = u32::from(c);
    let nth = |of: &str, n: u32| of.chars().nth(n as usize % of.len());
    match c {
        '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}' => Some('\n'),
        c if c.is_whitespace() => Some(' '),
        '\u{300}'..='\u{36f}' => None,
        c if is_hidden(c) || draws_nothing(c) => None,
        '‘' | '’' => Some('\''),
        '“' | '”' => Some('"'),
        '\u{2010}'..='\u{2013}' | '\u{2212}' => Some('-'),
        // Full-width forms, and then the bold, italic and other alphabets and digits of mathematics.
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(code - 0xfee0),
        '\u{1d400}'..='\u{1d6a3}' => {
            nth("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz", code - 0x1d400)
        }
        '\u{1d7ce}'..='\u{1d7ff}' => nth("0123456789", code - 0x1d7ce),
        c if among_latin => {
            let mut pairs = LOOKALIKES[0].chars().zip(LOOKALIKES[1].chars());
            pairs.find_map(|(other, latin)| (other == c).then_some(latin)).or(Some(c))
        }
        c => Some(c),
    }
}
