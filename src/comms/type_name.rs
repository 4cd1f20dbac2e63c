//! The names of ROS interface types, checked before any of them reaches a path or a symbol.

use std::fmt;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use crate::model::value::{RecordType, Type};

/// A kind of interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InterfaceKind {
    /// What a topic carries.
    Message,
    /// A request and a response.
    Service,
    /// A goal, feedback and a result.
    Action,
}

impl InterfaceKind {
    /// The middle part of a type's name.
    pub fn folder(self) -> &'static str {
        match self {
            Self::Message => "msg",
            Self::Service => "srv",
            Self::Action => "action",
        }
    }
}

impl fmt::Display for InterfaceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Message => "message",
            Self::Service => "service",
            Self::Action => "action",
        })
    }
}

/// A well-formed type name. It displays as `package/kind/Name`.
#[derive(Clone, Copy, Debug)]
pub struct TypeName<'a> {
    /// The package that defines the type.
    pub package: &'a str,
    /// The kind of interface.
    pub kind: InterfaceKind,
    /// The last part.
    pub name: &'a str,
}

impl<'a> TypeName<'a> {
    /// Reads `package/kind/Name` or `package/Name`.
    pub fn parse(text: &'a str, kind: InterfaceKind) -> Result<Self> {
        let is_identifier = |part: &&str| {
            (1..=200).contains(&part.len()) && part.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_')
        };
        let folder = kind.folder();
        let parts: Vec<_> = text.trim().splitn(4, '/').collect();
        match parts[..] {
            [package, .., name] if parts.len() <= 3 && parts.iter().all(is_identifier) => {
                let fits = parts.len() == 2 || parts[1] == folder;
                ensure!(fits, "`{text}` is not a valid {kind} type name; write `{package}/{folder}/{name}`");
                Ok(Self { package, kind, name })
            }
            _ => bail!("{text:?} is not a type name; write it as `package/{folder}/Name`"),
        }
    }
}

impl fmt::Display for TypeName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.package, self.kind.folder(), self.name)
    }
}

/// The error for a type that is missing, and one letter away from one that is installed.
#[derive(Debug)]
#[cfg_attr(not(feature = "ros"), allow(dead_code, reason = "only a build with ROS gives it"))]
pub struct MisspeltType(pub String);

impl fmt::Display for MisspeltType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for MisspeltType {}

/// What is known here of an interface's fields.
pub enum InterfaceTypes {
    /// The message; the request and the response; or the goal, the result and the feedback.
    Known([Type; 3]),
    /// Its package is not installed.
    PackageMissing,
    /// This build has no ROS, and cannot read types.
    #[cfg_attr(feature = "ros", allow(dead_code, reason = "only a build without ROS gives it"))]
    Unchecked,
}

/// The installed type of a message, or of a part of a service or an action, such as `pkg/action/Dock_Goal`.
pub fn find_record_type(
    name: &str,
    load: impl Fn(&str, InterfaceKind) -> Result<InterfaceTypes>,
) -> Option<Arc<RecordType>> {
    let kinds = [InterfaceKind::Message, InterfaceKind::Service, InterfaceKind::Action];
    let kind = kinds.into_iter().find(|kind| name.split('/').nth(1) == Some(kind.folder()))?;
    let (folder, part) = name.rsplit_once('/')?;
    let whole = format!("{folder}/{}", part.split('_').next()?);
    let InterfaceTypes::Known(parts) = load(&whole, kind).ok()? else { return None };
    parts.into_iter().find_map(|part| {
        if let Type::Record(ty) = part { Some(ty).filter(|ty| ty.name == name) } else { None }
    })
}
