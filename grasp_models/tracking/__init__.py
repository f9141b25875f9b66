"""From stamped events to episodes: grasp detection, frames, joints and queues."""
