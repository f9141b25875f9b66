"""From recordings to a skill file."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from grasp_models.errors import ModelError
from grasp_models.geometry import Array
from grasp_models.skill import lstm
from grasp_models.skill.demonstrations import Demonstration, split_recordings
from grasp_models.skill.export import Scales, export
from grasp_models.skill.model import SkillInfo, SkillModel

_PARITY = 1e-3  # of an effort's standard deviation


class TrainedSkill(NamedTuple):
    content: bytes  # the ONNX file
    info: SkillInfo
    used: list[Demonstration]  # for fitting and for choosing when to stop
    held_out: list[Demonstration]
    outputs: list[Array]  # the file's efforts for `held_out`


def train_skill(
    recordings: Sequence[Demonstration],
    joint_names: Sequence[str],
    *,
    hidden: int = 32,
    steps: int = 1000,
    seed: int = 0,
    progress: Callable[[int], object] = lambda steps: None,
) -> TrainedSkill:
    """A fifth of the demonstrations is held out for the reported errors, and a tenth says when to stop."""
    found, open_hand = split_recordings(recordings)
    shuffled = [found[index] for index in np.random.default_rng(seed).permutation(len(found))]
    held_out, used = shuffled[: len(found) // 5], shuffled[len(found) // 5 :]
    checks = min(max(len(found) // 10, 1), 50)
    scales = Scales.of(used[checks:], open_hand.still)
    pairs = [scales.standardise(each) for each in used]
    weights = lstm.fit(
        pairs[checks:], pairs[:checks], hidden=hidden, steps=steps, seed=seed, progress=progress
    )

    info = SkillInfo(list(joint_names), open_hand, len(found), {})
    model = SkillModel(export(weights, scales, info))
    outputs = [model.run(each.positions)[0] for each in held_out]
    trained = np.asarray(lstm.forward(weights, scales.standardise(held_out[0])[0][:, None]))[:, 0]
    if not (gap := np.abs((outputs[0] - scales.effort_mean) / scales.effort_std - trained).max()) <= _PARITY:
        raise ModelError(f"the exported skill differs from the trained one by {gap:.2g} standard deviations")
    info = replace(info, errors=_errors(np.concatenate([each.efforts for each in held_out]), outputs))
    return TrainedSkill(export(weights, scales, info), info, used, held_out, outputs)


def _errors(efforts: Array, outputs: Sequence[Array]) -> dict[str, float]:
    mse = float(np.square(np.concatenate(outputs) - efforts).mean())
    return {"mse": mse, "r2": 1 - mse / max(float(efforts.var(axis=0).mean()), 1e-30)}
