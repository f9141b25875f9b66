"""The parameters that the nodes have beside the tracker's `Settings`."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from grasp_models.errors import ConfigError
from grasp_models.model import GraspModel
from grasp_models.settings import Settings, check_fields, setting


@dataclass(frozen=True)
class NodeSettings:
    """Field metadata is as in `Settings`."""

    model: str = setting("", "An ONNX model file, or the name of a shipped model")
    other_models: tuple[str, ...] = setting((), "Models of other objects that may be in the hand", items=str)
    providers: tuple[str, ...] = setting(
        ("CPUExecutionProvider",), "ONNX Runtime's execution providers, best first", items=str
    )
    threads: int = setting(1, "ONNX Runtime's threads", 1, 256)
    object_frame: str = setting("", "A tf frame to take the object's pose from; empty: none")
    detection_class: str = setting("", "The `class_id` to take from `detections`; empty: any")
    model_classes: tuple[str, ...] = setting(
        (), "The `class_id` of `model` and of each of `other_models`; empty: their names", items=str
    )
    broadcast_frame: str = setting("", "The tf frame to publish the estimate as; empty: none")
    replaying: bool = setting(False, "Obey a bag's `~/calls`, and teach only a copy of `place_file`")
    autostart: bool = setting(True, "Configure and activate at start, without a lifecycle manager")

    def __post_init__(self) -> None:
        check_fields(self)
        if self.other_models and len(self.model_classes) not in (0, 1 + len(self.other_models)):
            raise ConfigError("model_classes needs one class for model, then one for each of other_models")
        if self.broadcast_frame and self.broadcast_frame.lstrip("/") == self.object_frame.lstrip("/"):
            raise ConfigError("broadcast_frame must differ from object_frame, or the filter reads itself")


FIELDS = {item.name: item for kind in (NodeSettings, Settings) for item in fields(kind)}
COMMON_PARAMETERS = (
    *("model", "providers", "threads", "autostart", "fixed_frame", "palm_frame", "transform_timeout"),
    *("joint_names", "joint_signs", "joint_offsets", "calibration", "object_frame", "detection_class"),
    *("model_classes", "palm_timeout"),
)


def split_settings(values: Mapping[str, Any]) -> tuple[NodeSettings, Settings]:
    """Both kinds of settings, checked, from parameters by name. Other names are ignored."""

    def given(kind: type) -> dict[str, Any]:
        return {item.name: values[item.name] for item in fields(kind) if values.get(item.name) is not None}

    node, settings = NodeSettings(**given(NodeSettings)), Settings(**given(Settings))
    if node.broadcast_frame.lstrip("/") in (
        settings.fixed_frame.lstrip("/"),
        settings.palm_frame.lstrip("/"),
    ):
        raise ConfigError("broadcast_frame must be a new frame, not fixed_frame or palm_frame")
    return node, settings


def load_models(settings: NodeSettings) -> list[GraspModel]:
    if not settings.model:
        raise ConfigError("no model: set the parameter `model` to an ONNX file or to barrett_mug1")
    return [
        GraspModel(source, threads=settings.threads, providers=settings.providers or NodeSettings.providers)
        for source in (settings.model, *settings.other_models)
    ]
