//! The helper node, on a context of its own, which acts for the main node.

use std::ffi::{CString, c_char};
use std::ptr;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, bail};
use parking_lot::{Mutex, MutexGuard};

use super::fast_dds::HAS_DEEP_SERVICES;
use super::ffi::{self, Handle, c_string, check, released};
use super::{NameKind, Qos};
use crate::comms::names;
use crate::comms::transport::{Gid, PublisherInfo};

/// A node named `_<main node>_link`. Names resolve as they do on the main node, whose rcl handle
/// rclrs does not give out. The underscore hides it from `ros2 param list`, which would wait for it.
pub struct HelperNode {
    pub(super) handle: Handle<ffi::rcl_node_t>,
    pub(super) context: Handle<ffi::rcl_context_t>,
    arguments: Vec<String>,
    main_name: CString,
    namespace: CString,
    domain: usize,
}

/// rcl's `RCL_DEFAULT_DOMAIN_ID`, which stands for `ROS_DOMAIN_ID`.
const DOMAIN_OF_ENVIRONMENT: usize = usize::MAX;

/// rcl creates and destroys entities without locks.
pub(super) fn lifecycle() -> MutexGuard<'static, ()> {
    static LOCK: Mutex<()> = Mutex::new(());
    LOCK.lock()
}

impl HelperNode {
    /// Starts a helper for the node `main_name` in `namespace`, both as they are after remapping.
    /// `arguments` are those of the process.
    pub fn new(arguments: &[String], main_name: &str, namespace: &str) -> Result<Arc<Self>> {
        Self::in_domain(DOMAIN_OF_ENVIRONMENT, arguments, main_name, namespace)
    }

    pub(super) fn in_domain(
        domain: usize,
        arguments: &[String],
        main_name: &str,
        namespace: &str,
    ) -> Result<Arc<Self>> {
        #[cfg(ros_humble)]
        super::humble::check_middleware()?;
        let owned = arguments.iter().map(|argument| c_string(argument)).collect::<Result<Vec<_>>>()?;
        let argv: Vec<_> = owned.iter().map(|argument| argument.as_ptr()).collect();
        let name = c_string(&format!("_{main_name}_link"))?;
        let node = Self {
            handle: Handle::default(),
            context: Handle::default(),
            arguments: arguments.to_vec(),
            main_name: c_string(main_name)?,
            namespace: c_string(namespace)?,
            domain,
        };
        let _lock = lifecycle();
        // SAFETY: the handles are zeroed, and the strings outlive the calls, which copy them.
        unsafe {
            let mut init = ffi::rcl_get_zero_initialized_init_options();
            check(ffi::rcl_init_options_init(&mut init, ffi::allocator()))?;
            let first = if argv.is_empty() { ptr::null() } else { argv.as_ptr() };
            let started = check(ffi::rcl_init_options_set_domain_id(&mut init, domain))
                .and_then(|()| check(ffi::rcl_init(argv.len() as i32, first, &init, node.context.get())));
            released(ffi::rcl_init_options_fini(&mut init));
            started.context("cannot start ROS")?;

            let mut options = ffi::rcl_node_get_default_options();
            // The process's rules would rename this node too. `resolve` applies them instead.
            options.use_global_arguments = false;
            options.enable_rosout = false;
            check(ffi::rcl_parse_arguments(0, ptr::null(), ffi::allocator(), &mut options.arguments))?;
            let (handle, context) = (node.handle.get(), node.context.get());
            let made =
                check(ffi::rcl_node_init(handle, name.as_ptr(), node.namespace.as_ptr(), context, &options));
            released(ffi::rcl_node_options_fini(&mut options));
            made.context("cannot create the helper node")?;
        }
        LazyLock::force(&HAS_DEEP_SERVICES);
        Ok(Arc::new(node))
    }

    /// Another such node on a new context, which starts discovery from scratch.
    pub fn fresh(&self) -> Result<Arc<Self>> {
        Self::in_domain(self.domain, &self.arguments, self.main_name.to_str()?, self.namespace.to_str()?)
    }

