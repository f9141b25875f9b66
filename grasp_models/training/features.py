"""Pose features, the region test and symmetry folding, as the ONNX nodes that open every model.

Training runs these same nodes, so it sees exactly what the exported graph will see.

A pose (p, R) is first lifted to [p, R, Rᵀp]. That is continuous, equal for q and -q, and every point of the
hand in the object's frame is linear in it. So are the features, the region's bounds, and the effect of a
symmetry: each is one matrix, found here by fitting it to a few poses.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from onnxruntime import InferenceSession

from grasp_models import geometry
from grasp_models.geometry import Array
from grasp_models.model import open_session, run_in_chunks
from grasp_models.region import EDGE_TOLERANCE, Region
from grasp_models.symmetry import ROUND_STEPS
from grasp_models.training.graph import GraphBuilder, to_model

FEATURES = 15
_SMALLEST_SCALES = np.array([0.005] * 3 + [0.05] * 3)  # m, rad: a flat region must not blow up its features
_ROUNDING = 2e-6  # m or rad, of float32 poses
_TESTS = 12  # of a pose against a region: both sides of six coordinates
_FEW = 4  # choices of region and symmetry, which are sooner tested than ruled out
_SAFE_DEPTH = 0.01  # more than rounding changes a depth by


class Front(NamedTuple):
    """Tensors of a graph, for each pose in the region where it lies deepest."""

    features: str  # [N, 15]: the pivot's place in the region, turn from its centre, palm seen from the object
    depth: str  # [N, 1]: 1 at the region's centre, 0 on its edge, negative outside
    region: str | None  # [N] index; None where there is only one


def add_front(g: GraphBuilder, regions: Sequence[Region], symmetries: Sequence[Sequence[float]]) -> Front:
    """Append the nodes that read the input `pose`."""
    folds = _needed_folds(regions, symmetries)
    lifted, choices = _add_lift(g), len(regions) * len(folds)

    @cache
    def affine(function: Callable[[Region, Array], Array]) -> Array:
        def for_every_choice(poses: Array) -> Array:
            twins = geometry.compose(poses[:, None], folds).reshape(-1, 7)
            return np.hstack([function(region, twins).reshape(len(poses), -1) for region in regions])

        return _as_affine(for_every_choice)

    signs = np.concatenate([np.tile(_offset_signs(region), len(folds)) for region in regions])
    narrow = (signs > 0).all()
    kept = _add_candidates(g, lifted, affine(_slack_on_both_sides)) if narrow and choices > _FEW else None

    def linear(function: Callable[[Region, Array], Array]) -> str:
        matrix = affine(function)
        if kept is None:
            return g.op("Gemm", lifted, matrix[:-1], matrix[-1])
        blocks = matrix.T.reshape(choices, -1, len(matrix))
        weights = g.op("Flatten", g.op("Gather", blocks[:, :, :-1], kept), axis=2)
        return g.op(
            "Gemm", lifted, weights, g.op("Flatten", g.op("Gather", blocks[:, :, -1], kept), axis=0), transB=1
        )

    if narrow:  # one operator instead of four
        slack, tests = linear(_slack_on_both_sides), _TESTS
    else:
        slack, tests = g.op("Sub", linear(_bounds), g.op("Mul", g.op("Abs", linear(_offsets)), signs)), 6
    if choices == 1:
        return Front(linear(_features), g.op("ReduceMin", slack, axes=[1]), None)

    def by_choice(columns: str, width: int) -> str:
        if kept is None:
            return g.op("Reshape", columns, [0, choices, width])
        # Not by Concat: ONNX Runtime would put -1 for the count, which fails for no poses.
        return g.op(
            "Reshape", columns, g.op("Add", g.op("Mul", g.op("Shape", kept), [0, 1, 0]), [0, 0, width])
        )

    depths = g.op("ReduceMin", by_choice(slack, tests), axes=[2], keepdims=0)
    best = g.op("ArgMax", depths, axis=1)
    features = g.op("GatherND", by_choice(linear(_features), FEATURES), best, batch_dims=1)
    region = None
    if len(regions) > 1:
        owners = np.arange(choices) // len(folds)
        region = g.op(
            "GatherElements",
            owners if kept is None else g.op("Gather", owners, kept),
            g.op("Squeeze", best, [1]),
        )
    return Front(features, g.op("ReduceMax", depths, axes=[1]), region)


def _add_candidates(g: GraphBuilder, lifted: str, slack: Array) -> str:
    """The choices of region and symmetry [K] in which some pose of the batch may lie deepest.

    Each slack is linear in the lifted pose, so the batch's bounding box bounds it. A choice whose depth is
    at best below another's worst never wins: leaving it out changes no output.
    """
    rows = g.op("Max", g.op("Shape", lifted, end=1), [1])
    filled = g.op("Slice", g.op("Pad", lifted, [0, 0, 1, 0]), [0], rows)  # no poses have no box
    box = g.op("Concat", g.op("ReduceMin", filled, axes=[0]), g.op("ReduceMax", filled, axes=[0]), axis=1)
    rising, falling = slack[:-1].clip(min=0), slack[:-1].clip(max=0)
    weights = np.block([[rising, falling], [falling, rising]])
    limits = g.op("Gemm", box, weights, np.r_[slack[-1], slack[-1] + _SAFE_DEPTH])
    least, most = g.ops(
        "Split", 2, g.op("ReduceMin", g.op("Reshape", limits, [-1, _TESTS]), axes=[1], keepdims=0)
    )
    return g.op("Squeeze", g.op("NonZero", g.op("Not", g.op("Less", most, g.op("ReduceMax", least)))), [0])


def locate(
    regions: Sequence[Region], symmetries: Sequence[Sequence[float]], poses: Array
) -> tuple[Array, np.ndarray, np.ndarray]:
    """For poses [N, 7]: the features, the index of the nearest region, and whether they are inside it."""
    session = _locating_session(tuple(regions), tuple(map(tuple, symmetries)))
    names = [output.name for output in session.get_outputs()]
    features, depth, *region = run_in_chunks(session, names, "pose", poses.astype(np.float32), 4096)
    return features, region[0][:, 0].astype(int) if region else np.zeros(len(poses), int), depth[:, 0] >= 0


@lru_cache(maxsize=2)
def _locating_session(
    regions: tuple[Region, ...], symmetries: tuple[tuple[float, ...], ...]
) -> InferenceSession:
    g = GraphBuilder({"pose": 7})
    front = add_front(g, regions, symmetries)
    outputs = {"features": (front.features, FEATURES), "depth": (front.depth, 1)}
    if front.region:
        outputs["region"] = (g.op("Cast", g.op("Unsqueeze", front.region, [1]), to=1), 1)
    return open_session(to_model(g.graph(outputs)).SerializeToString())


def pose_features(region: Region, poses: Array) -> Array:
    """Features [N, 15] in float32, each spanning about -1 to 1 or less over the region."""
    return locate([region], [], poses)[0]


def _needed_folds(regions: Sequence[Region], symmetries: Sequence[Sequence[float]]) -> Array:
    """The identity and the symmetries, less a round or toothed part's that the regions' widths make up for.

    Each costs the same time for every pose, and a usual region needs only a third of a round part's.
    """
    twins = np.array([geometry.IDENTITY, *symmetries])
    angles = geometry.distance(twins[:, None], twins)[1]
    step = angles[0, 1:].min(initial=np.inf)
    if step > 1.05 * 2 * np.pi / ROUND_STEPS:
        return twins
    apart = angles / step
    reach = int(min(region.half_widths[3:].min() for region in regions) / step - 0.5)
    kept = [0]
    while (gaps := apart[kept].min(axis=0)).max() > reach + 0.05:
        # The nearest that leaves no overlap, so that the kept ones are evenly spaced.
        kept.append(int(np.argmin(np.where(gaps > 2 * reach + 0.95, gaps, 2 * apart.max() - gaps))))
    return twins[kept]


def _add_lift(g: GraphBuilder) -> str:
    """[N, 21]: p, R, and the nine products that sum to Rᵀp. The quaternion may have any length."""
    pick = np.eye(7)
    rows, columns = np.divmod(np.arange(16), 4)
    products = g.op(
        "Mul", g.op("MatMul", "pose", pick[:, 3 + rows]), g.op("MatMul", "pose", pick[:, 3 + columns])
    )
    squared_length = np.tile(np.eye(4).reshape(16, 1), 21)
    entries = np.hstack([squared_length[:, :3], geometry.MATRIX_TABLE, geometry.MATRIX_TABLE])
    turn = g.op("Div", g.op("MatMul", products, entries), g.op("MatMul", products, squared_length))  # 1, R, R
    place = np.hstack([pick[:, :3], np.zeros((7, 9)), pick[:, np.repeat([0, 1, 2], 3)]])
    return g.op("Mul", turn, g.op("Gemm", "pose", place, np.repeat([0.0, 1.0, 0.0], [3, 9, 9])))  # p, 1, p


def _as_affine(function: Callable[[Array], Array]) -> Array:
    """Weights, and a last row of biases, that give `function(poses)` from the output of `_add_lift`."""
    poses = geometry.as_poses(np.random.default_rng(0).normal(size=(64, 7)))
    matrix = geometry.to_matrix(poses[:, 3:])
    terms = matrix * poses[:, :3, None]
    lifted = np.hstack([poses[:, :3], matrix.reshape(-1, 9), terms.reshape(-1, 9), np.ones((64, 1))])
    affine = np.linalg.lstsq(lifted, function(poses), rcond=None)[0]
    affine[np.abs(affine) < 1e-9] = 0
    return affine


def _turn(region: Region, poses: Array) -> Array:
    return geometry.to_matrix(poses[:, 3:]) @ geometry.to_matrix(region.centre[3:]).T


def _features(region: Region, poses: Array) -> Array:
    scales = np.maximum(region.half_widths, _SMALLEST_SCALES)
    angle = min(scales[3:].mean(), 1.0)
    position = (region.pivot_in_palm(poses) - region.middle) / scales[:3]
    turn = (_turn(region, poses) - np.eye(3)).reshape(-1, 9) / (np.sqrt(2) * angle)
    palm = geometry.invert(poses)[:, :3] - geometry.invert(region.centre)[:3]
    return np.hstack([position, turn, palm / (scales[:3].mean() + angle * np.linalg.norm(region.middle))])


# Each of the six tests is |offset| ≤ bound. For roll and yaw, with the angle's sine s and cosine c read
# from the matrix, |angle| ≤ h is cos(h) |s| ≤ sin(h) c; past a quarter turn, cos(h) is negative.


def _limits(region: Region) -> tuple[Array, Array]:
    """Half widths with the edge's tolerance, and what each test is divided by to read 1 at the centre."""
    half = region.half_widths * (1 + EDGE_TOLERANCE) + _ROUNDING
    half[:3] += _ROUNDING * np.linalg.norm(region.pivot)  # the quaternion's rounding, on a lever
    half[3:] = np.minimum(half[3:], [np.pi, np.pi / 2, np.pi])
    return half, np.concatenate([half[:3], np.sin(np.minimum(half[3:], np.pi / 2))])


def _offset_signs(region: Region) -> Array:
    return np.where(_limits(region)[0] > [np.inf] * 3 + [np.pi / 2] * 3, -1.0, 1.0)


def _offsets(region: Region, poses: Array) -> Array:
    (half, scale), m = _limits(region), _turn(region, poses)
    sines = [m[:, 2, 1] * np.cos(half[3]), m[:, 2, 0], m[:, 1, 0] * np.cos(half[5])]
    return np.column_stack([region.pivot_in_palm(poses) - region.middle, *sines]) / scale


def _bounds(region: Region, poses: Array) -> Array:
    (half, scale), m = _limits(region), _turn(region, poses)
    bounds = np.ones((len(poses), 6))
    for axis, cosine in ((3, m[:, 2, 2]), (5, m[:, 0, 0])):
        if half[axis] < np.pi:
            bounds[:, axis] = np.sin(half[axis]) * cosine / scale[axis]
    return bounds


def _slack_on_both_sides(region: Region, poses: Array) -> Array:
    bounds, offsets = _bounds(region, poses), _offsets(region, poses)
    return np.hstack([bounds - offsets, bounds + offsets])
