//! A folder: which files below it were added, changed or removed.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, Read};

use cap_std::fs::{Dir, DirEntry};
use serde_json::{Value, json};

use crate::outside::file::{Walk, ensure, open_regular};
use crate::source::news::{Room, fingerprint};
use crate::source::{Look, MAX_CURSOR, Seen};

/// A larger file is judged by its size and time, since every file is read at every look.
const MAX_READ: u64 = 256 << 10;
const DIGITS: usize = 8;
/// No path holds this.
const SEPARATOR: &str = "//";
const ADVICE: &str = "watch a subfolder, or leave some out with `ignore`";

/// Each file's path and fingerprint.
type Listing = BTreeMap<String, String>;

pub(super) fn see(folder: &Dir, ignored: &[OsString], look: &Look) -> io::Result<Seen> {
    let (mut now, is_ignored) = (Listing::new(), |name: &OsStr| ignored.iter().any(|it| it == name));
    Walk::new(&is_ignored, ADVICE).folder(folder, "", &mut |folder, entry, path| {
        examine(folder, entry).map(|print| _ = now.insert(path.into(), print))
    })?;
    let too_many =
        format!("its {} files are over the limit of {MAX_CURSOR} bytes of cursor: {ADVICE}", now.len());
    ensure(pack(&now).to_string().len() <= MAX_CURSOR, &too_many)?;

    let mut known = look.cursor.as_ref().and_then(unpack).unwrap_or_default();
    // Removals come first, so that no cursor on the way is larger than the first or the last.
    let removed = Vec::from_iter(known.keys().filter(|path| !now.contains_key(*path)).cloned());
    let (mut room, mut shown) = (Room::new(look.room), BTreeMap::<_, Vec<_>>::new());
    for path in removed.iter().chain(now.keys()) {
        let change = match (known.get(path), now.get(path)) {
            (before, after) if before == after => continue,
            (None, _) => "added",
            (_, None) => "removed",
            _ => "changed",
        };
        let Some(name) = room.admit(path.as_str().into()) else { break };
        shown.entry(change).or_default().push(name);
        match now.get(path) {
            Some(print) => known.insert(path.clone(), print.clone()),
            None => known.remove(path),
        };
    }
    Ok(room.seen(json!(shown), pack(&known)))
}

/// A file's fingerprint. Links are not followed, and pipes and devices are not opened.
fn examine(folder: &Dir, entry: &DirEntry) -> io::Result<String> {
    let (name, metadata) = (entry.file_name(), entry.metadata()?);
    let mut content = Vec::new();
    let kind = if metadata.is_symlink() {
        content = folder.read_link_contents(&name)?.into_os_string().into_encoded_bytes();
        "link"
    } else if !metadata.is_file() {
        "special"
    } else if metadata.len() > MAX_READ {
        let time = metadata.modified()?.into_std().duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
        content = format!("{} {}", metadata.len(), time.as_nanos()).into_bytes();
        "large"
    } else {
        open_regular(folder, name.as_ref())?.0.take(MAX_READ).read_to_end(&mut content)?;
        "file"
    };
    Ok(fingerprint(&[kind.as_bytes(), &content], DIGITS))
}

/// Each entry is a fingerprint, the length that its path shares with the one before, and the rest of the path.
fn pack(listing: &Listing) -> Value {
    let (mut packed, mut before) = (String::new(), "");
    for (path, print) in listing {
        let shared = path.bytes().zip(before.bytes()).take_while(|(a, b)| a == b).count();
        let shared = path.floor_char_boundary(shared.min(0xff));
        packed += &format!("{print}{shared:02x}{}{SEPARATOR}", &path[shared..]);
        before = path;
    }
    json!({"files": packed})
}

fn unpack(cursor: &Value) -> Option<Listing> {
    let (mut listing, mut path) = (Listing::new(), String::new());
    for entry in cursor["files"].as_str()?.split_terminator(SEPARATOR) {
        let (print, entry) = entry.split_at_checked(DIGITS)?;
        let (shared, rest) = entry.split_at_checked(2)?;
        path = format!("{}{rest}", path.get(..usize::from_str_radix(shared, 16).ok()?)?);
        listing.insert(path.clone(), print.into());
    }
    Some(listing)
}
