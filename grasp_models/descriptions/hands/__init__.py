"""From a URDF and a hand file to a `Hand`, and from a URDF alone to a drafted hand file."""
