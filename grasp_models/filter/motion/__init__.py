"""Motion models: how a grasp moves the part."""
