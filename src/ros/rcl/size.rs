//! How much memory a message holds.

use std::ffi::c_void;

use super::ffi::{rosidl_runtime_c__String, rosidl_runtime_c__U16String};
use super::layout::{FieldLayout, ItemType, Layout};

/// About how many bytes the lists and strings of a struct hold.
///
/// # Safety
/// `at` must be an initialised struct of `layout`.
pub(super) unsafe fn heap_size(layout: &Layout, at: *const c_void) -> usize {
    // SAFETY: the slots are those of the struct.
    layout.slots.iter().map(|slot| unsafe { field_size(slot, at) }).sum()
}

/// # Safety
/// `parent` must be an initialised struct that has `slot`.
unsafe fn field_size(slot: &FieldLayout, parent: *const c_void) -> usize {
    // SAFETY: the offset and the accessors are the field's own, and each arm reads the C type of its item.
    unsafe {
        let item_size = |at: *const c_void| match &slot.item {
            ItemType::Bool | ItemType::Number(_) => 0,
            ItemType::Text => (*at.cast::<rosidl_runtime_c__String>()).size,
            ItemType::WideText => (*at.cast::<rosidl_runtime_c__U16String>()).size * size_of::<u16>(),
            ItemType::Message(layout) => heap_size(layout, at),
        };
        let at = parent.byte_add(slot.member.offset_ as usize);
        let (Some(_), Some(len), Some(get)) =
            (slot.length, slot.member.size_function, slot.member.get_const_function)
        else {
            return item_size(at);
        };
        let is_packed = matches!(slot.item, ItemType::Bool | ItemType::Number(_));
        let items = if is_packed { 0 } else { (0..len(at)).map(|index| item_size(get(at, index))).sum() };
        len(at) * slot.item.size() + items
    }
}