    /// The main node's name with its namespace, such as `/robot/bt_executor`.
    pub fn main_name(&self) -> String {
        let namespace = self.namespace.to_string_lossy();
        format!("{}/{}", namespace.trim_end_matches('/'), self.main_name.to_string_lossy())
    }

    /// The arguments after `--ros-args` that mean nothing to ROS.
    pub fn unknown_arguments(&self) -> Result<Vec<&str>> {
        let (allocator, mut indices) = (ffi::allocator(), ptr::null_mut());
        // SAFETY: the context is initialised, and its arguments never change. `indices` is null or ours,
        // and has `count` items.
        unsafe {
            let parsed = &(*self.context.get()).global_arguments;
            let count = ffi::rcl_arguments_get_count_unparsed_ros(parsed).try_into().unwrap_or(0);
            check(ffi::rcl_arguments_get_unparsed_ros(parsed, allocator, &mut indices))?;
            let unknown =
                ffi::slice(indices, count).iter().map(|&at| &*self.arguments[at as usize]).collect();
            allocator.deallocate.expect("the default allocator frees")(indices.cast(), allocator.state);
            Ok(unknown)
        }
    }

    /// The full name that `name` has on the main node: expanded, remapped and checked.
    /// Entities take such names, and use them as they are.
    pub fn resolve(&self, name: &str, kind: NameKind) -> Result<String> {
        let full = names::expand(name, self.main_name.to_str()?, self.namespace.to_str()?)?;
        self.remap(full, kind).with_context(|| format!("cannot remap {name:?}"))
    }

    /// What rcl makes of a name, to compare [`names::expand`] with.
    #[cfg(test)]
    pub(super) fn resolve_with_rcl(&self, name: &str, namespace: &str) -> Result<String> {
        let (name, namespace, mut full) = (c_string(name)?, c_string(namespace)?, ptr::null_mut());
        let (node, namespace) = (self.main_name.as_ptr(), namespace.as_ptr());
        // SAFETY: the map is initialised before use and then released. On success `full` is ours.
        unsafe {
            let mut none = ffi::rcutils_get_zero_initialized_string_map();
            check(ffi::rcutils_string_map_init(&mut none, 0, ffi::allocator()))?;
            let code = ffi::rcl_expand_topic_name(
                name.as_ptr(),
                node,
                namespace,
                &none,
                ffi::allocator(),
                &mut full,
            );
            let expanded = check(code);
            released(ffi::rcutils_string_map_fini(&mut none));
            self.remap(expanded.map(|()| take_string(full))?, NameKind::Topic)
        }
    }

    fn remap(&self, full: String, kind: NameKind) -> Result<String> {
        let remap = match kind {
            NameKind::Topic => ffi::rcl_remap_topic_name,
            NameKind::Service => ffi::rcl_remap_service_name,
        };
        let (name, mut remapped, mut fault) = (c_string(&full)?, ptr::null_mut(), 0);
        let (node, namespace) = (self.main_name.as_ptr(), self.namespace.as_ptr());
        // SAFETY: the context is initialised and the strings are terminated. `remapped` is null or
        // ours, and a fault has a static description.
        unsafe {
            check(ffi::rmw_validate_full_topic_name(name.as_ptr(), &mut fault, ptr::null_mut()))?;
            if fault != 0 {
                bail!(ffi::text(ffi::rmw_full_topic_name_validation_result_string(fault)));
            }
            let rules = &(*self.context.get()).global_arguments;
            check(remap(
                ptr::null(),
                rules,
                name.as_ptr(),
                node,
                namespace,
                ffi::allocator(),
                &mut remapped,
            ))?;
            Ok(if remapped.is_null() { full } else { take_string(remapped) })
        }
    }

    /// How many servers of a service are known. One that was killed counts until its lease ends.
    #[cfg(not(ros_humble))]
    pub fn servers(&self, service: &str) -> Result<usize> {
        let (service, mut count) = (c_string(service)?, 0);
        // SAFETY: the node is valid and the name is terminated.
        check(unsafe { ffi::rcl_count_services(self.handle.get(), service.as_ptr(), &mut count) })?;
        Ok(count)
    }

