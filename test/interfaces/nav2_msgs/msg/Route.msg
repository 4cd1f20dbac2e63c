std_msgs/Header header
float32 route_cost
RouteNode[] nodes
RouteEdge[] edges
