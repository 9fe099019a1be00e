"""Measures rankscope beside its peers, in one run on one machine. Start it with scripts/bench."""