    /// The known publishers of a topic.
    pub fn publishers(&self, topic: &str) -> Result<Vec<PublisherInfo>> {
        let info = |id, type_name, qos| PublisherInfo { id, type_name, qos };
        self.topic_endpoints((topic, false), ffi::rcl_get_publishers_info_by_topic, info)
    }

    /// The type and the QoS of each known subscription to a topic.
    pub fn subscriptions(&self, topic: &str) -> Result<Vec<(String, Qos)>> {
        self.topic_endpoints((topic, false), ffi::rcl_get_subscriptions_info_by_topic, |_, type_name, qos| {
            (type_name, qos)
        })
    }

    /// A name that `is_raw` is the middleware's own, and not a ROS name.
    pub(super) fn topic_endpoints<T>(
        &self,
        (topic, is_raw): (&str, bool),
        query: EndpointQuery,
        make: impl Fn(Gid, String, Qos) -> T,
    ) -> Result<Vec<T>> {
        let (topic, mut allocator) = (c_string(topic)?, ffi::allocator());
        let mut found = ffi::rmw_topic_endpoint_info_array_t::default();
        // SAFETY: the node is valid. The query fills the array, with terminated type names, which is
        // read and then released.
        unsafe {
            check(query(self.handle.get(), &mut allocator, topic.as_ptr(), is_raw, &mut found))?;
            let read = |one: &ffi::rmw_topic_endpoint_info_t| {
                make(Gid::of(&one.endpoint_gid), ffi::text(one.topic_type), Qos::of(&one.qos_profile))
            };
            let endpoints = ffi::slice(found.info_array, found.size).iter().map(read).collect();
            released(ffi::rmw_topic_endpoint_info_array_fini(&mut found, &mut allocator));
            Ok(endpoints)
        }
    }
}

/// The query for a topic's publishers, or the one for its subscriptions.
type EndpointQuery = unsafe extern "C" fn(
    *const ffi::rcl_node_t,
    *mut ffi::rcutils_allocator_t,
    *const std::ffi::c_char,
    bool,
    *mut ffi::rmw_topic_endpoint_info_array_t,
) -> ffi::rcl_ret_t;

impl Gid {
    /// Some distributions have room for more bytes, which no middleware needs.
    pub(super) fn of(bytes: &[u8]) -> Self {
        Self(std::array::from_fn(|index| bytes[index]))
    }

    /// The part of a DDS GUID that names its participant, and so its process.
    pub(in crate::ros) fn participant(self) -> [u8; 12] {
        std::array::from_fn(|index| self.0[index])
    }
}

/// The name of the middleware, such as `rmw_fastrtps_cpp`.
pub fn middleware() -> String {
    // SAFETY: the identifier is a static string, or null if no middleware can be loaded.
    unsafe {
        ffi::rmw_get_implementation_identifier().as_ref().map(|name| ffi::text(name)).unwrap_or_default()
    }
}

/// Copies a string and frees it.
///
/// # Safety
/// `pointer` must be a terminated string from the default allocator, which nothing uses again.
unsafe fn take_string(pointer: *mut c_char) -> String {
    let allocator = ffi::allocator();
    // SAFETY: guaranteed by the caller.
    unsafe {
        let text = ffi::text(pointer);
        allocator.deallocate.expect("the default allocator frees")(pointer.cast(), allocator.state);
        text
    }
}

impl Drop for HelperNode {
    fn drop(&mut self) {
        let _lock = lifecycle();
        // SAFETY: every entity holds the node, so none is left. rcl accepts handles that are still zeroed.
        unsafe {
            released(ffi::rcl_node_fini(self.handle.get()));
            if ffi::rcl_context_is_valid(self.context.get()) {
                released(ffi::rcl_shutdown(self.context.get()));
            }
            released(ffi::rcl_context_fini(self.context.get()));
        }
    }
}
