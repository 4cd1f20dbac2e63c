//! Finding installed message, service and action types by name.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use libloading::Library;
use parking_lot::Mutex;

use super::ffi::{rosidl_message_type_support_t, rosidl_service_type_support_t};
use super::layout::Layout;
use crate::comms::type_name::{InterfaceKind, MisspeltType, TypeName};
use crate::model::diagnostic::{misspelling_of, suggest};
use crate::model::value::Value;
use crate::model::value::{RecordType, Type};
use crate::ros::packages::share_folder;

const GENERIC: &str = "rosidl_typesupport_c";
const INTROSPECTION: &str = "rosidl_typesupport_introspection_c";

/// An installed message type. Clones are cheap.
#[derive(Clone)]
pub struct MessageType {
    pub(super) support: TypeSupport<rosidl_message_type_support_t>,
    pub(super) layout: Arc<Layout>,
}

/// An installed service type.
#[derive(Clone)]
pub struct ServiceType {
    pub(super) support: TypeSupport<rosidl_service_type_support_t>,
    /// What a client sends.
    pub request: MessageType,
    /// What a server sends back.
    pub response: MessageType,
}

/// An installed action type.
#[derive(Clone)]
pub struct ActionType {
    /// The full name, such as `nav2_msgs/action/Spin`.
    pub name: String,
    /// What a client asks for.
    pub goal: MessageType,
    /// What a server reports while the goal runs.
    pub feedback: MessageType,
    /// What a server reports at the end.
    pub result: MessageType,
    pub(super) send_goal: ServiceType,
    pub(super) get_result: ServiceType,
    pub(super) cancel_goal: ServiceType,
    pub(super) feedback_message: MessageType,
    pub(super) status: MessageType,
}

/// Type support in a library that is never unloaded.
#[derive(Clone, Copy)]
pub(super) struct TypeSupport<T>(pub(super) *const T);

// SAFETY: type support is static data that nothing changes through this pointer.
unsafe impl<T> Send for TypeSupport<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for TypeSupport<T> {}

impl MessageType {
    /// Finds `package/msg/Name` or `package/Name`.
    pub fn load(name: &str) -> Result<Self> {
        static KNOWN: TypeCache<MessageType> = Mutex::new(BTreeMap::new());
        load(&KNOWN, name, InterfaceKind::Message, |message| message.message(""))
    }

    /// The full name, such as `std_msgs/msg/String`.
    pub fn name(&self) -> &str {
        &self.layout.record.name
    }

    /// The fields, with their defaults, and the constants.
    pub fn record(&self) -> &Arc<RecordType> {
        &self.layout.record
    }

    /// The type of a value that holds such a message.
    pub fn value_type(&self) -> Type {
        Type::Record(self.record().clone())
    }

    /// A message with every field at its default.
    pub fn defaults(&self) -> Value {
        self.record().defaults().into()
    }
}

impl ServiceType {
    /// Finds `package/srv/Name` or `package/Name`.
    pub fn load(name: &str) -> Result<Self> {
        static KNOWN: TypeCache<ServiceType> = Mutex::new(BTreeMap::new());
        load(&KNOWN, name, InterfaceKind::Service, |service| service.service(""))
    }
}

impl ActionType {
    /// Finds `package/action/Name` or `package/Name`.
    pub fn load(name: &str) -> Result<Self> {
        static KNOWN: TypeCache<ActionType> = Mutex::new(BTreeMap::new());
        load(&KNOWN, name, InterfaceKind::Action, Self::assemble)
    }

    fn assemble(action: &InstalledType) -> Result<Self> {
        Ok(Self {
            name: action.name.to_string(),
            goal: action.message("_Goal")?,
            feedback: action.message("_Feedback")?,
            result: action.message("_Result")?,
            send_goal: action.service("_SendGoal")?,
            get_result: action.service("_GetResult")?,
            cancel_goal: ServiceType::load("action_msgs/srv/CancelGoal")?,
            feedback_message: action.message("_FeedbackMessage")?,
            status: MessageType::load("action_msgs/msg/GoalStatusArray")?,
        })
    }
}

