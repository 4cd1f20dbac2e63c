"""Two mock delivery robots, each with one bt_executor node. See docs/hospital.md."""

import sys

from ament_index_python.packages import PackageNotFoundError, get_package_share_path
from launch import LaunchDescription
from launch_ros.actions import Node

# Each robot's namespace, and where in the corridor it starts.
ROBOTS = {"robot1": 1.0, "robot2": 13.0}


def generate_launch_description():
    share = get_package_share_path("bt_executor")
    try:
        get_package_share_path("hospital_msgs")
    except PackageNotFoundError:
        raise RuntimeError(
            "hospital_msgs is not installed. Build it with `colcon build --base-paths "
            "src/bt_executor/examples/hospital_msgs`, and source the workspace again."
        ) from None

    nodes = []
    for namespace, x in ROBOTS.items():
        executor = Node(
            package="bt_executor",
            executable="bt_executor",
            namespace=namespace,
            parameters=[share / "config" / "hospital.yaml"],
            # Each robot has a TF tree of its own.
            remappings=[("/tf", "tf"), ("/tf_static", "tf_static")],
            output="screen",
        )
        robot = Node(
            executable=sys.executable,
            arguments=[str(share / "demo" / "hospital_robot.py")],
            exec_name=namespace,
            namespace=namespace,
            parameters=[{"x": x}],
            output="screen",
        )
        nodes += [executor, robot]
    return LaunchDescription(nodes)
