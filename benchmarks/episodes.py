"""Scenes, stand-in robots and scores for the estimation benchmarks. Everything here is simulated."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import chi2

from benchmarks.timing import SHARED
from grasp_models import GraspModel, Region, geometry
from grasp_models.estimation import Estimate, Plan, Settings, Tracker, Verdict
from grasp_models.geometry import Array
from grasp_models.io.regions import read_region
from grasp_models.io.tables import GraspLog
from grasp_models.metadata import HandInfo
from grasp_models.settings import per_axis
from grasp_models.simulation import Simulator, built_in_region, load_hand, load_object

REFERENCE = SHARED / "reference"
REFERENCE_HAND = REFERENCE / "hands" / "barrett.yaml"
OBJECTS = ("mug", "mustard_bottle", "hammer")
FIXTURED = {"motion": "fixed"}
PERFECT = {"joint_bias": 0.0, "mount_mm": 0.0, "mount_deg": 0.0, "size_error": 0.0}

# object_in_palm -> the angles and the stability, or None where the open hand collides
Robot = Callable[[Array], tuple[Array, float] | None]


class Flaws(NamedTuple):
    """One robot's and one part's constant errors."""

    offsets: Array | float = 0.0  # of the readings, rad
    mount: Array = geometry.IDENTITY  # the hand in the reported palm
    scale: float = 1.0

    @classmethod
    def drawn(cls, rng: np.random.Generator) -> "Flaws":
        """As the default settings say. The size is rounded to half its deviation, to reuse simulators."""
        default = Settings().for_hand(HandInfo(closed_angle=2.44))
        mount = jitter(geometry.IDENTITY, default.mount_mm, default.mount_deg, rng)
        scale = 1 + default.size_error * round(2 * rng.standard_normal()) / 2
        return cls(default.joint_bias * rng.standard_normal(3), mount, scale)


FLAWLESS = Flaws()


@dataclass(frozen=True)
class Scene:
    """A scanned object with the model in `folder`, or without a folder the built-in mug and its model."""

    name: str = "mug1"
    folder: Path | None = None

    @property
    def mesh(self) -> Path:
        return SHARED / "assets" / "objects" / f"{self.name}.obj"

    @cached_property
    def model(self) -> GraspModel:
        return GraspModel(self.folder / f"{self.name}.onnx" if self.folder else f"barrett_{self.name}")

    @cached_property
    def aims(self) -> Region:
        """Where random grasps mean to have the object."""
        if not self.folder:
            region = built_in_region(self.name)
            return Region(region.centre, 0.4 * region.half_widths)
        region = read_region(REFERENCE / "regions" / f"barrett_{self.name}.yaml")
        return Region(region.centre, 0.6 * region.half_widths)

    @property
    def simulator(self) -> Simulator:
        return _simulator(self, 1.0)

    def close(self, object_in_palm: Array, scale: float = 1.0) -> tuple[Array, float] | None:
        table = _simulator(self, scale).run(object_in_palm)
        return (table.angles[0], float(table.stability[0])) if table.valid[0] else None

    def aim(self, guess: Array, rng: np.random.Generator) -> Array:
        """A random palm for the guessed object."""
        return geometry.compose(guess, geometry.invert(self.aims.from_unit(rng.uniform(-1, 1, 6))))


@cache
def _simulator(scene: Scene, scale: float) -> Simulator:
    hand, mesh = (REFERENCE_HAND, scene.mesh) if scene.folder else ("barrett", scene.name)
    return Simulator(load_hand(hand), load_object(mesh, scale))


def parse_arguments(description: str, episodes: int, **flags: str) -> tuple[argparse.Namespace, list[Scene]]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--models", type=Path, help="a folder with NAME.onnx for each of --objects")
    parser.add_argument("--objects", nargs="+", default=OBJECTS, metavar="NAME", help="scanned objects")
    parser.add_argument("--episodes", type=int, default=episodes, help="default: %(default)s")
    for name, text in flags.items():
        parser.add_argument(f"--{name}", action="store_true", help=text)
    args = parser.parse_args()
    return args, [Scene(name, args.models) for name in args.objects] if args.models else [Scene()]


def jitter(pose: Array, mm: float, deg: float, rng: np.random.Generator) -> Array:
    return geometry.perturb(pose, per_axis(mm, deg) * rng.standard_normal(6))


def place(rng: np.random.Generator) -> tuple[Array, Array]:
    """A first guess, and the true pose."""
    guess = geometry.as_poses(np.r_[rng.uniform([0.4, -0.3, 0.1], [0.7, 0.3, 0.3]), rng.standard_normal(4)])
    return guess, jitter(guess, 8, 5, rng)


def read_sensors(angles: Array, rng: np.random.Generator) -> Array:
    return np.round(angles + 0.005 * rng.standard_normal(3), 2).clip(0, 2.44)


def random_grasps(
    scene: Scene,
    guess: Array,
    true: Array,
    count: int,
    nudge: float,
    rng: np.random.Generator,
    flaws: Flaws = FLAWLESS,
) -> list[tuple[Array, Array, Array]]:
    """Palm, readings and true pose of each; fewer if the hand keeps colliding. `nudge` is in mm."""
    grasps: list[tuple[Array, Array, Array]] = []
    for _ in range(10 * count):
        palm = scene.aim(guess, rng)
        seen = geometry.relative(geometry.compose(palm, flaws.mount), true)
        if len(grasps) < count and (closed := scene.close(seen, flaws.scale)):
            grasps.append((palm, read_sensors(closed[0] + flaws.offsets, rng), true))
            true = jitter(true, nudge, nudge / 1.5, rng)
    return grasps


def random_log(
    scene: Scene, episodes: int, nudge: float = 0.0, seed: int = 0, *, flawed: bool = False
) -> GraspLog:
    """Episodes of six random grasps. With `flawed`, each has a robot and a part of its own."""
    rng, rows = np.random.default_rng(seed), []
    while len(rows) < 6 * episodes:
        guess, true = place(rng)
        flaws = Flaws.drawn(rng) if flawed else FLAWLESS
        if len(grasps := random_grasps(scene, guess, true, 6, nudge, rng, flaws)) == 6:
            rows += [(str(len(rows) // 6), guess, *grasp) for grasp in grasps]
    return GraspLog(*map(np.array, zip(*rows, strict=True)))


class Session:
    """A tracker, and its latest results."""

    estimate: Estimate
    verdict: Verdict
    plan: Plan

    def __init__(self, models: Sequence[GraspModel], guess: Array, settings: Settings) -> None:
        self.tracker, self._stamp = Tracker(models, settings), 0
        self.see(guess)

    def see(self, pose: Array, covariance: Array | None = None) -> None:
        self._stamp += 1
        self.tracker.on_object_pose(self._stamp, "world", pose, covariance)
        self._collect()

    def next_part(self, guess: Array) -> None:
        self.tracker.reset(self._stamp + 0.6)
        self.see(guess)

    def grasp(self, palm: Array, readings: Array) -> None:
        self._stamp += 1
        self.tracker.on_palm_pose(self._stamp, "world", palm)
        self.tracker.on_grasp(self._stamp + 0.5, readings.tolist())
        self._collect()

    def _collect(self) -> None:
        for result in self.tracker.process():
            setattr(self, type(result).__name__.lower(), result)


def errors(estimates: Sequence[Estimate], truths: Sequence[Array] | Array) -> str:
    metres, radians = np.median(geometry.distance(np.array([e.pose for e in estimates]), np.array(truths)), 1)
    return f"{metres * 1000:.2f} / {np.degrees(radians):.2f}"


def coverage(estimates: Sequence[Estimate], truths: Sequence[Array] | Array) -> str:
    """How often the 90% ellipsoid holds the truth."""
    gaps = geometry.deviation(np.array(truths), np.array([e.pose for e in estimates]))
    scaled = np.linalg.solve(np.array([e.covariance for e in estimates]), gaps[..., None])[..., 0]
    return share((gaps * scaled).sum(axis=1) <= chi2.ppf(0.9, 6))


def share(flags: Sequence[bool] | np.ndarray) -> str:
    return f"{np.mean(flags):.1%}" if len(flags) else "none"
