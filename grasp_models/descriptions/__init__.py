"""Hands and parts, read from the files that describe them. Nothing here simulates."""
