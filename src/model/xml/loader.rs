//! Reading files: folders, projects, packages, includes and encodings.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs::UTF_8;
use foldhash::HashMap;
use quick_xml::events::Event;

use super::library::{FileOrigin, Library};
use super::parser::{Include, parse};
use super::{Document, limits, missing_file};
use crate::model::diagnostic::{Diagnostic, Place, Severity, SourceFile, Span};
use crate::model::files::{check_size, find_files, read_bytes, resolve_path};

/// Returns the share folder of a ROS package, given its name.
pub type Packages = dyn Fn(&str) -> Option<PathBuf> + Send + Sync;

/// Fills a library, reading no file twice.
pub(super) struct Loader<'a> {
    pub library: Library,
    packages: &'a Packages,
    /// By canonical path. `None` is a file that could not be read.
    seen: HashMap<PathBuf, Option<usize>>,
    /// The files whose includes are being followed, outermost first.
    chain: Vec<usize>,
}

impl<'a> Loader<'a> {
    pub fn new(packages: &'a Packages) -> Self {
        Self { library: Library::default(), packages, seen: HashMap::default(), chain: Vec::new() }
    }

    /// Adds a file, a folder or a `package://` path that the user named.
    pub fn add_path(&mut self, path: &Path) {
        match resolve_path(Path::new(""), path, None, self.packages) {
            Ok(path) if path.is_dir() => self.add_folder(&path),
            Ok(path) => drop(self.add_file(&path, FileOrigin::Named, None)),
            Err(message) => self.error(message, None),
        }
    }

    /// Adds XML from a string. Its includes are relative to the folder of `name`.
    pub fn add_text(&mut self, name: &str, text: &str) {
        match check_size(text.len() as u64, limits::FILE_BYTES) {
            Ok(()) => {
                let source = SourceFile::new(name.into(), text.trim_start_matches('\u{feff}').into(), None);
                self.add_source(source, Path::new(name), name.into(), FileOrigin::Named);
            }
            Err(error) => self.error(format!("cannot read `{name}`: {error}"), None),
        }
    }

    fn add_folder(&mut self, folder: &Path) {
        let mut found = false;
        for path in find_files(folder, &["xml", "btproj"]) {
            match path {
                Ok(path) => found |= self.add_file(&path, FileOrigin::InFolder, None).is_some(),
                Err(error) => self.report(Severity::Warning, format!("a path was skipped: {error}"), None),
            }
        }
        if !found {
            let message = format!("`{}` contains no tree file (*.xml or *.btproj)", folder.display());
            self.report(Severity::Warning, message, None);
        }
    }

    fn add_file(&mut self, path: &Path, origin: FileOrigin, from: Option<Place>) -> Option<usize> {
        let canonical_path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if let Some(&seen) = self.seen.get(&canonical_path) {
            if let Some(index) = seen {
                self.library.add_origin(index, origin);
            }
            return seen;
        }
        let name = path.display().to_string();
        match read(path) {
            Ok((text, malformed)) => {
                let index =
                    self.add_source(SourceFile::new(name, text, from), path, canonical_path, origin)?;
                if malformed {
                    self.warn_about_encoding(index);
                }
                Some(index)
            }
            Err(error) => {
                // Each `<include>` of a missing file is a separate error.
                if error.kind() != io::ErrorKind::NotFound {
                    self.seen.insert(canonical_path, None);
                }
                let help =
                    (error.kind() == io::ErrorKind::NotFound).then(|| missing_file::similar_name(path));
                let error = Diagnostic::new(Severity::Error, format!("cannot read `{name}`: {error}"), from);
                self.library.report(error.with_help(help.flatten()));
                None
            }
        }
    }

