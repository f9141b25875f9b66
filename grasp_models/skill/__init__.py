"""A closing skill: the finger efforts that a skilled operator applies, from the fingers' motion so far.

`model` and `stream` run a trained skill with ONNX Runtime alone. The other modules train one.
"""
