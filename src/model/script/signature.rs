//! The types that a function takes and gives, for the checker.

use crate::model::geometry::static_types::may_be_placement;
use crate::model::value::{StaticType, Type, TypeFinding};

/// A part of a function's row. The last of `takes` is for all further arguments too.
#[derive(Debug)]
pub(super) struct FunctionSignature {
    pub takes: &'static [Takes],
    /// The result, from the types of as many arguments as the row allows.
    pub gives: fn(&[StaticType]) -> StaticType,
}

/// What an argument must be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Takes {
    Anything,
    /// Anything, and the call tests what it has.
    Searched,
    Number,
    Text,
    /// A list, or a string such as `a;b`.
    List,
    /// A list whose items are numbers.
    Numbers,
    /// A list, a string, a map or a message.
    Sized,
    /// A map or a message.
    Fields,
    /// A point, a pose or a transform.
    Placement,
    /// A path, a polygon or a list of points.
    Points,
}

impl Takes {
    pub fn check(self, ty: &StaticType) -> Result<(), TypeFinding> {
        let (wanted, fits) = match (self, ty) {
            (Self::Anything | Self::Searched, _) => return Ok(()),
            (Self::Number, _) => return ty.check_fits(&Type::DOUBLE),
            (Self::Text, _) => return ty.check_fits(&Type::STRING),
            (Self::List, _) => return ty.items().map(drop),
            (Self::Numbers, _) => {
                let is_compound = ty.items()?.is_compound();
                ("a list of numbers (make one with `map`)", !is_compound)
            }
            (Self::Sized, _) => {
                ("a list, string or map", !matches!(ty, StaticType::Bool | StaticType::Number))
            }
            (Self::Placement, _) => ("a point, a pose or a transform", may_be_placement(ty)),
            (Self::Points, _) => ("a path, a polygon or a list of points", !ty.is_scalar()),
            (Self::Fields, _) => {
                ("a map or a message", !ty.is_scalar() && !matches!(ty, StaticType::List(_)))
            }
        };
        if fits { Ok(()) } else { Err(TypeFinding::error(format!("expected {wanted}, found {ty}"))) }
    }
}

/// The results that several functions have.
pub(super) mod gives {
    use super::StaticType;

    fn item(list: &StaticType) -> StaticType {
        list.items().unwrap_or(StaticType::Unknown)
    }

    pub fn boolean(_: &[StaticType]) -> StaticType {
        StaticType::Bool
    }

    pub fn number(_: &[StaticType]) -> StaticType {
        StaticType::Number
    }

    pub fn numbers(_: &[StaticType]) -> StaticType {
        StaticType::list(StaticType::Number)
    }

    pub fn text(_: &[StaticType]) -> StaticType {
        StaticType::TEXT
    }

    pub fn texts(_: &[StaticType]) -> StaticType {
        StaticType::list(StaticType::TEXT)
    }

    /// Some of the items of the first argument, or some of its fields.
    pub fn part_of_first(arguments: &[StaticType]) -> StaticType {
        match &arguments[0] {
            same @ (StaticType::Map(_) | StaticType::Unknown | StaticType::Never) => same.clone(),
            list => StaticType::list(item(list)),
        }
    }

    pub fn sliced(arguments: &[StaticType]) -> StaticType {
        match &arguments[0] {
            StaticType::Text(_) => StaticType::TEXT,
            other if other.is_scalar() => StaticType::Unknown,
            _ => part_of_first(arguments),
        }
    }

    pub fn appended(arguments: &[StaticType]) -> StaticType {
        StaticType::list(item(&arguments[0]).or(&arguments[1]))
    }

    pub fn concatenated(lists: &[StaticType]) -> StaticType {
        StaticType::list(StaticType::union(lists.iter().map(item)))
    }
}
