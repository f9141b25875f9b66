import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from sklearn.neighbors import KNeighborsRegressor

from benchmarks.demonstrations import JOINTS, simulate, write_recording
from grasp_models.cli import main
from grasp_models.errors import ModelError
from grasp_models.skill.decimation import DELAY, decimate, ticks_until
from grasp_models.skill.demonstrations import Demonstration, split_recordings
from grasp_models.skill.model import SkillModel
from grasp_models.skill.report import skill_figure
from grasp_models.skill.stream import SkillStream
from grasp_models.skill.train import train_skill

RATE = 100


def closings(count, seed=0):
    """Positions and efforts of several closings in a row."""
    rng = np.random.default_rng(seed)
    return [np.vstack(part) for part in zip(*(simulate(rng, RATE) for _ in range(count)), strict=True)]


def streamed(model, times, positions):
    stream = SkillStream(model)
    ticks = [
        tick for time, row in zip(times, positions.tolist(), strict=True) for tick in stream.feed(time, row)
    ]
    return np.array([tick[0] for tick in ticks]), np.array([tick[2] for tick in ticks]), stream


def test_the_lstm_has_under_half_the_error_of_a_memoryless_model(skill):
    (x, y), (unseen, truth) = (
        (np.vstack([d.positions for d in part]), np.vstack([d.efforts for d in part]))
        for part in (skill.used, skill.held_out)
    )
    memoryless = min(
        np.square(KNeighborsRegressor(k).fit(x, y).predict(unseen) - truth).mean() for k in (20, 200)
    )
    assert np.square(np.vstack(skill.outputs) - truth).mean() == pytest.approx(skill.info.errors["mse"])
    assert skill.info.errors["mse"] < memoryless / 2
    assert not {d.name for d in skill.used} & {d.name for d in skill.held_out}


def test_the_file_holds_one_standard_lstm_with_trained_peepholes(skill):
    model = onnx.load_from_string(skill.content)
    onnx.checker.check_model(model, full_check=True)
    (lstm,) = [node for node in model.graph.node if node.op_type == "LSTM"]
    peepholes = next(numpy_helper.to_array(t) for t in model.graph.initializer if t.name == lstm.input[7])
    assert {node.domain for node in model.graph.node} == {""}
    assert np.abs(peepholes).max() > 0.05


def test_step_by_step_equals_the_whole_sequence(skill):
    model, state = SkillModel(skill.content), None
    for row, whole in zip(skill.held_out[0].positions, skill.outputs[0], strict=True):
        efforts, state = model.run(row[None], state)
        np.testing.assert_allclose(efforts[0], whole, atol=1e-5)


def test_a_live_stream_of_many_closings_equals_each_closing_alone(skill):
    model, (positions, _) = SkillModel(skill.content), closings(3)
    times = np.arange(len(positions)) / RATE
    stamps, efforts, _ = streamed(model, 1000 + times, positions)
    slow = decimate(times, positions, 0, ticks_until(times[-1]))
    motions = model.info.open_hand.motions(slow)
    assert len(motions) == 3
    for span in motions:
        np.testing.assert_allclose(efforts[span], model.run(slow[span])[0], atol=1e-4)
    np.testing.assert_allclose(stamps, 1000 + np.arange(len(slow)) / 50 - DELAY)


@pytest.mark.parametrize("shift", [100.0, -100.0])
def test_a_gap_or_a_jump_back_starts_the_stream_afresh(skill, shift):
    model, (positions, _) = SkillModel(skill.content), closings(1)
    times = 1000 + np.arange(len(positions)) / RATE
    _, alone, _ = streamed(model, times, positions)
    _, after, stream = streamed(
        model, np.r_[times[:150], times + shift], np.vstack([positions[:150], positions])
    )
    np.testing.assert_allclose(after[-len(alone) :], alone, atol=1e-5)
    assert stream.restarts == 1


def test_the_command_learns_from_one_bag_of_many_closings(tmp_path, capsys):
    bag = write_recording(tmp_path / "bag", *closings(6), RATE)
    assert main(["skill", str(bag), "-o", str(tmp_path / "s.onnx"), "--steps", "20", "--hidden", "4"]) == 0
    assert "6 demonstrations" in capsys.readouterr().out
    assert SkillModel(tmp_path / "s.onnx").info.joint_names == JOINTS
    assert (tmp_path / "s.png").read_bytes().startswith(b"\x89PNG")


def test_closings_are_told_apart_though_one_finger_never_moves():
    positions, efforts = closings(5)
    positions[:, 2] = np.random.default_rng(0).normal(0, 0.002, len(positions))
    found, _ = split_recordings([Demonstration("pinch", positions[::2], efforts[::2])])
    assert len(found) == 5
    assert all(each.positions[0, 0] < 0.05 and len(each.positions) > 100 for each in found)


def with_gap(positions, efforts):
    positions[100:130] = np.nan
    return positions, efforts


@pytest.mark.parametrize(
    ("spoil", "options", "cause"),
    [
        (lambda p, e: (p, e[:, :0]), [], "bag: finger_1 has no effort"),
        (lambda p, e: (p, 0 * e), [], "bag: finger_1 has no efforts: all are 0"),
        (lambda p, e: (p, np.nan * e), [], "bag: finger_1 has no efforts: all are nan"),
        (with_gap, [], "bag: finger_1 has a gap of 0.31 s at 0.99 s"),
        (lambda p, e: (np.degrees(p), e), [], "degrees?"),
        (lambda p, e: (0 * p, e), [], "bag: the fingers never close"),
        (lambda p, e: (p, e), [], "too few demonstrations: found 1"),
        (
            lambda p, e: (p, e),
            ["--joints", "finger_1", "finger_2", "thumb"],
            "no joint thumb; it has finger_1",
        ),
        (lambda p, e: (p, e), ["--topic", "hand"], "no messages on /hand. Its topics: /joint_states"),
        (lambda p, e: (p, e), ["--plot", "picture.docx"], "must end in"),
        (lambda p, e: (p, e), ["./bag/"], "a bag is given twice"),
    ],
)
def test_bad_demonstrations_are_refused_by_name(tmp_path, capsys, monkeypatch, spoil, options, cause):
    monkeypatch.chdir(tmp_path)
    write_recording(tmp_path / "bag", *spoil(*closings(1)), RATE)
    assert main(["skill", "-o", "s.onnx", "bag", *options]) == 1
    assert cause in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["bag"]


def test_a_truncated_or_foreign_skill_file_is_named(skill, tmp_path):
    (tmp_path / "cut.onnx").write_bytes(skill.content[:500])
    with pytest.raises(ModelError, match=r"cut\.onnx: not a whole ONNX file"):
        SkillModel(tmp_path / "cut.onnx")
    foreign = onnx.load_from_string(skill.content)
    del foreign.metadata_props[:]
    with pytest.raises(ModelError, match="not a closing skill"):
        SkillModel(foreign.SerializeToString())


def test_one_sliding_jaw_gives_a_skill_in_metres():
    positions, efforts = closings(6)
    times = np.arange(len(positions)) / RATE
    jaw = np.column_stack([0.025 - 0.01 * positions[:, 0], efforts[:, 0]])
    slow = decimate(times, jaw, 0, ticks_until(times[-1]))
    trained = train_skill([Demonstration("jaw", slow[:, :1], slow[:, 1:])], ["jaw"], hidden=4, steps=20)
    assert trained.info.demonstrations == 6
    assert streamed(SkillModel(trained.content), times, jaw[:, :1])[1].shape == (len(slow), 1)
    assert len(skill_figure(trained).axes) == 4
