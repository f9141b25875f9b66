"""The particle filter: a belief about the pose, on motion and sensor models that are passed in.

`particle_filter` holds the update, and `belief` several filters as rival hypotheses.
docs/methods/method.md gives the equations.
"""
