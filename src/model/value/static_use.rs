//! What comes of using a value of a [`StaticType`]: taking a part of it, or converting it.

use compact_str::{CompactString, ToCompactString};

use super::coerce::JSON_TYPE;
use super::{Role, StaticType, Step, Type, TypeFinding};
use crate::model::diagnostic::{misspelling_of, suggest};

impl StaticType {
    /// The part that `step` leads to. A map may get other fields from outside, so for it a missing one
    /// is only a warning.
    pub fn step(&self, step: &Step) -> Result<Self, TypeFinding> {
        let name = || match step {
            Step::Field(name) => name.clone(),
            Step::Index(index) => index.to_compact_string(),
        };
        match (self, step) {
            (Self::Never | Self::Unknown, _) => Ok(self.clone()),
            (Self::List(item), Step::Index(_)) => Ok(Self::clone(item)),
            (Self::Message(record), _) => {
                let name = name();
                let field = record.position(&name).map(|index| Self::of_type(&record.fields[index].ty));
                let part = field.or_else(|| record.constant(&name).map(Self::of_value));
                part.ok_or_else(|| TypeFinding::error(record.no_field(&name)))
            }
            (Self::Map(fields), _) => fields.get(&name()).cloned().ok_or_else(|| {
                let (name, names) = (name(), || fields.keys().map(CompactString::as_str));
                let hint =
                    suggest(&name, names()).unwrap_or_else(|| match names().take(30).collect::<Vec<_>>() {
                        all if all.is_empty() => "it has no fields".into(),
                        all => format!("its fields are {}", all.join(", ")),
                    });
                TypeFinding::warning(format!("the map has no field `{name}`; {hint}"))
            }),
            (Self::List(item), _) if item.is_compound() && item.step(step).is_ok() => Err(
                TypeFinding::error(format!("{self} has no `{step}`; take an item first, as in `[0]{step}`")),
            ),
            _ => Err(TypeFinding::error(format!("{self} has no `{step}`"))),
        }
    }

    /// The part that `steps` lead to.
    pub fn at(&self, steps: &[Step]) -> Result<Self, TypeFinding> {
        steps.iter().try_fold(self.clone(), |ty, step| ty.step(step))
    }

    /// Like [`StaticType::at`], where a missing part is reported elsewhere.
    pub fn part(&self, steps: &[Step]) -> Self {
        self.at(steps).unwrap_or(Self::Unknown)
    }

    /// Whether the first of `steps` that leads nowhere is a letter away from a field.
    pub fn has_misspelt_field(&self, steps: &[Step]) -> bool {
        let Some((step, rest)) = steps.split_first() else { return false };
        match (self.step(step), self, step) {
            (Ok(part), ..) => part.has_misspelt_field(rest),
            (_, Self::Map(fields), Step::Field(name)) => {
                misspelling_of(name, fields.keys().map(|it| &**it)).is_some()
            }
            (_, Self::Message(record), Step::Field(name)) => {
                misspelling_of(name, record.fields.iter().map(|it| &*it.name)).is_some()
            }
            _ => false,
        }
    }

    /// The items of a list, or the parts of a string such as `a;b`.
    pub fn items(&self) -> Result<Self, TypeFinding> {
        let hint = match self {
            Self::Never | Self::Unknown => return Ok(self.clone()),
            Self::List(item) => return Ok(Self::clone(item)),
            Self::Bool | Self::Number | Self::Text(_) | Self::Scalar => return Ok(Self::Scalar),
            Self::Map(_) => "; `keys` gives the names of its fields".into(),
            Self::Message(_) => self.hint_of(|ty| matches!(ty, Type::List(..))),
        };
        Err(TypeFinding::error(format!("expected a list, found {self}{hint}")))
    }

    /// Whether it is a message, or a list of them.
    pub fn holds_messages(&self) -> bool {
        matches!(self, Self::Message(_)) || matches!(self, Self::List(item) if item.holds_messages())
    }

