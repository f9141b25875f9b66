"""The closed loop on loopback: both nodes, and a hand under physics as their robot."""
