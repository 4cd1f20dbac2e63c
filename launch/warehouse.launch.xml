<?xml version="1.0"?>
<!-- A mock robot that takes stock when it is sent a goal. See docs/warehouse.md. -->
<launch>
  <arg name="namespace" default="warehouse" description="The namespace of the node and the robot"/>

  <include file="$(find-pkg-share bt_executor)/launch/bt_executor.launch.xml">
    <arg name="namespace" value="$(var namespace)"/>
    <arg name="params_file" value="$(find-pkg-share bt_executor)/config/warehouse.yaml"/>
  </include>
  <executable name="robot" cmd="python3 warehouse_robot.py --ros-args -r __ns:=/$(var namespace)"
              cwd="$(find-pkg-share bt_executor)/demo" output="screen"/>
</launch>
