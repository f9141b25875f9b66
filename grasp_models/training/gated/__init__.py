"""The default method: small networks that learn each jump apart from the smooth parts between.

For each finger, one network says whether it misses, and another gives its angle on contact as a mixture of
smooth components with their own errors. Two more give stability and collision.

Stability turns on the surface's normals under the fingers, and one number for each grasp teaches little of
them. Where a simulator gives the touches, each angle's network learns its own too, and stability follows.
"""

from grasp_models.training.gated.fit import fit_gated

__all__ = ["fit_gated"]
