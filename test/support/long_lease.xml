<?xml version="1.0" encoding="UTF-8"?>
<!-- A lease that outlasts any test, so that its expiry cannot be why a server is reported lost. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <participant profile_name="long_lease" is_default_profile="true">
    <rtps>
      <builtin>
        <discovery_config>
          <leaseDuration><sec>3600</sec><nanosec>0</nanosec></leaseDuration>
          <leaseAnnouncement><sec>3</sec><nanosec>0</nanosec></leaseAnnouncement>
        </discovery_config>
      </builtin>
    </rtps>
  </participant>
</profiles>