    /// The part that an index leads to which is only known at run time.
    pub fn any_part(&self) -> Result<Self, TypeFinding> {
        match self {
            Self::Never => Ok(Self::Never),
            Self::List(item) => Ok(Self::clone(item)),
            Self::Map(fields) if !fields.is_empty() => Ok(Self::union(fields.values().cloned())),
            _ if self.is_scalar() => Err(TypeFinding::error(format!("{self} has no items or fields"))),
            _ => Ok(Self::Unknown),
        }
    }

    /// What it can be after anything was assigned to a part of it. A message keeps the types of its fields.
    pub fn edited(&self) -> Self {
        match self {
            Self::List(_) => Self::list(Self::Unknown),
            Self::Map(_) => Self::Unknown,
            other => other.clone(),
        }
    }

    /// Fails if [`Type::coerce`] accepts none of its values.
    pub fn check_fits(&self, ty: &Type) -> Result<(), TypeFinding> {
        let fits = match (self, ty) {
            (Self::Never | Self::Unknown, _) | (_, Type::Any) => true,
            _ if self.words().any(|word| ty.takes_flat(word)) => true,
            // An empty list fits any list.
            (Self::List(item), Type::List(wanted, _)) => {
                return item
                    .check_fits(wanted)
                    .map_err(|it| TypeFinding::warning(format!("its items: {}", it.message)));
            }
            (Self::Message(given), Type::Record(wanted)) if given != wanted => {
                let names = || given.fields.iter().map(|field| field.name.as_str());
                wanted.name.is_empty()
                    || wanted.is_angles(names())
                    || names().all(|name| wanted.position(name).is_some())
            }
            (Self::Map(fields), Type::Record(wanted)) if !wanted.name.is_empty() => {
                let mut names = fields.keys().map(CompactString::as_str).filter(|name| *name != JSON_TYPE);
                let is_angles = wanted.is_angles(names.clone());
                let extra = names.find(|name| !is_angles && wanted.position(name).is_none());
                extra.map_or(Ok(()), |name| Err(TypeFinding::warning(wanted.no_field(name))))?;
                // A map is known by the fields that it may have, so these are not certain to fail.
                return wanted.fields.iter().try_for_each(|field| {
                    let fits =
                        fields.get(field.name.as_str()).map_or(Ok(()), |given| given.check_fits(&field.ty));
                    fits.map_err(|it| TypeFinding::warning(format!("field `{}`: {}", field.name, it.message)))
                });
            }
            (Self::Message(_) | Self::Map(_), Type::Record(_)) => true,
            (_, Type::Record(wanted)) => {
                self.is_scalar() && matches!(wanted.role, Role::Duration | Role::Time)
            }
            (_, Type::List(..)) => false,
            _ => self.is_scalar(),
        };
        match self.words().next() {
            _ if !fits => {
                Err(TypeFinding::error(format!("expected a {ty}, found {self}{}", self.field_hint(ty))))
            }
            Some(word) if self.is_word(|word| ty.coerce(&word.into()).is_err()) => {
                ty.coerce(&word.into()).map(drop).map_err(|error| TypeFinding::warning(format!("{error:#}")))
            }
            _ => Ok(()),
        }
    }

    /// For a message where a `wanted` is needed: the field that was probably meant, as the end of a sentence.
    pub fn field_hint(&self, wanted: &Type) -> String {
        if let (Self::Message(_), Type::Record(outer)) = (self, wanted)
            && let Some(field) = outer.fields.iter().find(|field| Self::of_type(&field.ty) == *self)
        {
            return format!("; it fits in the field `{}`", field.name);
        }
        self.hint_of(|ty| Self::of_type(ty) == Self::of_type(wanted))
    }

    fn hint_of(&self, fits: impl Fn(&Type) -> bool) -> String {
        let Self::Message(record) = self else { return String::new() };
        let mut fitting = record.fields.iter().filter(|field| fits(&field.ty));
        match (fitting.next(), fitting.next(), &record.fields[..]) {
            (Some(only), None, _) | (_, _, [only]) => format!("; did you mean its field `{}`?", only.name),
            _ => "; use one of its fields".into(),
        }
    }
}
