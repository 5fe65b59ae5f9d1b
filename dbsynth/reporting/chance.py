"""How many coincidences are too many."""

from scipy.stats import binom

# A report makes thousands of these tests, and one false alarm stops a pipeline.
FALSE_ALARM = 1e-6
# Chance is only estimated, so a rate may be twice it plus this much, up to half of the way to certainty.
MARGIN = 0.05


def beyond_chance(hits: int, trials: int, chance: float) -> bool:
    allowed = min(2 * chance + MARGIN, (1 + chance) / 2)
    return bool(binom.sf(hits - 1, trials, allowed) < FALSE_ALARM)
