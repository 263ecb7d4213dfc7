"""The families of ring tasks (Yang et al. 2019; Liu, Zhu, Constantinidis & Zhou 2021)."""

from dataclasses import dataclass, field
from math import pi, tau

import numpy as np

from silico_env.checks import Array, as_levels
from silico_env.cognitive.draws import Draws
from silico_env.cognitive.rings import RingTask, angle_between
from silico_env.cognitive.task import DEFINING, Script, draw_signed, favours_first

DISTINCT = pi / 9  # A distractor or a non-matching test is at least 20 degrees from the cue.
STRENGTH = (0.8, 1.2)  # the range of the mean of two competing stimuli


@dataclass(frozen=True, kw_only=True)
class Saccade(RingTask):
    """Respond toward a cue, or away from it.

    Conditions: `direction` (the cue's), `ring` (1 or 2), and `distractor_direction` if there is
    such an epoch.
    """

    anti: bool = field(default=False, metadata=DEFINING)
    shown: tuple[str, ...] = field(default=("stimulus",), metadata=DEFINING)
    cue_rings: tuple[int, ...] = field(default=(1, 2), metadata=DEFINING)

    def write(self, script: Script, draw: Draws) -> None:
        direction, ring = self._direction(draw, "direction"), draw.label("ring", self.cue_rings)
        self._show_on(script, self.shown, direction, ring)
        script.conditions.update(direction=direction, ring=ring)
        if "distractor" in self.timing:
            elsewhere = self._away_from(draw, direction, DISTINCT)
            distractor = self._direction(draw, "distractor_direction", elsewhere)
            self._show_on(script, ("distractor",), distractor, ring)
            script.conditions.update(distractor_direction=distractor)
        self._respond(script, (direction + pi * self.anti) % tau)


@dataclass(frozen=True, kw_only=True)
class RingDecision(RingTask):
    """Respond toward the stronger of two directions, which are at least 90 degrees apart.

    On each ring that is in use their strengths are m + c and m - c, with m uniform from 0.8 to
    1.2. They come together, or in turn if there is an epoch "stimulus2".

    Conditions: `direction`, `direction2`, and `coherence`: the sum of c over the rings that count,
    positive if it favours `direction`. If both rings are in use, `coherence1` and `coherence2` are
    their c, and are what can be held.

    Attributes:
        coherences: The sizes of c, at most 0.8. Its sign is random.
    """

    used: tuple[int, ...] = field(metadata=DEFINING)
    counted: tuple[int, ...] = field(metadata=DEFINING)
    coherences: tuple[float, ...] = (0.08, 0.16, 0.32)

    def __post_init__(self) -> None:
        super().__post_init__()
        levels = as_levels("coherences", self.coherences, STRENGTH[0])
        object.__setattr__(self, "coherences", levels)

    def write(self, script: Script, draw: Draws) -> None:
        first = self._direction(draw, "direction")
        second = self._direction(draw, "direction2", self._away_from(draw, first, pi / 2))
        mean, coherence = np.zeros((2, draw.trials, self.rings))
        evidence = np.zeros(draw.trials)
        for ring in self.used:
            name = "coherence" if len(self.used) == 1 else f"coherence{ring}"
            drawn = draw_signed(draw, self.coherences)
            if ring == 2 and self.counted == (1, 2):  # The rings must not cancel.
                drawn = np.where(evidence + drawn == 0, evidence, drawn)
            script.conditions[name] = drawn = draw.number(name, drawn, -STRENGTH[0], STRENGTH[0])
            mean[:, ring - 1], coherence[:, ring - 1] = draw.uniform(*STRENGTH), drawn
            if ring in self.counted:
                evidence += drawn
        later = "stimulus2" if "stimulus2" in self.timing else "stimulus"
        self._show(script, ("stimulus",), self._bump(first), mean + coherence)
        self._show(script, (later,), self._bump(second), mean - coherence)
        script.conditions.update(direction=first, direction2=second, coherence=evidence)
        self._respond(script, np.where(favours_first(draw, evidence), first, second))


@dataclass(frozen=True, kw_only=True)
class RingMatch(RingTask):
    """A test follows a sample. Respond toward it if they match (or if not); else keep fixating.

    They match by direction, or by category: 0 up to pi, and pi up to 2 pi. The test is shown
    throughout the response epoch.

    Conditions: `direction`, `match` (0 or 1), `ring` and `ring2` (where each is shown); and from
    those `direction2`.
    """

    by_category: bool = field(metadata=DEFINING)
    respond_to_match: bool = field(metadata=DEFINING)

    def write(self, script: Script, draw: Draws) -> None:
        sample, match = self._direction(draw, "direction"), draw.label("match", (0, 1))
        ring, ring2 = draw.label("ring", (1, 2)), draw.label("ring2", (1, 2))
        if self.by_category:
            upper = _in_upper_half(self._directions)
            above, below = draw.pick(self._directions[upper]), draw.pick(self._directions[~upper])
            test = np.where(_in_upper_half(sample) == match, above, below)
        else:
            test = np.where(match, sample, self._away_from(draw, sample, DISTINCT) % tau)
        self._show_on(script, ("stimulus",), sample, ring)
        self._show_on(script, ("response",), test, ring2)
        script.conditions.update(
            direction=sample, direction2=test, match=match, ring=ring, ring2=ring2
        )
        self._respond(script, test, due=match == self.respond_to_match)


def _in_upper_half(direction: Array) -> Array:
    """Return which lie from 0 up to but not at pi, whatever their rounding."""
    return angle_between(direction + 1e-9, np.array(pi / 2)) < pi / 2
