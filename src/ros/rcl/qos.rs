//! Converts QoS settings to and from rmw's profiles.

use super::Qos;
use super::fast_dds::{HAS_DEEP_SERVICES, MAX_SAMPLES};
use super::ffi::{self, rmw_qos_profile_t};

impl Qos {
    /// For clients: as deep as Fast DDS allows with its default `max_samples`. A deeper reader
    /// that once holds more than that loses the rest, and can then stop receiving for good.
    pub(super) const CLIENT: Self = Self::reliable(5000);

    /// For servers: deeper, if that limit has been raised.
    pub(super) fn of_servers() -> Self {
        if *HAS_DEEP_SERVICES { Self::reliable(MAX_SAMPLES) } else { Self::CLIENT }
    }

    pub(super) fn apply(self, profile: &mut rmw_qos_profile_t) {
        profile.history = ffi::RMW_QOS_POLICY_HISTORY_KEEP_LAST;
        profile.depth = self.depth;
        profile.reliability = match self.reliable {
            true => ffi::RMW_QOS_POLICY_RELIABILITY_RELIABLE,
            false => ffi::RMW_QOS_POLICY_RELIABILITY_BEST_EFFORT,
        };
        profile.durability = match self.latched {
            true => ffi::RMW_QOS_POLICY_DURABILITY_TRANSIENT_LOCAL,
            false => ffi::RMW_QOS_POLICY_DURABILITY_VOLATILE,
        };
    }

    pub(super) fn of(profile: &rmw_qos_profile_t) -> Self {
        Self {
            reliable: profile.reliability == ffi::RMW_QOS_POLICY_RELIABILITY_RELIABLE,
            latched: profile.durability == ffi::RMW_QOS_POLICY_DURABILITY_TRANSIENT_LOCAL,
            depth: profile.depth,
        }
    }
}
