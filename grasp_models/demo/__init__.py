"""The closed loop on loopback: both nodes, and the simulator as their robot."""
