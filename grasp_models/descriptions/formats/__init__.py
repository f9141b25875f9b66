"""One reader for each mesh format. Each has `read(path)`, which yields the file's parts.

What changes a shape is read, or refused with a `ValueError` that names it. Colours, materials, normals, lines
and points are passed over unparsed, so they cannot fail a load. The general mesh libraries are not used for
this, as they drop what they do not know and cut concave faces into fans.
"""
