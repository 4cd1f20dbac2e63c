<?xml version="1.0"?>
<!-- A mock robot patrols, and is halted while it drives. Everything runs in the namespace /demo. -->
<launch>
  <include file="$(find-pkg-share bt_executor)/launch/bt_executor.launch.xml">
    <arg name="namespace" value="demo"/>
    <arg name="tree" value="Patrol"/>
  </include>
  <executable name="robot" cmd="python3 robot.py" cwd="$(find-pkg-share bt_executor)/demo" output="screen"/>
  <executable name="operator" cmd="python3 story.py" cwd="$(find-pkg-share bt_executor)/demo" output="screen"
              on_exit="shutdown"/>
</launch>
