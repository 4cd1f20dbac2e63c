<?xml version="1.0"?>
<!-- Starts the node. An argument that is left empty never overrides the parameter file. -->
<launch>
  <arg name="params_file" default="" description="A parameter file. With neither this nor tree_paths, config/bt_executor.yaml"/>
  <arg name="tree_paths" default="" description="A file, a folder, package://name/path, or a [list, of, these]"/>
  <arg name="tree" default="" description="The ID of the tree that ~/start and ~/run run"/>
  <arg name="tick_period_ms" default="" description="The time between ticks"/>
  <arg name="autostart" default="" description="true to start the tree at launch"/>
  <arg name="use_sim_time" default="" description="true to follow /clock"/>
  <arg name="namespace" default="" description="The node's namespace"/>
  <arg name="node_name" default="bt_executor" description="The node's name"/>

  <group>
    <!-- The shipped file names an example tree, so it is no default for other trees. -->
    <set_parameters_from_file filename="$(find-pkg-share bt_executor)/config/bt_executor.yaml"
                              if="$(equals '$(var params_file)$(var tree_paths)' '')"/>
    <set_parameters_from_file filename="$(var params_file)" unless="$(equals '$(var params_file)' '')"/>
    <set_parameter name="tree_paths" value="$(var tree_paths)" unless="$(equals '$(var tree_paths)' '')"/>
    <set_parameter name="tree" value="$(var tree)" unless="$(equals '$(var tree)' '')"/>
    <set_parameter name="tick_period_ms" value="$(var tick_period_ms)" unless="$(equals '$(var tick_period_ms)' '')"/>
    <set_parameter name="autostart" value="$(var autostart)" unless="$(equals '$(var autostart)' '')"/>
    <set_parameter name="use_sim_time" value="$(var use_sim_time)" unless="$(equals '$(var use_sim_time)' '')"/>
    <node pkg="bt_executor" exec="bt_executor" name="$(var node_name)" namespace="$(var namespace)" output="screen"/>
  </group>
</launch>
