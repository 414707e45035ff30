"""A read-out. It runs on a pool's saved weights, without retraining.

sugarbench --table 1 --profile quick --plugin examples/readout.py --methods sugar-ens sugar+top2
"""

from sugarbench.baselines import register_readout
from sugarbench.baselines.pools import Vote


@register_readout("top2")
def top_two(pool):
    """The soft vote of the two members that validate best."""
    return Vote(tuple(sorted(pool.members, key=pool.merit, reverse=True)[:2]))
