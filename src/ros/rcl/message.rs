//! A message in C memory, and its conversion to and from a [`Value`].

use std::ffi::c_void;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::MessageType;
use super::ffi::{self, rosidl_runtime_c__String, rosidl_runtime_c__U16String};
use super::layout::{FieldLayout, ItemType, Layout};
use crate::model::value::Value;
use crate::model::value::{Array, Length, Number, PortValue, Record};

/// A message in the middleware's C representation.
pub struct Message {
    layout: Arc<Layout>,
    /// The struct. No field that is supported needs a stricter alignment.
    memory: Box<[u64]>,
}

impl Message {
    /// Converts `value`, which may be anything that fits the type, such as a map of some fields.
    pub fn new(ty: &MessageType, value: &Value) -> Result<Self> {
        let value = ty.value_type().coerce(value)?;
        let mut message = Self::initialised(ty.layout.clone());
        // SAFETY: the memory is an initialised struct of this layout.
        unsafe { write_struct(&ty.layout, message.as_mut_ptr(), &value) }?;
        Ok(message)
    }

    /// A message with the given fields, and defaults in the others.
    pub(super) fn of<const N: usize>(ty: &MessageType, fields: [(&str, Value); N]) -> Result<Self> {
        Self::new(ty, &Record::map(fields).into())
    }

    pub(super) fn initialised(layout: Arc<Layout>) -> Self {
        let memory = vec![0; layout.members.size_of_.div_ceil(size_of::<u64>())].into();
        let mut message = Self { layout, memory };
        let init = message.layout.members.init_function.expect("rosidl generates an initialiser");
        // SAFETY: the memory has the struct's size and alignment.
        unsafe { init(message.as_mut_ptr(), ffi::ROSIDL_RUNTIME_C_MSG_INIT_ALL) };
        message
    }

    /// Copies the whole message out.
    pub fn to_value(&self) -> Value {
        // SAFETY: the memory is an initialised struct of this layout.
        unsafe { read_struct(&self.layout, self.memory.as_ptr().cast()) }
    }

    /// Copies one field out. Panics if the type has no such field.
    pub fn field(&self, name: &str) -> Value {
        let index = self.layout.record.position(name).expect("the type has this field");
        // SAFETY: the memory is an initialised struct of the layout that the slot is from.
        unsafe { read_field(&self.layout.slots[index], self.memory.as_ptr().cast()) }
    }

    /// About how many bytes its lists and strings hold.
    pub fn heap_size(&self) -> usize {
        // SAFETY: the memory is an initialised struct of this layout.
        unsafe { super::size::heap_size(&self.layout, self.memory.as_ptr().cast()) }
    }

    /// The struct, for an entity that sends messages of type `ty`.
    pub(super) fn as_ptr(&self, ty: &MessageType) -> Result<*const c_void> {
        ensure!(Arc::ptr_eq(&self.layout, &ty.layout), "a {} is not a {}", self.layout.record, ty.name());
        Ok(self.memory.as_ptr().cast())
    }

    pub(super) fn as_mut_ptr(&mut self) -> *mut c_void {
        self.memory.as_mut_ptr().cast()
    }
}

impl Drop for Message {
    fn drop(&mut self) {
        let fini = self.layout.members.fini_function.expect("rosidl generates a finaliser");
        // SAFETY: the struct is initialised, and is not used again.
        unsafe { fini(self.as_mut_ptr()) }
    }
}

/// Evaluates `$body` with `$T` as the Rust type of `$number`, and `$pack` as its variant of [`Array`].
macro_rules! with_number {
    ($number:expr, |$T:ident, $pack:ident| $body:expr) => {
        with_number!($number, $T, $pack, $body;
            U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64, F32 f32, F64 f64)
    };
    ($number:expr, $T:ident, $pack:ident, $body:expr; $($variant:ident $ty:ty),*) => {
        match $number {$(Number::$variant => {
            type $T = $ty;
            #[allow(unused_imports, reason = "only lists are packed")]
            use Array::$variant as $pack;
            $body
        })*}
    };
}

impl ItemType {
    /// The distance between the items of a list.
    pub(super) fn size(&self) -> usize {
        match self {
            Self::Bool => size_of::<bool>(),
            Self::Number(number) => with_number!(number, |T, Pack| size_of::<T>()),
            Self::Text => size_of::<rosidl_runtime_c__String>(),
            Self::WideText => size_of::<rosidl_runtime_c__U16String>(),
            Self::Message(layout) => layout.members.size_of_,
        }
    }
}

const ACCESSORS: &str = "rosidl generates the accessors of a list";

/// # Safety
/// `at` must be an initialised struct of `layout`.
unsafe fn read_struct(layout: &Layout, at: *const c_void) -> Value {
    // SAFETY: the slots are those of the struct.
    let values = layout.slots.iter().map(|slot| unsafe { read_field(slot, at) });
    Record::new(layout.record.clone(), values.collect()).into()
}

