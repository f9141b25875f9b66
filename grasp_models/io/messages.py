"""Fields of ROS messages to and from numbers. rclpy's messages and a bag's are read alike."""

from typing import Any

import numpy as np

from grasp_models.geometry import Array

NANOSECONDS = 1_000_000_000

BOOL = "std_msgs/msg/Bool"
FLOAT = "std_msgs/msg/Float64"
JOINT_STATE = "sensor_msgs/msg/JointState"
POSE_STAMPED = "geometry_msgs/msg/PoseStamped"
POSE_WITH_COVARIANCE = "geometry_msgs/msg/PoseWithCovarianceStamped"
POSE_ARRAY = "geometry_msgs/msg/PoseArray"
CLOUD = "sensor_msgs/msg/PointCloud2"
DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticArray"
DETECTIONS = "vision_msgs/msg/Detection3DArray"
DETECTIONS_2D = "vision_msgs/msg/Detection2DArray"
MARKERS = "visualization_msgs/msg/MarkerArray"
WRENCH = "geometry_msgs/msg/WrenchStamped"
TF = "tf2_msgs/msg/TFMessage"


def stamp_ns(header: Any) -> int:
    return header.stamp.sec * NANOSECONDS + header.stamp.nanosec


def pose_of(pose: Any) -> Array:
    """A `geometry_msgs/Pose` as [7], unchecked. A host may have decoded it already."""
    if isinstance(pose, np.ndarray):
        return pose
    p, q = pose.position, pose.orientation
    return np.array([p.x, p.y, p.z, q.x, q.y, q.z, q.w])


def transform_of(transform: Any) -> Array:
    """A `geometry_msgs/Transform` as [7], the child in the parent, unchecked."""
    p, q = transform.translation, transform.rotation
    return np.array([p.x, p.y, p.z, q.x, q.y, q.z, q.w])


def header(time_ns: int, frame: str = "") -> dict[str, Any]:
    seconds, rest = divmod(int(time_ns), NANOSECONDS)
    return {"stamp": {"sec": seconds, "nanosec": rest}, "frame_id": frame}


def pose_fields(pose: Array) -> dict[str, Any]:
    """A `geometry_msgs/Pose` of a pose [7]."""
    return {
        "position": dict(zip("xyz", pose[:3], strict=True)),
        "orientation": dict(zip("xyzw", pose[3:], strict=True)),
    }
