"""ROS 2 bags without ROS, through rosbags."""

from grasp_models.io.bag_reader import BagReader, Topic
from grasp_models.io.bag_writer import BagWriter, check_new_bag, write_bag
from grasp_models.io.messages import header, pose_fields

__all__ = ["BagReader", "BagWriter", "Topic", "check_new_bag", "header", "pose_fields", "write_bag"]
