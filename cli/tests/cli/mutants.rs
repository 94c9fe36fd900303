//! The reader of an agent's file, on mutated input and on large input.

use crate::folder::Folder;
use crate::manual::{CONFIGURATION, blocks};
use crate::mutate::{mutant, pattern, swollen};

const MODEL: &str = "[model]\nprovider = 'ollama'\nname = 'm'\n";

/// The manual's examples, each made a whole file.
fn seeds() -> Vec<Vec<u8>> {
    let whole = |example: String| {
        let name = if example.starts_with("name") { "" } else { "name = 'a'\n" };
        format!("{name}{example}{}", if example.contains("[model]") { "" } else { MODEL }).into_bytes()
    };
    blocks(CONFIGURATION, "toml").map(whole).collect()
}

/// Whether the file is taken. The command asks for another agent, so it opens nothing that the file names.
fn is_taken(folder: &Folder, file: &[u8]) -> bool {
    let said = folder.write("wakeloop.toml", file).run(&["--agent", "nobody", "status"]);
    let is_taken = said.stderr.starts_with("error: there is no agent");
    let names_a_line = said.stderr.starts_with("error: wakeloop.toml:");
    let is_plain = !said.stderr.contains(|c: char| c.is_control() && c != '\n');
    let shown = file[..file.len().min(2_000)].escape_ascii();
    assert!(said.code == Some(2) && (is_taken || names_a_line) && is_plain, "{said:?} on {shown}");
    is_taken
}

#[test]
fn a_mutated_file_is_taken_or_refused_in_plain_text() {
    let (folder, seeds, mut random) = (Folder::new(), seeds(), fastrand::Rng::with_seed(11));
    let taken = (0..200).filter(|_| is_taken(&folder, &mutant(&seeds, &mut random))).count();
    assert!((5..195).contains(&taken), "{taken}");
}

#[test]
fn a_long_or_deep_file_neither_hangs_nor_overflows_the_stack() {
    let (folder, seeds, mut random) = (Folder::new(), seeds(), fastrand::Rng::with_seed(11));
    for deep in ["a = «[»«]»", "a = «{b=»1«}»", "«a.»b = 1", "«k» = 1"] {
        assert!(!is_taken(&folder, &swollen(deep, 100_000)));
    }
    for _ in 0..20 {
        is_taken(&folder, &swollen(&pattern(&seeds, &mut random), 100_000));
    }
}