type TypeCache<T> = Mutex<BTreeMap<String, T>>;

/// Only successes are remembered, so a reload finds a package that was built meanwhile.
fn load<T: Clone>(
    known: &TypeCache<T>,
    name: &str,
    kind: InterfaceKind,
    make: impl FnOnce(&InstalledType) -> Result<T>,
) -> Result<T> {
    let mut known = known.lock();
    if !known.contains_key(name) {
        known.insert(name.into(), make(&InstalledType::find(name, kind)?)?);
    }
    Ok(known[name].clone())
}

/// An interface whose definition is installed.
struct InstalledType<'a> {
    name: TypeName<'a>,
    share: PathBuf,
}

impl<'a> InstalledType<'a> {
    fn find(text: &'a str, kind: InterfaceKind) -> Result<Self> {
        let name = TypeName::parse(text, kind)?;
        let package = name.package;
        let share = share_folder(package).with_context(|| {
            format!("the package `{package}` is not installed; install it, or source its workspace")
        })?;
        let folder = share.join(kind.folder());
        if !folder.join(name.name).with_extension("idl").exists() {
            let files = fs::read_dir(folder).into_iter().flatten().flatten();
            let known: Vec<_> =
                files.filter_map(|file| Some(file.path().file_stem()?.to_str()?.to_owned())).collect();
            let hint = suggest(name.name, known.iter().map(String::as_str));
            let hint = hint.unwrap_or_else(|| format!("see `ros2 interface package {package}`"));
            let message = format!("the package `{package}` has no {kind} type `{}`; {hint}", name.name);
            match misspelling_of(name.name, known.iter().map(String::as_str)) {
                Some(_) => bail!(MisspeltType(message)),
                None => bail!(message),
            }
        }
        Ok(Self { name, share })
    }

    fn message(&self, part: &str) -> Result<MessageType> {
        // SAFETY: this symbol of an introspection library returns introspection type support.
        let layout = unsafe { Layout::of(self.support(INTROSPECTION, "message", part)?.cast()) }?;
        Ok(MessageType { support: TypeSupport(self.support(GENERIC, "message", part)?.cast()), layout })
    }

    fn service(&self, part: &str) -> Result<ServiceType> {
        Ok(ServiceType {
            support: TypeSupport(self.support(GENERIC, "service", part)?.cast()),
            request: self.message(&format!("{part}_Request"))?,
            response: self.message(&format!("{part}_Response"))?,
        })
    }

    fn support(&self, family: &str, entity: &str, part: &str) -> Result<*const c_void> {
        static LIBRARIES: Mutex<BTreeMap<PathBuf, Library>> = Mutex::new(BTreeMap::new());

        let TypeName { package, kind, name } = self.name;
        let failed = || format!("cannot load the C type support of `{}`; rebuild its package", self.name);
        let path =
            self.share.join("../../lib").join(libloading::library_filename(format!("{package}__{family}")));
        let mut libraries = LIBRARIES.lock();
        if !libraries.contains_key(&path) {
            // SAFETY: the package name is checked, so this is an installed type support library,
            // whose initialisers only set up its own data.
            libraries.insert(path.clone(), unsafe { Library::new(&path) }.with_context(failed)?);
        }
        let folder = kind.folder();
        let symbol = format!("{family}__get_{entity}_type_support_handle__{package}__{folder}__{name}{part}");
        // SAFETY: rosidl gives each such symbol this signature. The lock serialises the first call,
        // which completes the data that it returns.
        unsafe {
            let get = libraries[&path].get::<unsafe extern "C" fn() -> *const c_void>(symbol.as_bytes());
            Ok(get.with_context(failed)?())
        }
    }
}
