import numpy as np

from sidx_decoders.stellar.buckets.seen import SeenKeys


def test_it_knows_just_the_keys_that_were_added_as_it_grows():
    rng, seen = np.random.default_rng(0), SeenKeys()
    keys, adds = rng.integers(0, 2**32, (200_000, 8), np.uint32), rng.random(200_000) < 0.5
    keys[0, :3] = 0
    keys[1:3] = keys[0] + np.eye(8, dtype=np.uint32)[1:3]
    adds[:3] = True, False, False
    for part in np.array_split(np.arange(len(keys)), 20):
        assert seen.are_new(keys[part], adds[part]).all()
    assert (seen.are_new(keys, np.zeros(len(keys), bool)) == ~adds).all()
    assert sum(table.nbytes for table in seen._tables) < 23 * adds.sum()
