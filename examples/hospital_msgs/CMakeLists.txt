cmake_minimum_required(VERSION 3.20)
project(hospital_msgs)
find_package(ament_cmake REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
rosidl_generate_interfaces(${PROJECT_NAME}
  action/Charge.action
  action/Deliver.action
  action/MoveLift.action
  action/NavigateToPose.action
  msg/Detection.msg
  srv/Detect.srv
  DEPENDENCIES geometry_msgs
)
ament_export_dependencies(rosidl_default_runtime)
ament_package()
