//! Where the files of one scope are.

/// The longest name that common file systems take.
const MAX_NAME: usize = 255;

/// A name for the folder of `scope` that no other scope has, on a disk that ignores letter case too.
pub(super) fn folder_name(scope: Option<&str>) -> String {
    let encode = |byte: u8| match byte {
        b'a'..=b'z' | b'0'..=b'9' | b'-' => char::from(byte).to_string(),
        _ => format!("_{byte:02x}"),
    };
    let Some(scope) = scope else { return "none".to_owned() };
    format!("scope-{}", scope.bytes().map(encode).collect::<String>())
}

/// Whether a folder can be named after `scope`.
pub(in crate::engine) fn fits(scope: &str) -> bool {
    scope.len() <= MAX_NAME && folder_name(Some(scope)).len() <= MAX_NAME
}

/// The folder of a scope's notes, skills and media. With no scope it is the data folder itself.
pub(crate) fn home(data_dir: &std::path::Path, scope: Option<&str>) -> std::path::PathBuf {
    scope.map_or_else(|| data_dir.to_owned(), |_| data_dir.join("scopes").join(folder_name(scope)))
}

/// The folders of a scope's skills, media, replaced files and saved outputs, whose paths its results name.
pub(crate) fn own_folders(data_dir: &std::path::Path, scope: Option<&str>) -> [std::path::PathBuf; 4] {
    let home = home(data_dir, scope);
    let outputs = data_dir.join("output/v1").join(folder_name(scope));
    [home.join("skills"), home.join("media"), home.join("replaced"), outputs]
}
