// Times tf2's lookups. Usage: peer TARGET SOURCE STAMP BATCHES REPEATS, with a transform on each line of the input.
// Stamps are in nanoseconds, and 0 is static or the latest. Prints the nanoseconds of one lookup, and the mean x.

#include <tf2/buffer_core.h>

#include <chrono>
#include <cmath>
#include <cstdio>
#include <iostream>
#include <string>

int main(int argc, char** argv) {
  if (argc != 6) return 2;
  tf2::BufferCore buffer;
  geometry_msgs::TransformStamped message;
  auto& [x, y, z] = message.transform.translation;
  auto& [i, j, k, w] = message.transform.rotation;
  uint64_t stamp;
  while (std::cin >> message.header.frame_id >> message.child_frame_id >> stamp >> x >> y >> z >> i >> j >> k >> w) {
    message.header.stamp.fromNSec(stamp);
    buffer.setTransform(message, "bench", stamp == 0);
  }

  const std::string target = argv[1], source = argv[2];
  const auto time = ros::Time().fromNSec(std::stoull(argv[3]));
  const long batches = std::stol(argv[4]), repeats = std::stol(argv[5]);
  double best = INFINITY, sum = 0;
  for (long batch = 0; batch < batches; ++batch) {
    const auto start = std::chrono::steady_clock::now();
    for (long repeat = 0; repeat < repeats; ++repeat) {
      sum += buffer.lookupTransform(target, source, time).transform.translation.x;
    }
    const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;
    best = std::fmin(best, took.count());
  }
  std::printf("%f %.12f\n", best / repeats, sum / (batches * repeats));
}
