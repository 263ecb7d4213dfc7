"""The sizes of the PV-RNN experiments, and their episodes."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from silico_env.agents.pretrained import TRAINING_SEED
from silico_env.checks import require_choice
from silico_env.episodes import Episodes
from silico_env.reaching.generator import generate

# All networks of an environment see the same sequences, as in the paper.
TEST_SEED = 2024


@dataclass(frozen=True)
class Budget:
    """The size of an experiment."""

    networks: int  # in each condition
    checkpoints: tuple[int, ...]  # The last is the length of training.
    learning_rate: float
    episodes: int = 18
    length: int = 512
    traversal_steps: int = 1024
    traversal_repeats: int = 16

    @staticmethod
    def preset(name: str) -> "Budget":
        require_choice("preset", name, BUDGETS)
        return BUDGETS[name]

    @staticmethod
    def for_gallery(name: str) -> "Budget":
        """The same sizes, but with enough networks at "quick" for a verdict."""
        return replace(Budget.preset(name), networks=8) if name == "quick" else Budget.preset(name)

    @staticmethod
    def of(settings: Mapping[str, Any]) -> "Budget":
        return Budget(
            **settings["budget"] | {"checkpoints": tuple(settings["budget"]["checkpoints"])}
        )

    def design(self) -> dict[str, Any]:
        """Return the arguments of an `Experiment` that follow from the budget."""
        notice = (
            f"This is not the paper's budget: {self.networks} networks per condition and "
            f"{self.epochs:,} epochs, against 20 and 200,000. Do not cite it as a replication."
        )
        return {
            "seeds": range(self.networks),
            "settings": {"budget": asdict(self)},
            "notice": "" if self == BUDGETS["paper"] else notice,
        }

    @property
    def epochs(self) -> int:
        return self.checkpoints[-1]

    def training_set(self, variance: float, seed: int = TRAINING_SEED) -> Episodes:
        return self._episodes("SilicoReachStationary-v0", seed, variance)

    def test_set(self, variance: float, env_id: str = "SilicoReach-v0") -> Episodes:
        return self._episodes(env_id, TEST_SEED, variance)

    def _episodes(self, env_id: str, seed: int, variance: float) -> Episodes:
        return generate(env_id, self.episodes, seed, target_variance=variance, length=self.length)


BUDGETS = {
    "tiny": Budget(
        2, (2, 20), 0.01, episodes=4, length=64, traversal_steps=48, traversal_repeats=2
    ),
    "quick": Budget(4, (300, 1000, 3000), 0.01),
    "paper": Budget(
        20, (1000, 2000, 5000, 10_000, 20_000, 50_000, 100_000, 150_000, 200_000), 0.001
    ),
}
