//! Lets services on Fast DDS keep more than 5,000 requests. Only an XML profile can raise that limit.

use std::ffi::{c_char, c_void};
use std::path::Path;
use std::sync::LazyLock;

use libloading::os::unix::{Library, RTLD_LAZY};

use super::node::middleware;

/// Twice the default `max_queued`.
pub(super) const MAX_SAMPLES: usize = 20_000;

/// Whether services may have a depth of [`MAX_SAMPLES`]. Force it while no thread creates an entity.
pub(super) static HAS_DEEP_SERVICES: LazyLock<bool> =
    LazyLock::new(|| !has_users_profiles() && load_profile().is_some());

/// `DomainParticipantFactory::get_instance` and `load_XML_profiles_string`, which returns 0 for success.
const GET_FACTORY: &[u8] = b"_ZN8eprosima7fastdds3dds24DomainParticipantFactory12get_instanceEv";
const LOAD_PROFILES: &[u8] =
    b"_ZN8eprosima7fastdds3dds24DomainParticipantFactory24load_XML_profiles_stringEPKcm";
type GetFactory = unsafe extern "C" fn() -> *mut c_void;
type LoadProfiles = unsafe extern "C" fn(factory: *mut c_void, xml: *const c_char, length: usize) -> u32;

/// Our profile would take the place of the user's.
fn has_users_profiles() -> bool {
    let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let has_file = |library| {
        is_set(&format!("{library}_DEFAULT_PROFILES_FILE"))
            || Path::new(&format!("DEFAULT_{library}_PROFILES.xml")).exists()
    };
    ["FASTRTPS", "FASTDDS"].into_iter().any(has_file) || is_set("RMW_FASTRTPS_USE_QOS_FROM_XML")
}

/// rmw gives each service the profiles that are named `service`.
fn load_profile() -> Option<()> {
    let name = Some(middleware()).filter(|name| name.starts_with("rmw_fastrtps"))?;
    let limits = format!(
        "<topic><resourceLimitsQos><max_samples>{MAX_SAMPLES}</max_samples><max_instances>1</max_instances>\
         <max_samples_per_instance>{MAX_SAMPLES}</max_samples_per_instance></resourceLimitsQos></topic>"
    );
    let profile = |kind| format!(r#"<{kind} profile_name="service">{limits}</{kind}>"#);
    let xml = format!("<profiles>{}{}</profiles>", profile("data_reader"), profile("data_writer"));
    // SAFETY: rmw has loaded this library already, and it links Fast DDS. A C++ symbol's name includes the types
    // of its parameters, and the result is 32 bits in versions 2 and 3. The XML is copied.
    let code = unsafe {
        let library = Library::open(Some(libloading::library_filename(name)), RTLD_LAZY).ok()?;
        let factory = library.get::<GetFactory>(GET_FACTORY).ok()?();
        library.get::<LoadProfiles>(LOAD_PROFILES).ok()?(factory, xml.as_ptr().cast(), xml.len())
    };
    (code == 0).then_some(())
}
