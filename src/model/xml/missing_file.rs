//! Guessing which file was meant by a path that does not exist.

use std::path::{Path, PathBuf};

use crate::model::diagnostic::did_you_mean;

/// The help for an include of `written` in a file in `folder`, if the path exists from the working
/// folder or from one of `other_folders`.
pub(super) fn from_other_folder<'a>(
    written: &Path,
    folder: &Path,
    other_folders: impl Iterator<Item = &'a Path>,
) -> Option<String> {
    let here = Path::new(".");
    let found = other_folders.chain([here]).map(|base| base.join(written)).find(|path| path.is_file())?;
    let (found, folder) = (found.canonicalize().ok()?, here.join(folder).canonicalize().ok()?);
    let (up, common) = folder.ancestors().enumerate().find(|(_, common)| found.starts_with(common))?;
    let path = std::iter::repeat_n("..", up).collect::<PathBuf>().join(found.strip_prefix(common).ok()?);
    Some(format!("an include is relative to the file that has it; write path=\"{}\"", path.display()))
}

/// "did you mean", for a file beside `path` with a similar name, or with its name and an extension.
pub(super) fn similar_name(path: &Path) -> Option<String> {
    let (name, stem) = (path.file_name()?.to_str()?, path.file_stem()?.to_str()?);
    let files = Path::new(".").join(path.parent()?).read_dir().ok()?.flatten();
    let names: Vec<_> = files.filter_map(|file| file.file_name().into_string().ok()).collect();
    // The extension that they share must not make two short names look alike.
    let is_near = |other: &&str| {
        other.rsplit_once('.').is_some_and(|(other, extension)| {
            ["xml", "btproj"].contains(&&*extension.to_lowercase()) && did_you_mean(stem, [other]).is_some()
        })
    };
    let near = names.iter().map(String::as_str).filter(|other| *other != name).filter(is_near);
    near.min_by_key(|other| (strsim::osa_distance(name, other), *other))
        .map(|it| format!("did you mean `{it}`?"))
}
