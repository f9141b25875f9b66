"""Bags through the nodes' own logic, without ROS: `replay` and `dataset`."""
