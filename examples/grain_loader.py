"""Feeds Grain, which shuffles, batches and checkpoints any source that has rows by their numbers."""

import grain

import shardframe as sf


def main() -> None:
    data = sf.open_dataset("examples/data/clicks@2", columns=["user", "items", "query"], fill_null=0)
    # Grain's own batching cannot pad lists, and drops the zeros at the end of bytes.
    batches = grain.MapDataset.source(data).shuffle(seed=0).batch(16, batch_fn=data.collate).to_iter_dataset()

    first_run = iter(batches)
    next(first_run)
    checkpoint = first_run.get_state()

    second_run = iter(batches)
    second_run.set_state(checkpoint)
    print(
        "the resumed run goes on with", next(second_run)["user"][:4], "as the first does:", next(first_run)["user"][:4]
    )


if __name__ == "__main__":
    main()
