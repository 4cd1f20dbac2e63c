# shellcheck shell=bash
# Puts a development prefix into the environment. Usage: source env.sh DISTRO PREFIX

export ROS_DISTRO=$1 ROS_VERSION=2 ROS_PYTHON_VERSION=3
export ROS_AUTOMATIC_DISCOVERY_RANGE=${ROS_AUTOMATIC_DISCOVERY_RANGE:-LOCALHOST}
export AMENT_PREFIX_PATH=$2 CMAKE_PREFIX_PATH=$2${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
export PATH=$2/bin:$PATH
LD_LIBRARY_PATH=$2/lib$(printf ':%s' "$2"/lib/python3*/site-packages/ros_*.libs)${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
# The libclang wheel has no headers of its own, so bindgen takes the C compiler's.
LIBCLANG_PATH=$(echo "$2"/lib/python3*/site-packages/clang/native)
BINDGEN_EXTRA_CLANG_ARGS=-I$(cc -print-file-name=include)
export LD_LIBRARY_PATH LIBCLANG_PATH BINDGEN_EXTRA_CLANG_ARGS
# Otherwise the wheels' start-up hook sets the environment again in every Python process.
export _ROS_WHEELS_BOOTSTRAP_COMPLETE=1
