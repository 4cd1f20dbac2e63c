# The benchmark's harness for an installed BehaviorTree.CPP. tools/bench builds it.
cmake_minimum_required(VERSION 3.16)
project(peer CXX)
find_package(behaviortree_cpp REQUIRED)
add_executable(peer peer.cpp)
target_compile_features(peer PRIVATE cxx_std_17)
target_link_libraries(peer BT::behaviortree_cpp)
