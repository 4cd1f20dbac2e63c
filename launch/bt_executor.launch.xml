<?xml version="1.0"?>
<!-- Starts the node. An argument that is left empty never overrides the parameter file. -->
<launch>
  <arg name="params_file" default="" description="A parameter file. By default, config/bt_executor.yaml"/>
  <arg name="tree_paths" default="" description="A file, a folder, package://name/path, or a [list, of, these]"/>
  <arg name="tree" default="" description="The ID of the tree that ~/start and ~/run run"/>
  <arg name="tick_period_ms" default="" description="The time between ticks"/>
  <arg name="autostart" default="" description="true to start the tree at launch"/>
  <arg name="lifecycle" default="" description="true for a managed node, which starts unconfigured"/>
  <arg name="use_sim_time" default="" description="true to follow /clock"/>
  <arg name="namespace" default="" description="The node's namespace"/>
  <arg name="node_name" default="bt_executor" description="The node's name"/>

  <!-- ros2 launch ignores an unknown argument. With one of these, the node would run the example trees. -->
  <let name="bt_misspellings" value="$(var tree_path -)$(var trees -)$(var tree_file -)$(var param_file -)$(var params -)"/>
  <let name="bt_misspelt" value="$(and $(equals '-$(var tree_paths)$(var params_file)' '-') $(not $(equals '$(var bt_misspellings)' '-----')))"/>
  <log if="$(var bt_misspelt)" message="error: bt_executor is not started, since an argument is misspelt; write tree_paths:=PATH or params_file:=FILE"/>

  <!-- A param tag cannot have a condition, so an empty argument sets the parameter `unset`, which the node ignores.
       The dashes are there because `equals` cannot compare with an empty string.
       The file is passed in ros_args, because a param tag would start the node even if the file is missing. -->
  <node pkg="bt_executor" exec="bt_executor" name="$(var node_name)" namespace="$(var namespace)" output="screen"
        unless="$(var bt_misspelt)"
        ros_args="--params-file $(if $(equals '-$(var params_file)' '-') '$(find-pkg-share bt_executor)/config/bt_executor.yaml' '$(var params_file)')">
    <param name="$(if $(equals '-$(var tree_paths)' '-') unset tree_paths)" value="$(var tree_paths)"/>
    <!-- The default parameter file names an example tree. Clear that name if only tree_paths is given. -->
    <param name="$(if $(and $(equals '-$(var tree)' '-') $(or $(equals '-$(var tree_paths)' '-') $(not $(equals '-$(var params_file)' '-')))) unset tree)" value="$(var tree)" type="str"/>
    <param name="$(if $(equals '-$(var tick_period_ms)' '-') unset tick_period_ms)" value="$(var tick_period_ms)"/>
    <param name="$(if $(equals '-$(var autostart)' '-') unset autostart)" value="$(var autostart)"/>
    <param name="$(if $(equals '-$(var lifecycle)' '-') unset lifecycle)" value="$(var lifecycle)"/>
    <param name="$(if $(equals '-$(var use_sim_time)' '-') unset use_sim_time)" value="$(var use_sim_time)"/>
  </node>
</launch>
