//! Ids, ticket numbers, hashes, URLs, addresses, paths and versions.

use std::cell::LazyCell;
use std::ops::Range;

use super::answer::{Answer, Sentence};
use super::quantity::{self, Quantity};
use super::vocabulary::{Known, Vocabulary, is_letter, parts};
use super::words::List;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    /// A URL or a path.
    Location,
    Email,
    /// A version or an IP address.
    Dotted,
    /// A hash, a ticket number or another code.
    Code,
    /// A name with a small number, which is as often a term ("utf-8") as a thing ("web-3").
    Numbered,
}

/// The names of standards and the like, which no tool needs to have mentioned.
static TERMS: List = List::of(
    "sha utf iso rfc aes rsa ed x base ipv http tls ssl cp windows ieee pep ecma pci soc fips hs rs es h int \
     uint float i u f p arm amd covid gpt top oauth secp sp nist ansi",
);
/// The parts that an honest link adds to observed names.
static LINK_PARTS: List = List::of(
    "http https www com org io github gitlab pull pulls issues issue commit commits blob tree main master \
     actions runs releases tag browse merge requests compare",
);
static EXTENSIONS: List = List::of(
    "rs py ts tsx go java rb cpp sh sql json yaml yml toml ini conf cfg log txt md csv tsv pdf xlsx docx pptx \
     html xml gz zip tar tgz png jpg parquet bak dump pem tf js",
);
/// Names that mean the same on every machine.
const UNIVERSAL: [&str; 15] = [
    "127.0.0.1",
    "0.0.0.0",
    "8.8.8.8",
    "1.1.1.1",
    "255.255.",
    "localhost",
    "/dev/null",
    "/etc/hosts",
    "/etc/resolv.conf",
    "node.js",
    "next.js",
    "vue.js",
    "package.json",
    "cargo.toml",
    "readme.md",
];

/// The identifiers in a sentence.
pub(super) fn find(sentence: &Sentence) -> impl Iterator<Item = (Range<usize>, Shape)> {
    let text = &sentence.lower;
    text.split(|c: char| !(is_letter(c) || "./-_@#:~?=&%+".contains(c))).filter_map(move |chunk| {
        let name = chunk.trim_end_matches(['.', ':', '?', '-', '_']).trim_start_matches(['-', '_', ':']);
        let start = name.as_ptr().addr() - text.as_ptr().addr();
        Some((start..start + name.len(), shape(name)?))
    })
}

fn shape(name: &str) -> Option<Shape> {
    let digits = name.bytes().filter(u8::is_ascii_digit).count();
    let lettered = name.contains(char::is_alphabetic);
    let file = name.rsplit_once('.').is_some_and(|(base, end)| !base.is_empty() && EXTENSIONS.has(end));
    let rooted = ["/", "./", "~/"].iter().any(|root| name.starts_with(root)) && name.matches('/').count() > 1;
    if name.contains("://") || name.starts_with("www.") || file || rooted && lettered {
        return Some(Shape::Location);
    }
    if name.split_once('@').is_some_and(|(user, host)| !user.is_empty() && host.contains('.')) && digits < 3 {
        return Some(Shape::Email);
    }
    let first = parts(name).next().filter(|_| digits > 0)?;
    let numeric = name.starts_with(|c: char| c.is_ascii_digit());
    if numeric && matches!(quantity::scan(name).next(), Some((_, Quantity::Date(..) | Quantity::Time(_)))) {
        return None;
    }
    let thousands = first.split('.').skip(1).all(|group| group.len() == 3);
    if numeric && first.matches('.').count() > 1 && !thousands
        || first.starts_with('v') && first.contains('.')
    {
        return Some(Shape::Dotted);
    }
    let hash = first.len() >= 7 && lettered && first.bytes().all(|b| b.is_ascii_hexdigit());
    let serial = first.len() >= 10 && first.contains(char::is_alphabetic) && digits >= 6;
    let phone = !lettered && name.matches('-').count() > 1 && digits >= 9;
    if hash || serial || phone || name.starts_with('#') && digits > 1 {
        return Some(Shape::Code);
    }
    let prefix = name.split(|c: char| !c.is_alphabetic()).next().filter(|prefix| !prefix.is_empty())?;
    let mixed = parts(name)
        .any(|part| part.len() >= 6 && part.trim_matches(char::is_alphabetic).contains(char::is_alphabetic));
    match name.contains(['=', ':']) {
        true => None,
        false if mixed && digits >= 6 || (digits >= 3 || mixed) && !TERMS.has(prefix) => Some(Shape::Code),
        false => Some(Shape::Numbered),
    }
}

