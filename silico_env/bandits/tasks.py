"""The tasks. Each one's docstring specifies its environment too."""

import math
from dataclasses import dataclass

import numpy as np

from silico_env.bandits.schedule import BanditTask, Schedule
from silico_env.checks import (
    Array,
    as_levels,
    require,
    require_choice,
    require_count,
    require_number,
)


@dataclass(frozen=True, kw_only=True)
class Bandit(BanditTask):
    """Two Bernoulli arms, whose chances of reward are drawn anew for each episode.

    The observation is the fraction of the episode that has passed.

    Attributes:
        arms: "independent" chances, each uniform on 0 to 1, or "dependent" ones, (p, 1 - p).
    """

    arms: str = "independent"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("arms", self.arms, ("independent", "dependent"))

    @property
    def n_observations(self) -> int:
        return 1

    def draw(self, episodes: int, generator: np.random.Generator) -> Schedule:
        chances = generator.random((episodes, 1, 2))
        if self.arms == "dependent":
            chances[..., 1] = 1 - chances[..., 0]
        probabilities = chances.repeat(self.trials, axis=1)
        rewards = generator.random(probabilities.shape) < probabilities
        clock = np.arange(self.trials + 1, dtype=np.float32)[:, None, None] / self.trials
        observations = np.broadcast_to(clock, (episodes, self.trials + 1, 2, 1))
        return Schedule(observations, rewards.astype(np.float32), probabilities, {})


@dataclass(frozen=True, kw_only=True)
class TwoStep(BanditTask):
    """An action leads to one of two states, and the state decides the chance of reward.

    The observation is the state that the last action led to, one-hot, and zeros at first. The
    hidden variables are `common`, whether action i led to state i, and `good_state`.

    Attributes:
        common: The probability that action i leads to state i.
        good: The chance of reward in the good state. In the other it is 1 - good.
        swap: The probability, on each trial, that the states swap their chances.
    """

    common: float = 0.8
    good: float = 0.9
    swap: float = 0.025

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("common", self.common, least=0.5, most=1)
        require_number("good", self.good, least=0.5, most=1)
        require_number("swap", self.swap, most=1)

    @property
    def n_observations(self) -> int:
        return 2

    def draw(self, episodes: int, generator: np.random.Generator) -> Schedule:
        shape, both = (episodes, self.trials), np.arange(2)
        swaps = (generator.random(shape) < self.swap).cumsum(axis=1)
        good_state = (generator.integers(2, size=(episodes, 1)) + swaps) % 2
        common = generator.random(shape) < self.common
        reached = both ^ ~common[..., None]  # by action
        chances = np.where(reached == good_state[..., None], self.good, 1 - self.good)
        rewards = generator.random(chances.shape) < chances
        observations = np.zeros((episodes, self.trials + 1, 2, 2), np.float32)
        observations[:, 1:] = reached[..., None] == both
        better = self.common * self.good + (1 - self.common) * (1 - self.good)
        probabilities = np.where(both == good_state[..., None], better, 1 - better)
        truth = {"common": common, "good_state": good_state}
        return Schedule(observations, rewards.astype(np.float32), probabilities, truth)


@dataclass(frozen=True, kw_only=True)
class NAlternative(BanditTask):
    """Pick the strongest of N noisy channels, when a hidden context links each answer to the last.

    The context is a step round the ring of N: 0 (repeat), 1 or -1. With two alternatives the last
    two coincide, so there it is 0 or 1 (alternate). Only the correct choice is rewarded.

    The observation has a channel for each alternative. The first N are active, at
    1 + 0.4 (strength log2(N) [correct] + ξ) with ξ ~ N(0, 1), and the rest are 0. The factor
    log2(N) keeps the task about as hard for any N. The hidden variables are `context`, `strength`
    and `active`, which is N.

    Attributes:
        alternatives: The number of channels and of actions.
        active: N. By default it is drawn for each episode: 2 with the probability `two_share`,
            and otherwise uniformly from 3 to `alternatives`.
        follow: The probability that the answer takes the context's step. The others share the rest.
        hazard: The probability, on each trial, that the context is drawn anew.
        strengths: Of the stimulus, in SDs of the noise. Each trial draws one.
    """

    alternatives: int = 8
    active: int | None = None
    two_share: float = 0.01
    follow: float = 0.8
    hazard: float = 0.0125
    strengths: tuple[float, ...] = (0.0, 0.5, 1.0, 2.0, 4.0)

    NOISE = 0.4

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("alternatives", self.alternatives, least=2)
        if self.active is not None:
            require_count("active", self.active, least=2)
            expected = f"at most the {self.alternatives} alternatives"
            require(self.active <= self.alternatives, "active", expected, self.active)
        for name in ("two_share", "follow", "hazard"):
            require_number(name, getattr(self, name), most=1)
        object.__setattr__(self, "strengths", as_levels("strengths", self.strengths))

    @property
    def n_actions(self) -> int:
        return self.alternatives

    @property
    def n_observations(self) -> int:
        return self.alternatives

    @property
    def bounds(self) -> tuple[float, float]:
        """They reach 8 SD past the means."""
        strongest = max(self.strengths) * math.log2(self.alternatives)
        return 1 - 8 * self.NOISE, 1 + (strongest + 8) * self.NOISE

    def draw(self, episodes: int, generator: np.random.Generator) -> Schedule:
        shape = (episodes, self.trials + 1)  # The episode ends on a stimulus that gets no answer.
        active = self._active(episodes, generator)
        context = self._contexts(active, shape, generator)
        strays = generator.integers(1, active, shape) * (generator.random(shape) >= self.follow)
        answer = (generator.integers(active) + (context + strays).cumsum(axis=1)) % active
        strength = generator.choice(self.strengths, shape)

        channels = np.arange(self.alternatives)
        correct = (answer[..., None] == channels).astype(np.float32)
        evidence = generator.standard_normal(correct.shape, np.float32)
        evidence += correct * (strength * np.log2(active)).astype(np.float32)[..., None]
        stimuli = (1 + self.NOISE * evidence) * (channels < active[..., None])
        observations = np.broadcast_to(stimuli[:, :, None], (*correct.shape, self.alternatives))
        hidden = {"context": context, "strength": strength, "active": active.repeat(shape[1], 1)}
        truth = {name: values[:, :-1] for name, values in hidden.items()}
        return Schedule(observations, correct[:, :-1], correct[:, :-1], truth)

    def _active(self, episodes: int, generator: np.random.Generator) -> Array:
        if self.active or self.alternatives == 2:
            return np.full((episodes, 1), self.active or 2)
        more = generator.integers(3, self.alternatives + 1, (episodes, 1))
        return np.where(generator.random((episodes, 1)) < self.two_share, 2, more)

    def _contexts(
        self, active: Array, shape: tuple[int, int], generator: np.random.Generator
    ) -> Array:
        drawn = np.array([0, 1, -1])[generator.integers(np.minimum(active, 3), size=shape)]
        redrawn = (generator.random(shape) < self.hazard) * np.arange(shape[1])
        return np.take_along_axis(drawn, np.maximum.accumulate(redrawn, axis=1), axis=1)
