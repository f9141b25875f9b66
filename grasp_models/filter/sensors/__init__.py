"""Sensor models: how likely a measurement is, at a state of the part and the robot."""
