"""The parts that are grasped: read from a file or built in, and their symmetries."""
