"""What the models of card sorting share."""

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.cued import CuedModel
from crosslevel.abstractions.declarations import Array
from crosslevel.abstractions.model import Trial
from crosslevel.tasks import ChoiceTask, Task
from crosslevel.tasks.protocol import CARD


class CardModel(CuedModel):
    """A model of sorting. Each of a card's cues is a category, and its value is the key that it points to."""

    needs = "cards to sort"

    def can_do(self, task: Task) -> bool:
        return isinstance(task, ChoiceTask) and bool(task.cues) and CARD in task.display.features


def matches(trial: Trial) -> Array:
    """Return 1 where a key card matches the card in a category, shape (keys, categories)."""
    return 1.0 * (jnp.arange(len(trial["shown"]))[:, None] == trial["cues"])


def applied(trial: Trial) -> Array:
    """Return 1 for each category in which the key card that was chosen matches the card."""
    return 1.0 * (trial["cues"] == trial["choice"])
