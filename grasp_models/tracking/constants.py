"""The times and sizes that several of the tracker's rules share."""

LOOK = 0.025  # s between looks at a moving palm: a shorter time turns its noise into accelerations
LASTING = 0.5  # s: a part cannot be swapped sooner, and a slow computer needs as long for a plan
PATIENCE = 2.0  # s: longer than a working robot pauses, and ten messages of the slowest driver
KEPT = 100  # frames, plans, closings or names that are remembered
STREAM_KEPT = 5000  # samples of a fast stream: 5 s of the fastest arms, which is more than a camera lags
