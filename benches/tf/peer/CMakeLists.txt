# The benchmark's harness for an installed tf2, such as Debian's libtf2-dev. tools/bench builds it.
cmake_minimum_required(VERSION 3.16)
project(tf_peer CXX)
find_package(PkgConfig REQUIRED)
pkg_check_modules(tf2 REQUIRED IMPORTED_TARGET tf2)
add_executable(peer peer.cpp)
target_link_libraries(peer PkgConfig::tf2)
