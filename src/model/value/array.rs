//! Packed lists of numbers, so that an image takes one byte per pixel.

use anyhow::{Context, Result, bail};

use super::{Number, PortValue, Value};

macro_rules! arrays {
    ($($variant:ident($item:ty)),*) => {
        /// A list of numbers of one type.
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        pub enum Array {
            $(#[doc = concat!("A list of `", stringify!($item), "`.")] $variant(Vec<$item>),)*
        }

        impl Array {
            /// Packs `items`, failing at the first that does not fit `number`.
            pub fn pack(number: Number, items: impl Iterator<Item = Value>) -> Result<Self> {
                Ok(match number {
                    $(Number::$variant => Self::$variant(
                        (items.enumerate())
                            .map(|(index, item)| <$item>::from_value(&item).with_context(|| format!("item {index}")))
                            .collect::<Result<_>>()?,
                    ),)*
                })
            }

            /// The type of the items.
            pub fn number(&self) -> Number {
                match self { $(Self::$variant(_) => Number::$variant,)* }
            }

            /// The number of items.
            pub fn len(&self) -> usize {
                match self { $(Self::$variant(items) => items.len(),)* }
            }

            /// Whether there are no items.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// One item.
            pub fn get(&self, index: usize) -> Option<Value> {
                match self { $(Self::$variant(items) => items.get(index).map(|&item| item.into()),)* }
            }

            /// The size of the items, in bytes.
            pub(super) fn bytes(&self) -> usize {
                match self { $(Self::$variant(items) => size_of_val(items.as_slice()),)* }
            }

            /// The items at these indices, which must exist.
            pub(crate) fn pick(&self, indices: impl Iterator<Item = usize>) -> Self {
                match self { $(Self::$variant(items) => Self::$variant(indices.map(|at| items[at]).collect()),)* }
            }

            /// Adds the items of `more`, which must be of the same type.
            pub(super) fn extend(&mut self, more: &Self) -> Result<()> {
                match (self, more) {
                    $((Self::$variant(items), Self::$variant(more)) => items.extend(more),)*
                    _ => bail!("the lists hold numbers of different types"),
                }
                Ok(())
            }

            /// Replaces the item at `index`, which must exist.
            pub(super) fn set(&mut self, index: usize, value: &Value) -> Result<()> {
                match self { $(Self::$variant(items) => items[index] = <$item>::from_value(value)?,)* }
                Ok(())
            }
        }

        impl Number {
            /// `value` as a number of this type, if the conversion is lossless.
            pub(super) fn fit(self, value: &Value) -> Result<Value> {
                match self { $(Self::$variant => <$item>::from_value(value).map(Value::from),)* }
            }
        }
    };
}

arrays!(U8(u8), I8(i8), U16(u16), I16(i16), U32(u32), I32(i32), U64(u64), I64(i64), F32(f32), F64(f64));
