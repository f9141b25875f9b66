"""Closing on a loose part: it rests on a table, and the fingers push, tip, lift and release it, in MuJoCo."""
