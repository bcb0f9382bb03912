"""A checkpoint leaves the rows that were not seen, whatever changes in between."""

import json
import pickle
import random
import shutil
from collections import Counter

import numpy as np
import pytest
from shards import ROWS, WRITERS, write_uneven

import shardframe as sf

pytestmark = pytest.mark.filterwarnings("ignore:.*only be read from its start")


def steps(batches, workers=1):
    """Asks the workers in turn, as a DataLoader does."""
    turns = [[batch["n"].tolist() for batch in batches._counted().numpy("{}", n, workers)] for n in range(workers)]
    return [turns[step % workers][step // workers] for step in range(sum(map(len, turns)))]


@pytest.mark.parametrize("seed", range(8 * len(WRITERS)))
def test_every_row_comes_once_under_random_changes(tmp_path, seed):
    rng, kind = random.Random(seed), list(WRITERS)[seed % len(WRITERS)]
    if rng.random() < 0.3:
        WRITERS[kind](tmp_path / "one", range(ROWS))
    else:
        write_uneven(tmp_path, kind)
    fixed = {"columns": ["n"]}
    if rng.random() < 0.75:
        fixed |= {"shuffle": True, "seed": seed, "shuffle_buffer_bytes": rng.choice([700, 5000, 10**6])}
    if rng.random() < 0.3:
        fixed["rows"] = sorted(rng.choices(range(ROWS), k=800))
    left, start, unbroken = Counter(fixed.get("rows", range(ROWS))), {"epoch": rng.randrange(9)}, None
    while left.total() > 20:
        if unbroken is None or rng.random() < 0.7:
            counts, unbroken = {"batch_size": rng.randint(2, 60), "drop_last": rng.random() < 0.4}, None
            ranks = rng.randint(1, 7)
        shards = [sf.open_batches(tmp_path, shard=(rank, ranks), **fixed, **counts, **start) for rank in range(ranks)]
        shards[0] = pickle.loads(pickle.dumps(shards[0]))
        epochs = [steps(shard, rng.randint(1, 4)) for shard in shards]
        assert epochs[-1] == [batch["n"].to_list() for batch in shards[-1]]
        assert epochs == (unbroken or epochs)
        assert {len(epoch) for epoch in epochs} == {shard.num_batches() for shard in shards} == {len(epochs[0])}
        offered = Counter(row for epoch in epochs for batch in epoch for row in batch)
        if counts["drop_last"]:
            assert offered <= left and left.total() - offered.total() < ranks * counts["batch_size"] + ranks
        else:
            assert offered == left

        done = rng.choice([rng.randint(0, len(epochs[0])), rng.randint(0, len(epochs[0]) // 3)])
        states = {json.dumps(shard.checkpoint(done)) for shard in shards}
        assert len(states) == 1
        start, unbroken = {"checkpoint": json.loads(states.pop())}, [epoch[done:] for epoch in epochs]
        left -= Counter(row for epoch in epochs for batch in epoch[:done] for row in batch)


@pytest.fixture
def batches(tmp_path):
    return sf.open_batches(write_uneven(tmp_path / "data", "tfrecord"), batch_size=30, shuffle=True, seed=3, epoch=2)


def test_a_checkpoint_holds_for_its_epoch_alone(batches):
    rest = batches.replace(epoch=0).replace(checkpoint=batches.replace(start_batch=4).checkpoint(6))
    assert steps(rest) == steps(rest.replace(epoch=2)) == steps(batches)[10:]
    assert steps(rest.replace(start_batch=1)) == steps(batches)[11:]
    assert steps(rest.replace(epoch=3)) == steps(batches.replace(epoch=3))
    assert steps(batches.replace(shard=(1, 9), checkpoint=batches.checkpoint(34))) == []


def test_the_stored_form_gives_the_same_rows_in_every_release(tmp_path):
    """Users keep these. If this fails, mend the code and not the numbers."""
    np.save(tmp_path / "rows.npy", np.array([(n,) for n in range(500)], [("n", "<i8")]))
    state = {
        "version": 1,
        "epoch": 1,
        "shuffle": {"seed": 7, "buffer_bytes": 4000},
        "data": "4b9b0f202d2a8301",
        "stages": [
            {"shards": 4, "batch_size": 10, "drop_last": False, "steps": 5},
            {"shards": 3, "batch_size": 16, "drop_last": True, "steps": 2},
        ],
    }
    options = {"batch_size": 6, "shuffle": True, "seed": 7, "shuffle_buffer_bytes": 4000, "shard": (1, 2)}
    rest = steps(sf.open_batches(tmp_path / "rows.npy", checkpoint=state, **options))
    assert (len(rest), rest[0], rest[-1]) == (17, [439, 484, 38, 62, 265, 290], [353, 196, 273, 105, 440, 409])


def test_data_may_move_but_not_change(batches, tmp_path):
    state, options = batches.checkpoint(5), {"batch_size": 30, "shuffle": True, "seed": 3}
    moved = shutil.copytree(tmp_path / "data", tmp_path / "moved")
    assert steps(sf.open_batches(moved, checkpoint=state, **options)) == steps(batches)[5:]
    for changed in [{"seed": 4}, {"shuffle_buffer_bytes": 9000}, {"shuffle": False, "seed": 0}]:
        with pytest.raises(ValueError, match=r"(?s)another order.*seed.* 3"):
            sf.open_batches(moved, checkpoint=state, **options | changed)
    for changed in [{"n_rows": 999}, {"rows": range(1, ROWS)}]:
        with pytest.raises(ValueError, match="other files"):
            sf.open_batches(moved, checkpoint=state, **options | changed)
    (moved / "part2").unlink()
    with pytest.raises(ValueError, match="other files"):
        sf.open_batches(moved, checkpoint=state, **options)


def test_other_values_in_a_file_of_the_same_size_are_noticed(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(100))
    state = sf.open_batches(tmp_path / "a.npy", batch_size=5).checkpoint(1)
    np.save(tmp_path / "a.npy", np.arange(100)[::-1])
    with pytest.raises(ValueError, match="other files"):
        sf.open_batches(tmp_path / "a.npy", batch_size=5, checkpoint=state)


def test_impossible_checkpoints_name_their_fault(batches, tmp_path, monkeypatch):
    state = batches.checkpoint(33)
    [stage] = state["stages"]
    for changes, message in [
        ({"checkpoint": state | {"version": 2}}, "newer shardframe"),
        ({"checkpoint": {}}, "damaged"),
        ({"checkpoint": state | {"stages": [stage | {"shards": 0}]}}, "damaged"),
        ({"checkpoint": state | {"stages": [stage | {"steps": 2**63}]}}, "damaged"),
        ({"checkpoint": state | {"stages": [stage | {"batch_size": 2**63, "steps": 2}]}}, "damaged"),
        ({"checkpoint": state, "epoch": 3}, "of epoch 2"),
        ({"checkpoint": state, "shard": (0, 11)}, "only 10 rows left"),
    ]:
        with pytest.raises(ValueError, match=message):
            batches.replace(**changes)
    with pytest.raises(ValueError, match="no step 35"):
        batches.checkpoint(35)
    with pytest.raises(ValueError, match="unequal steps"):
        sf.open_batches(tmp_path / "data", batch_size=5, balance="bytes", shard=(0, 2)).checkpoint(1)
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(ValueError, match="how many ranks"):
        batches.checkpoint(1)
