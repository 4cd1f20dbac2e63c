<?xml version="1.0"?>
<package format="3">
  <name>bt_executor</name>
  <version>0.1.0</version>
  <description>Runs BehaviorTree.CPP XML trees on ROS 2, with any service or action type and no goal left running</description>
  <maintainer email="maintainers@users.noreply.btexecutor.example">Btexecutor maintainers</maintainer>
  <license>Apache-2.0</license>

  <buildtool_depend>cargo</buildtool_depend>
  <build_depend>libclang-dev</build_depend>
  <build_depend>rcl_logging_interface</build_depend>
  <build_depend condition="$ROS_DISTRO != humble">rosidl_dynamic_typesupport</build_depend>
  <build_depend>rosidl_typesupport_interface</build_depend>
  <build_depend condition="$ROS_DISTRO != humble">type_description_interfaces</build_depend>

  <depend>rcl</depend>
  <depend>rcl_action</depend>
  <depend>rcl_yaml_param_parser</depend>
  <depend>rcutils</depend>
  <depend>rmw</depend>
  <depend>rmw_implementation</depend>
  <depend>rosidl_runtime_c</depend>
  <depend>rosidl_typesupport_c</depend>
  <depend>rosidl_typesupport_introspection_c</depend>

  <depend>action_msgs</depend>
  <depend>builtin_interfaces</depend>
  <depend>diagnostic_msgs</depend>
  <depend>rcl_interfaces</depend>
  <depend>rosgraph_msgs</depend>
  <depend condition="$ROS_DISTRO != humble">service_msgs</depend>
  <depend>std_msgs</depend>
  <depend>std_srvs</depend>
  <depend>test_msgs</depend>
  <depend>unique_identifier_msgs</depend>

  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>launch_xml</exec_depend>
  <exec_depend>lifecycle_msgs</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>

  <test_depend>ament_cmake</test_depend>
  <test_depend>nav_msgs</test_depend>
  <test_depend>python3-pytest</test_depend>
  <test_depend>rosidl_default_generators</test_depend>

  <export>
    <build_type>ament_cargo</build_type>
  </export>
</package>
