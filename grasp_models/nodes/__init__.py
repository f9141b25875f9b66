"""What the nodes take and publish, without ROS, so that `replay` gives the same results."""