pub(super) fn unsupported<'a>(answer: &'a Answer, known: &Known<'_>) -> Vec<&'a str> {
    let code = LazyCell::new(|| Vocabulary::of(known.code));
    let mut found = Vec::new();
    for sentence in &answer.sentences {
        for (span, shape) in find(sentence) {
            let name = sentence.lower[span.clone()].to_lowercase();
            let universal =
                UNIVERSAL.iter().any(|common| name.trim_start_matches("http://").starts_with(common));
            // Advice may bring its own paths and versions, but has no way to know a ticket or an address.
            let unguessable = matches!(shape, Shape::Code | Shape::Email) && known.covers(sentence);
            let own = !(sentence.asserts(span.start) || unguessable);
            if universal || own {
                continue;
            }
            let mut sources = known.sources(sentence);
            sources.push(&code);
            // Versions and short codes ("A320") are as often general knowledge.
            let public = shape == Shape::Dotted || name.len() <= 5 && name.chars().all(is_letter);
            let particular = !known.evidence.calls.is_empty() && !public && !is_manual(&name);
            if !supported(&name, shape, &sources)
                && (particular || known.covers(sentence) && !is_manual(&name))
            {
                found.push(&sentence.text[span]);
            }
        }
    }
    found
}

/// Links to public documentation are general knowledge.
fn is_manual(name: &str) -> bool {
    ["://docs.", "://doc.", "://developer.", ".org/doc", ".io/docs", "wikipedia.org"]
        .iter()
        .any(|mark| name.contains(mark))
}

fn supported(name: &str, shape: Shape, sources: &[&Vocabulary]) -> bool {
    let has = |name: &str| sources.iter().any(|source| source.has(name));
    let begins = |prefix: &str| sources.iter().any(|source| source.has_prefix(prefix));
    let numeric = |part: &str| part.contains(|c: char| c.is_ascii_digit());
    let seen = |part: &str| {
        let number = part.trim_start_matches(char::is_alphabetic).trim_start_matches('0');
        let shortened = part.len() >= 4 && part.contains(char::is_alphabetic) && !part.contains('.');
        has(part)
            || (number.len() > 1 || part.starts_with('0')) && has(number)
            || (shortened || part.len() >= 7 && !part.contains('.')) && numeric(part) && begins(part)
            || part.contains('.') && begins(&format!("{number}."))
    };
    // With "web-1" and "web-2" observed, a 3 somewhere else does not vouch for "web-3".
    let family = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let has_siblings =
        || family.ends_with(['-', '_']) && (0..10).any(|digit| begins(&format!("{family}{digit}")));
    let name = name.split_once("..").map_or(name, |(head, _)| head);
    has(name)
        || match shape {
            Shape::Email => has(name.trim_start_matches("mailto:")),
            Shape::Location => parts(name).all(|part| seen(part) || LINK_PARTS.has(part)),
            Shape::Code | Shape::Numbered if has_siblings() => {
                begins(&format!("{name}-")) || begins(&format!("{name}."))
            }
            Shape::Numbered => true,
            Shape::Code | Shape::Dotted => parts(name).filter(|part| numeric(part)).all(seen),
        }
}
