"""The runs of MPI programs as Arrow tables.

>>> run = rankscope.open("RUN")
>>> run.table("calls").to_pandas()

Importing this package loads neither Arrow nor MPI, so it costs a recorded program nothing.
"""

from rankscope._command import RankscopeError
from rankscope._region import region
from rankscope._result import Result
from rankscope._run import Comparison, Prediction, Run, diff, open, replay

__all__ = ["Comparison", "Prediction", "RankscopeError", "Result", "Run", "diff", "open", "region", "replay"]
