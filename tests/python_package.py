"""The Python package, on the run of `programs/regions.py` that RUN names."""

import gc
import os
import unittest

import polars
import pyarrow
import rankscope

run = rankscope.open(os.environ["RUN"])
SOLVE = '=solve,\n"é"'


class Package(unittest.TestCase):
    def test_every_list_is_a_table_for_pandas_and_polars(self):
        self.assertGreater(len(run.tables), 25)
        for name in [name for name in run.tables if "." not in name]:
            table = run.table(name)
            self.assertEqual({len(table.to_pandas()), len(polars.from_arrow(table))}, {len(run[name])}, name)
        calls = run.table("calls").to_pandas()
        self.assertEqual(list(calls[calls.function == "MPI_Barrier"]["count"]), [3, 3])

    def test_regions(self):
        counts = {row["name"]: row["count"] for row in run["regions"]}
        self.assertEqual(counts, {"imports": 0, "step": 6, SOLVE: 6, "failing": 2})
        inside = rankscope.open(run.path, region="step").table("calls")
        self.assertIn("MPI_Barrier", inside["function"].to_pylist())

    def test_events_by_rank_and_time(self):
        events = pyarrow.Table.from_batches(run.events()).to_pandas()
        self.assertEqual(events["count"].sum(), sum(row["count"] for row in run["calls"]))
        barriers = events[(events.function == "MPI_Barrier") & (events["rank"] == 1)]
        self.assertEqual(list(barriers.region), [SOLVE] * 3)
        middle = (barriers.enter_ns.iloc[1] + 1) / 1e9
        (only,) = pyarrow.Table.from_batches(run.events([1], middle, middle)).to_pylist()
        self.assertEqual((only["rank"], only["enter_ns"]), (1, barriers.enter_ns.iloc[1]))
        self.assertEqual([list(run.events(from_s=1e6)), list(run.events([]))], [[], []])

    def test_replay_and_diff(self):
        slow = rankscope.replay(run, latency=0.5, bandwidth="1GBps").run
        gc.collect()
        self.assertGreater(slow["duration_s"], 1.5)
        self.assertGreater(slow.table("network.links").num_rows, 0)
        self.assertTrue(rankscope.diff(run, slow, fail_above=5).failed)
        self.assertFalse(rankscope.diff(run, run.path, vs=[run, run], fail_above=0, fail_calls=0).failed)

    def test_errors_say_what_is_wrong(self):
        self.assertRaises(FileNotFoundError, rankscope.open, "no such run")
        self.assertRaisesRegex(KeyError, "there are .*calls", run.table, "call")
        self.assertRaisesRegex(rankscope.RankscopeError, "has no rank 7", list, run.events([7]))
        self.assertRaisesRegex(
            rankscope.RankscopeError, "no recorded rank", rankscope.open(run.path.parent).table, "calls"
        )


unittest.main()
