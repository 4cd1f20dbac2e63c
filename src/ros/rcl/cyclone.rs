//! Which publisher sent a message on Cyclone DDS, whose rmw gives a local handle in place of the graph's ID.

use std::sync::LazyLock;

use libloading::os::unix::{Library, RTLD_LAZY};

use super::ffi;
use super::node::middleware;
use crate::comms::transport::Gid;

/// The start of a `dds_builtintopic_endpoint_t`, which is its GUID.
type EndpointGuid = [u8; 16];

struct CycloneApi {
    matched_publication: unsafe extern "C" fn(reader: i32, handle: u64) -> *mut EndpointGuid,
    free_endpoint: unsafe extern "C" fn(*mut EndpointGuid),
    _library: Library,
}

static API: LazyLock<Option<CycloneApi>> = LazyLock::new(|| {
    let name = Some(middleware()).filter(|name| name == "rmw_cyclonedds_cpp")?;
    // SAFETY: rmw has loaded this library already. It links Cyclone DDS, whose `dds.h` declares these functions.
    unsafe {
        let library = Library::open(Some(libloading::library_filename(name)), RTLD_LAZY).ok()?;
        Some(CycloneApi {
            matched_publication: *library.get(b"dds_get_matched_publication_data").ok()?,
            free_endpoint: *library.get(b"dds_builtintopic_free_endpoint").ok()?,
            _library: library,
        })
    }
});

/// The graph's ID for the `sender` of a message. `None` on other middlewares, and if it has just gone.
///
/// # Safety
/// `subscription` must be valid.
pub(super) unsafe fn graph_id(subscription: *const ffi::rcl_subscription_t, sender: Gid) -> Option<Gid> {
    let api = API.as_ref().filter(|_| sender.0[8..] == [0; 8])?;
    let handle = u64::from_ne_bytes(std::array::from_fn(|index| sender.0[index]));
    // SAFETY: this rmw's data starts with the reader's number, which Cyclone DDS checks, as it does
    // the handle. The endpoint is null or ours.
    unsafe {
        let reader = ffi::rcl_subscription_get_rmw_handle(subscription).as_ref()?.data.cast::<i32>().read();
        let endpoint = (api.matched_publication)(reader, handle);
        let id = Gid(*endpoint.as_ref()?);
        (api.free_endpoint)(endpoint);
        Some(id)
    }
}
