<?xml version="1.0"?>
<package format="3">
  <name>vacuum_bt</name>
  <version>0.1.0</version>
  <description>An example of adding leaves to bt_executor: a vacuum gripper</description>
  <maintainer email="maintainers@users.noreply.btexecutor.example">Btexecutor maintainers</maintainer>
  <license>Apache-2.0</license>

  <depend>bt_executor</depend>
  <depend>std_srvs</depend>

  <export>
    <build_type>ament_cargo</build_type>
  </export>
</package>
