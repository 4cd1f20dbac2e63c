//! What Cyclone DDS knows and its rmw does not pass on: who sent a message, and a participant's process.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;
use std::sync::LazyLock;

use libloading::os::unix::{Library, RTLD_LAZY};

use super::ffi;
use super::node::middleware;
use crate::comms::transport::Gid;

/// The start of a `dds_builtintopic_endpoint_t`, which is its GUID.
type EndpointGuid = [u8; 16];

/// A `dds_builtintopic_participant_t`.
#[repr(C)]
struct ParticipantSample {
    guid: [u8; 16],
    qos: *const c_void,
}

/// `DDS_BUILTIN_TOPIC_DCPSPARTICIPANT`.
const PARTICIPANT_TOPIC: i32 = 0x7fff_0001;
/// The last bytes of every participant's GUID.
const PARTICIPANT_ENTITY: [u8; 4] = [0, 0, 1, 0xc1];
/// More than a `dds_sample_info_t` needs.
type SampleInfo = [u64; 32];

struct CycloneApi {
    matched_publication: unsafe extern "C" fn(reader: i32, handle: u64) -> *mut EndpointGuid,
    free_endpoint: unsafe extern "C" fn(*mut EndpointGuid),
    participant_of: unsafe extern "C" fn(entity: i32) -> i32,
    create_reader: unsafe extern "C" fn(i32, topic: i32, qos: *const c_void, listener: *const c_void) -> i32,
    lookup_instance: unsafe extern "C" fn(reader: i32, key: *const ParticipantSample) -> u64,
    read_instance: unsafe extern "C" fn(
        i32,
        *mut *mut ParticipantSample,
        *mut SampleInfo,
        usize,
        u32,
        handle: u64,
    ) -> i32,
    return_loan: unsafe extern "C" fn(reader: i32, *mut *mut ParticipantSample, count: i32) -> i32,
    property: unsafe extern "C" fn(qos: *const c_void, name: *const c_char, value: *mut *mut c_char) -> bool,
    free: unsafe extern "C" fn(*mut c_char),
    delete: unsafe extern "C" fn(entity: i32) -> i32,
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
            participant_of: *library.get(b"dds_get_participant").ok()?,
            create_reader: *library.get(b"dds_create_reader").ok()?,
            lookup_instance: *library.get(b"dds_lookup_instance").ok()?,
            read_instance: *library.get(b"dds_read_instance").ok()?,
            return_loan: *library.get(b"dds_return_loan").ok()?,
            property: *library.get(b"dds_qget_prop").ok()?,
            free: *library.get(b"dds_free").ok()?,
            delete: *library.get(b"dds_delete").ok()?,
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
    // SAFETY: Cyclone DDS checks the reader's number and the handle. The endpoint is null or ours.
    unsafe {
        let reader = reader_of(ffi::rcl_subscription_get_rmw_handle(subscription))?;
        let endpoint = (api.matched_publication)(reader, handle);
        let id = Gid(*endpoint.as_ref()?);
        (api.free_endpoint)(endpoint);
        Some(id)
    }
}

/// What a participant has said of its process at discovery. It may be on any machine.
pub struct ParticipantProcess {
    pub pid: u32,
    /// Where it receives, as in `udp/10.0.0.2:7410@2,udp/239.255.0.1:7400@2`.
    pub locators: String,
}

/// The process of the participant that has `endpoint`. `None` on other middlewares, and if it has gone.
///
/// # Safety
/// `subscription` must be valid.
pub(super) unsafe fn participant_process(
    subscription: *const ffi::rmw_subscription_t,
    endpoint: Gid,
) -> Option<ParticipantProcess> {
    let (api, mut key) = (API.as_ref()?, ParticipantSample { guid: endpoint.0, qos: ptr::null() });
    key.guid[12..].copy_from_slice(&PARTICIPANT_ENTITY);
    // SAFETY: each call fails on the error that an earlier one gave in place of a number or handle. The sample is
    // on loan until it is returned, and each property is a copy that we free.
    unsafe {
        let participant = (api.participant_of)(reader_of(subscription)?);
        let reader = (api.create_reader)(participant, PARTICIPANT_TOPIC, ptr::null(), ptr::null());
        let (handle, mut sample) = ((api.lookup_instance)(reader, &key), ptr::null_mut());
        let mut process = None;
        if (api.read_instance)(reader, &mut sample, &mut SampleInfo::default(), 1, 1, handle) == 1 {
            let property = |name: &CStr| {
                let mut value = ptr::null_mut();
                ((api.property)((*sample).qos, name.as_ptr(), &mut value) && !value.is_null()).then(|| {
                    let text = CStr::from_ptr(value).to_string_lossy().into_owned();
                    (api.free)(value);
                    text
                })
            };
            let pid = property(c"__Pid").and_then(|pid| pid.parse().ok());
            process = pid.zip(property(c"__NetworkAddresses"));
            (api.return_loan)(reader, &mut sample, 1);
        }
        (api.delete)(reader);
        process.map(|(pid, locators)| ParticipantProcess { pid, locators })
    }
}

/// # Safety
/// `subscription` must be null or a valid one of this rmw, whose data starts with the reader's number.
unsafe fn reader_of(subscription: *const ffi::rmw_subscription_t) -> Option<i32> {
    // SAFETY: as above.
    unsafe { Some(subscription.as_ref()?.data.cast::<i32>().read()) }
}
