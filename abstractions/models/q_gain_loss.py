"""Q-learning with separate rates for good and bad news."""

from operator import sub

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.choice import inverse_temperature, rate
from crosslevel.abstractions.declarations import Array, Derived
from crosslevel.abstractions.model import Values
from crosslevel.abstractions.models.q_learning import QLearning


class QGainLoss(QLearning):
    """Learn at one rate from outcomes that meet expectation, and at another from those that fall short."""

    name = "q-gain-loss"
    summary = "Q-learning with one learning rate for positive prediction errors and one for negative"
    source = "Frank, Moustafa, Haughey, Curran & Hutchison 2007"
    parameters = (
        rate("alpha_gain", "learning rate for positive prediction errors"),
        rate("alpha_loss", "learning rate for negative prediction errors"),
        inverse_temperature(4.0, margin=1.0),
    )
    derived = (Derived("learning_bias", ("alpha_gain", "alpha_loss"), sub, 0.05, "alpha_gain − alpha_loss"),)

    def learning_rate(self, p: Values, error: Array) -> Array:
        return jnp.where(error >= 0, p.alpha_gain, p.alpha_loss)
