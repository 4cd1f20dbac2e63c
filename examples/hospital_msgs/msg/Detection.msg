string label
# From 0 to 1.
float64 score
geometry_msgs/PoseStamped pose
