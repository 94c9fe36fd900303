//! Finding the skills under some folders.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::file::{Skill, fault};
use crate::domain::Invalid;
use crate::outside::file::ensure;

const FILE: &str = "SKILL.md";
const MAX_DEPTH: usize = 4;
const MAX_FOLDERS: usize = 2_000;

pub(super) fn read(roots: &[PathBuf]) -> Vec<Result<Skill, Invalid>> {
    let mut paths = BTreeMap::new();
    let mut unique = |skill: Skill| match paths.entry(skill.name.clone()).or_insert(skill.path.clone()) {
        first if *first == skill.path => Ok(skill),
        first => Err(fault(&skill.path, format!("{} has the same name", first.display()))),
    };
    let mut files = Vec::from_iter(roots.iter().flat_map(|root| files_under(root)));
    // One root may lie within another.
    files.sort_by_key(|file| file.clone().ok());
    files.dedup();
    files.into_iter().map(|file| unique(Skill::read(&file?)?)).collect()
}

fn files_under(root: &Path) -> Vec<Result<PathBuf, Invalid>> {
    let (mut files, mut unvisited) = (Vec::new(), vec![(root.to_owned(), 0)]);
    for _ in 0..MAX_FOLDERS {
        let Some((folder, depth)) = unvisited.pop() else { break };
        match look_into(&folder) {
            Ok(Holds::Skill(file)) => files.push(Ok(file)),
            Ok(Holds::Folders(_)) if depth == MAX_DEPTH => {}
            Ok(Holds::Folders(within)) => unvisited.extend(within.into_iter().map(|it| (it, depth + 1))),
            Err(error) => files.push(Err(fault(&folder, error))),
        }
    }
    if !unvisited.is_empty() {
        return vec![Err(fault(root, format!("it has more than {MAX_FOLDERS} folders to search")))];
    }
    if files.is_empty() {
        files.push(Err(fault(root, format!("there is no {FILE} in it, or in a folder within it"))));
    }
    files
}

enum Holds {
    Skill(PathBuf),
    Folders(Vec<PathBuf>),
}

fn look_into(folder: &Path) -> io::Result<Holds> {
    let name_of = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name());
    let mut names = fs::read_dir(folder)?.map(name_of).collect::<io::Result<Vec<_>>>()?;
    // Capitals come first.
    names.sort();
    if let Some(file) = names.iter().find(|name| name.eq_ignore_ascii_case(FILE)) {
        return Ok(Holds::Skill(folder.join(file)));
    }
    let misnamed = names.iter().any(|name| name.eq_ignore_ascii_case("SKILL.md.txt"));
    ensure(!misnamed, "rename its SKILL.md.txt to SKILL.md")?;
    names.retain(|name| !name.as_encoded_bytes().starts_with(b".") && name != "node_modules");
    Ok(Holds::Folders(names.iter().map(|name| folder.join(name)).filter(|path| path.is_dir()).collect()))
}
