"""Each node's logic, once and without ROS. `ros` carries its messages on a robot, and `replay` from a bag."""
