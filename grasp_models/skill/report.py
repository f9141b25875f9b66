"""A picture of how a skill does on a demonstration that it has not seen."""

import numpy as np
from matplotlib.figure import Figure
from scipy.signal import ShortTimeFFT, get_window

from grasp_models.geometry import Array
from grasp_models.skill.decimation import RATE
from grasp_models.skill.train import TrainedSkill

BAND = 10  # Hz: what a person's hand can do
_TRANSFORM = ShortTimeFFT(get_window("hann", 32), hop=2, fs=RATE, mfft=128, scale_to="magnitude")
_RANGE_DB = 60


def spectrogram(efforts: Array) -> Array:
    """Magnitudes [J, frequency, time] of efforts [T, J]."""
    return np.abs(_TRANSFORM.stft(np.pad(efforts, ((0, _TRANSFORM.m_num), (0, 0)), "edge").T, padding="edge"))


def spectral_error(skill: TrainedSkill) -> float:
    """How far the outputs' spectrograms are from the held-out ones below `BAND`, as a share of their size."""
    mean, low = np.concatenate([each.efforts for each in skill.held_out]).mean(axis=0), _TRANSFORM.f < BAND
    shown, given = (
        np.concatenate([spectrogram(efforts - mean)[:, low] for efforts in sequences], axis=-1)
        for sequences in ([each.efforts for each in skill.held_out], skill.outputs)
    )
    return float(np.linalg.norm(given - shown) / np.linalg.norm(shown))


def skill_figure(skill: TrainedSkill) -> Figure:
    """Efforts and spectrograms of the held-out demonstration with the median error."""
    errors = [np.square(d.efforts - out).mean() for d, out in zip(skill.held_out, skill.outputs, strict=True)]
    typical = int(np.argsort(errors)[len(errors) // 2])
    shown, given = skill.held_out[typical].efforts, skill.outputs[typical]
    levels = [20 * np.log10(spectrogram(efforts) + 1e-12) for efforts in (shown, given)]
    times, top = np.arange(len(shown)) / RATE, levels[0].max()
    frames = (np.arange(levels[0].shape[-1]) + _TRANSFORM.p_min) * _TRANSFORM.delta_t

    joints = len(skill.info.joint_names)
    figure = Figure(figsize=(3.5 + 2.5 * joints, 7), layout="constrained")
    axes = figure.subplots(3, joints, sharex=True, sharey="row", squeeze=False)
    for joint, (name, column) in enumerate(zip(skill.info.joint_names, axes.T, strict=True)):
        column[0].plot(times, shown[:, joint], label="demonstration")
        column[0].plot(times, given[:, joint], label="LSTM")
        column[0].set_title(name, parse_math=False)
        for plot, level in zip(column[1:], levels, strict=True):
            mesh = plot.pcolormesh(frames, _TRANSFORM.f, level[joint], vmin=top - _RANGE_DB, vmax=top)
            plot.axhline(BAND, color="white", linestyle=":", linewidth=1)
        column[2].set(xlabel="time (s)", xlim=(0, times[-1]))
    for plot, label in zip(axes[:, 0], ("effort", "demonstration (Hz)", "LSTM (Hz)"), strict=True):
        plot.set_ylabel(label)
    axes[0, 0].legend()
    figure.colorbar(mesh, ax=axes[1:], label="dB")
    figure.suptitle("The held-out demonstration with the median error")
    return figure
