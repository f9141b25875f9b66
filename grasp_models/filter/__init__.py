"""The particle filter: a belief about the pose, on motion and sensor models that are passed in."""
