//! A folder: which files below it were added, changed or removed.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Read};

use cap_std::fs::{Dir, DirEntry};
use serde_json::{Value, json};

use crate::domain::text::quote;
use crate::outside::file::{ensure, open_regular};
use crate::source::news::{Room, fingerprint};
use crate::source::{Look, MAX_CURSOR, Seen};

/// A larger file is judged by its size and time, since every file is read at every look.
const MAX_READ: u64 = 256 << 10;
/// These bound a walk, which can't be cancelled. More files than this would never fit the cursor.
const MAX_ENTRIES: usize = 10_000;
const MAX_DEPTH: usize = 64;
const DIGITS: usize = 8;
/// No path holds this.
const SEPARATOR: &str = "//";
const ADVICE: &str = "watch a subfolder, or leave some out with `ignore`";

/// Each file's path and fingerprint.
type Listing = BTreeMap<String, String>;

pub(super) fn see(folder: &Dir, ignored: &[OsString], look: &Look) -> io::Result<Seen> {
    let mut walk = Walk { ignored, found: Listing::new(), entries: 0 };
    walk.folder(folder, "")?;
    let now = walk.found;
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

struct Walk<'a> {
    ignored: &'a [OsString],
    found: Listing,
    entries: usize,
}

impl Walk<'_> {
    fn folder(&mut self, folder: &Dir, prefix: &str) -> io::Result<()> {
        ensure(prefix.matches('/').count() <= MAX_DEPTH, "its folders are nested too deeply")?;
        for entry in folder.entries()? {
            let entry = entry?;
            let name = entry.file_name();
            if self.ignored.contains(&name) {
                continue;
            }
            self.entries += 1;
            if self.entries > MAX_ENTRIES {
                return Err(io::Error::other(format!(
                    "it is over the limit of {MAX_ENTRIES} entries: {ADVICE}"
                )));
            }
            // Replacement characters could give two files one name.
            let name =
                name.into_string().unwrap_or_else(|raw| raw.as_encoded_bytes().escape_ascii().to_string());
            let path = format!("{prefix}{name}");
            match examine(folder, &entry) {
                Ok(Found::Folder(inner)) => self.folder(&inner, &format!("{path}/"))?,
                Ok(Found::File(print)) => _ = self.found.insert(path, print),
                // It was removed during the walk.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(io::Error::other(format!("{}: {error}", quote(&path, 200)))),
            }
        }
        Ok(())
    }
}

enum Found {
    Folder(Dir),
    File(String),
}

/// Links are not followed, and pipes and devices are not opened.
fn examine(folder: &Dir, entry: &DirEntry) -> io::Result<Found> {
    let (name, metadata) = (entry.file_name(), entry.metadata()?);
    let mut content = Vec::new();
    let kind = if metadata.is_dir() {
        return entry.open_dir().map(Found::Folder);
    } else if metadata.is_symlink() {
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
    Ok(Found::File(fingerprint(&[kind.as_bytes(), &content], DIGITS)))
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
