<?xml version="1.0"?>
<!-- Brings up Nav2 with this package in place of bt_navigator. Nav2's own arguments, such as map and params_file,
     are passed on. See docs/nav2.md. -->
<launch>
  <arg name="nav2_launch_file" default="$(find-pkg-share nav2_bringup)/launch/bringup_launch.py"
       description="Any launch file that starts bt_navigator as a process"/>

  <!-- The command line of bt_navigator, and no other, goes to our program of that name. -->
  <let name="launch-prefix" value="$(exec-in-pkg bt_navigator bt_executor)"/>
  <let name="launch-prefix-filter" value="bt_navigator"/>
  <include file="$(var nav2_launch_file)">
    <arg name="use_composition" value="False"/>
  </include>
</launch>
