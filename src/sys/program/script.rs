//! Tells one text of a script from another.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use sha2::{Digest, Sha256};

/// Returns the SHA-256 of the script at `path`. A file that cannot be read has none, and neither has a compiled
/// program, since each machine builds its own.
pub(crate) fn digest(path: &Path) -> Option<String> {
    // Opening a FIFO would wait for ever.
    let mut file = BufReader::new(path.is_file().then(|| File::open(path))?.ok()?);
    let start = file.fill_buf().ok()?;
    if start.contains(&0) && !start.starts_with(b"#!") {
        return None;
    }
    let mut hasher = Sha256::new();
    io::copy(&mut file, &mut hasher).ok()?;
    Some(format!("{:x}", hasher.finalize()))
}