/// # Safety
/// `parent` must be an initialised struct that has `slot`.
unsafe fn read_field(slot: &FieldLayout, parent: *const c_void) -> Value {
    // SAFETY: the offset and the accessors are the field's own, and a list's items are contiguous.
    unsafe {
        let at = parent.byte_add(slot.member.offset_ as usize);
        if slot.length.is_none() {
            return read_item(&slot.item, at);
        }
        let len = slot.member.size_function.expect(ACCESSORS)(at);
        let first = if len == 0 { at } else { slot.member.get_const_function.expect(ACCESSORS)(at, 0) };
        if let ItemType::Number(number) = slot.item {
            return with_number!(number, |T, Pack| Pack(ffi::slice(first.cast::<T>(), len).to_vec()).into());
        }
        let size = slot.item.size();
        (0..len).map(|index| read_item(&slot.item, first.byte_add(index * size))).collect::<Vec<_>>().into()
    }
}

/// # Safety
/// `at` must be an initialised `item`.
unsafe fn read_item(item: &ItemType, at: *const c_void) -> Value {
    // SAFETY: each arm reads the C type of its item. A string has `size` units at `data`.
    unsafe {
        match item {
            ItemType::Bool => Value::Bool(*at.cast::<u8>() != 0),
            ItemType::Number(number) => with_number!(number, |T, Pack| Value::from(*at.cast::<T>())),
            ItemType::Text => {
                let text = &*at.cast::<rosidl_runtime_c__String>();
                String::from_utf8_lossy(ffi::slice(text.data.cast(), text.size)).as_ref().into()
            }
            ItemType::WideText => {
                let text = &*at.cast::<rosidl_runtime_c__U16String>();
                String::from_utf16_lossy(ffi::slice(text.data, text.size)).into()
            }
            ItemType::Message(layout) => read_struct(layout, at),
        }
    }
}

/// # Safety
/// `at` must be an initialised struct of `layout`.
unsafe fn write_struct(layout: &Layout, at: *mut c_void, value: &Value) -> Result<()> {
    let record = value.as_record().with_context(|| format!("expected a {}", layout.record))?;
    for (slot, (name, value)) in layout.slots.iter().zip(record.fields()) {
        // SAFETY: the slots are those of the struct.
        unsafe { write_field(slot, at, value) }.with_context(|| format!("field `{name}`"))?;
    }
    Ok(())
}

/// # Safety
/// `parent` must be an initialised struct that has `slot`.
unsafe fn write_field(slot: &FieldLayout, parent: *mut c_void, value: &Value) -> Result<()> {
    // SAFETY: the offset and the accessors are the field's own. A list's items are contiguous, and
    // there are `len` of them: a fixed length is checked, and any other list is resized.
    unsafe {
        let at = parent.byte_add(slot.member.offset_ as usize);
        let Some(length) = slot.length else { return write_item(&slot.item, at, value) };
        let len = value.list_len().context("expected a list")?;
        length.check(len)?;
        if !matches!(length, Length::Exactly(_)) {
            ensure!(slot.member.resize_function.expect(ACCESSORS)(at, len), "no memory for {len} items");
        }
        if len == 0 {
            return Ok(());
        }
        let first = slot.member.get_function.expect(ACCESSORS)(at, 0);
        match (&slot.item, value) {
            (ItemType::Number(number), Value::Array(array)) => {
                with_number!(number, |T, Pack| match &**array {
                    Pack(items) => first.cast::<T>().copy_from_nonoverlapping(items.as_ptr(), len),
                    _ => bail!("expected a list of {number:?}"),
                })
            }
            (item, Value::List(items)) => {
                for (index, value) in items.iter().enumerate() {
                    write_item(item, first.byte_add(index * item.size()), value)?;
                }
            }
            _ => bail!("expected a list of something other than numbers"),
        }
    }
    Ok(())
}

/// # Safety
/// `at` must be an initialised `item`.
unsafe fn write_item(item: &ItemType, at: *mut c_void, value: &Value) -> Result<()> {
    let text = || match value.as_str() {
        Some(text) if !text.contains('\0') => Ok(text),
        _ => bail!("expected a string with no NUL character, which would truncate it"),
    };
    // SAFETY: each arm writes the C type of its item, and rosidl copies the units of a string.
    unsafe {
        match item {
            ItemType::Bool => *at.cast() = bool::from_value(value)?,
            ItemType::Number(number) => with_number!(number, |T, Pack| *at.cast() = T::from_value(value)?),
            ItemType::Text => {
                let text = text()?;
                let done =
                    ffi::rosidl_runtime_c__String__assignn(at.cast(), text.as_ptr().cast(), text.len());
                ensure!(done, "no memory for a string");
            }
            ItemType::WideText => {
                let units: Vec<_> = text()?.encode_utf16().collect();
                let done = ffi::rosidl_runtime_c__U16String__assignn(at.cast(), units.as_ptr(), units.len());
                ensure!(done, "no memory for a string");
            }
            ItemType::Message(layout) => write_struct(layout, at, value)?,
        }
    }
    Ok(())
}
