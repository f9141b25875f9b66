"""A loose part's motion, learned from grasps under physics.

Two mixture density networks give where the part is once gripped and once released, and a third network the
probability that the grasp holds. All three see the grasp as the table and the palm do (`frames.py`).
"""
