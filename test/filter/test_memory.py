"""Work and memory stay bounded however long the tracker runs."""

import gc
import sys

import numpy as np
from support.toy_model import palm_for, toy_model_bytes
from support.tracker_rig import AIMS, GUESS, Rig, shifted

from grasp_models import GraspModel


def held_bytes(root):
    seen, stack, total = set(), [root], 0
    while stack:
        item = stack.pop()
        if id(item) not in seen and not callable(item):
            seen.add(id(item))
            total += sys.getsizeof(item)
            stack += [item.base] if isinstance(item, np.ndarray) else gc.get_referents(item)
    return total


def test_the_fortieth_grasp_costs_no_more_than_the_tenth_could():
    class Counting(GraspModel):
        poses = 0

        def run(self, poses, names, *, check=True):
            Counting.poses += np.size(poses) // 7
            return super().run(poses, names, check=check)

    rig, work, memory = (
        Rig([Counting(toy_model_bytes())], nudge_mm=1.5, nudge_deg=1, max_particles=300),
        [],
        [],
    )
    for index in range(40):
        Counting.poses = 0
        rig.grasp(AIMS[index % 6])
        work.append(Counting.poses)
        memory.append(held_bytes(rig.tracker))
    assert np.median(work[30:]) < 1.3 * np.median(work[8:18])
    assert np.median(memory[30:]) < 1.3 * np.median(memory[8:18])


def test_memory_stays_flat_over_pick_and_place_cycles_and_no_part_inherits_a_belief():
    rig, memory, covariances = Rig(max_particles=300), [], set()
    for _ in range(40):
        rig.see(GUESS)
        rig.close()
        covariances.add((rig.verdict.grasp, rig.estimate.covariance.tobytes()))
        rig.move(shifted(rig.palm, z=0.1))
        rig.open()
        rig.tracker.frames.clear()  # bounded on its own: see below
        memory.append(held_bytes(rig.tracker))
    assert len(covariances) == 1
    assert memory[-1] <= memory[25] + 1000  # the check over successive parts remembers twenty


def test_streams_that_lead_nowhere_do_not_pile_up():
    rig, palm, memory = Rig(), palm_for(GUESS), []
    for index in range(20_000):
        rig.tracker.on_palm_pose(200 + index / 250, "world", palm)
        rig.tracker.on_joints(200 + index / 250, [f"joint_{index}"], [0.0])
        if index % 8 == 0:
            rig.tracker.on_object_pose(200 + index / 250, "nowhere", GUESS)
        if index in (9_999, 19_999):
            memory.append(held_bytes(rig.tracker))
    assert memory[1] < 1.05 * memory[0]