    fn add_source(
        &mut self,
        source: SourceFile,
        path: &Path,
        canonical_path: PathBuf,
        origin: FileOrigin,
    ) -> Option<usize> {
        let mut parsed = parse(source);
        if parsed.is_other_format && origin == FileOrigin::InFolder {
            return None;
        }
        let includes = std::mem::take(&mut parsed.includes);
        let index = self.library.add(parsed, origin);
        self.seen.insert(canonical_path, Some(index));
        self.chain.push(index);
        for include in includes {
            self.load_include(index, path.parent().unwrap_or(Path::new("")), &include);
        }
        self.chain.pop();
        Some(index)
    }

    fn load_include(&mut self, includer: usize, folder: &Path, include: &Include) {
        let place = Some(self.document(includer).place(include.path.span));
        let package = include.package.as_ref().map(|package| package.value.trim());
        // Editors on Windows write backslashes.
        let written = include.path.value.trim().replace('\\', "/");
        let path = match resolve_path(folder, Path::new(&written), package, self.packages) {
            Ok(path) if path.exists() && !path.is_file() => {
                return self.error(format!("cannot include `{}`: it is not a file", path.display()), place);
            }
            Ok(_) if self.chain.len() > limits::INCLUDE_DEPTH => {
                let limit = limits::INCLUDE_DEPTH;
                return self.error(format!("includes are more than {limit} deep, which is the limit"), place);
            }
            Ok(path) => path,
            Err(message) => return self.error(message, place),
        };
        let includers = self.chain.iter().rev().map(|index| Path::new(&self.document(*index).source.name));
        if !path.exists()
            && package.is_none_or(str::is_empty)
            && let Some(help) = missing_file::from_other_folder(
                Path::new(&written),
                folder,
                includers.filter_map(Path::parent),
            )
        {
            let message = format!("cannot read `{}`: there is no such file", path.display());
            return self.library.report(Diagnostic::new(Severity::Error, message, place).with_help(help));
        }
        let Some(included) = self.add_file(&path, FileOrigin::Included, place.clone()) else { return };
        let Some(first) = self.chain.iter().position(|index| *index == included) else {
            return self.library.add_include(includer, included);
        };
        let cycle = self.chain[first..].iter().chain([&included]);
        let names: Vec<_> = cycle.map(|index| self.document(*index).source.name.as_str()).collect();
        self.error(format!("includes form a cycle: {}; remove one of them", names.join(" -> ")), place);
    }

    fn warn_about_encoding(&mut self, index: usize) {
        let document = self.document(index);
        let start = document.source.text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default() as u32;
        let place =
            document.place(Span { start, end: start + char::REPLACEMENT_CHARACTER.len_utf8() as u32 });
        let message = "bytes from here on are not valid in the file's encoding, and are replaced; save it \
                       as UTF-8, or name its encoding as in <?xml version=\"1.0\" encoding=\"ISO-8859-1\"?>";
        self.report(Severity::Warning, message.into(), Some(place));
    }

    fn document(&self, index: usize) -> &Arc<Document> {
        self.library.document(index)
    }

    fn error(&mut self, message: String, place: Option<Place>) {
        self.report(Severity::Error, message, place);
    }

    fn report(&mut self, severity: Severity, message: String, place: Option<Place>) {
        self.library.report(Diagnostic::new(severity, message, place));
    }
}

/// A file's text, and whether any bytes had to be replaced.
fn read(path: &Path) -> io::Result<(String, bool)> {
    let bytes = read_bytes(path, limits::FILE_BYTES)?;
    let encoding = match quick_xml::Reader::from_reader(&bytes[..]).read_event() {
        // A declaration that can be read byte by byte is not in UTF-16, whatever it says.
        Ok(Event::Decl(declaration)) => declaration.encoder().map(|encoding| encoding.output_encoding()),
        _ => quick_xml::encoding::detect_encoding(&bytes).map(|detected| detected.encoding()),
    };
    let (text, _, malformed) = encoding.unwrap_or(UTF_8).decode(&bytes);
    Ok((text.into_owned(), malformed))
}
