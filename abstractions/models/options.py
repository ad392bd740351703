"""Hierarchical actor-critic learning with options, in the four rooms."""

from typing import Any

import numpy as np

from crosslevel.abstractions.backend import jnp, load_jax
from crosslevel.abstractions.choice import Chooser, rate
from crosslevel.abstractions.declarations import Array, Free
from crosslevel.abstractions.model import Latents, State, Trial, Values
from crosslevel.core.parameters import Parameter
from crosslevel.tasks.four_rooms import CELLS, LEADS_TO, MARKS, FourRooms

REWARD = 100.0
"""For the goal, and the pseudo-reward for a subgoal."""
_MOVES = LEADS_TO.shape[1]
_WINDOWS = (
    (0, 2),
    (2, 0),
    (0, 8),
    (3, 10),
    (8, 0),
    (10, 2),
    (8, 10),
    (10, 8),
)  # two in each room's outer walls


def _subgoals() -> tuple[np.ndarray, np.ndarray]:
    """Return two options a room: their subgoals, and where they can run. First doorways, then windows."""
    rooms = [np.isin(MARKS, list(marks)) for marks in ("aS", "b", "c", "dG")]
    doors = [room[LEADS_TO].any(axis=1) & (MARKS == "+") for room in rooms]
    goals = np.array([np.nonzero(doors)[1], list(map(CELLS.index, _WINDOWS))])
    return goals, np.logical_or(rooms, doors).repeat(2, axis=0) & (np.arange(len(CELLS)) != goals[..., None])


GOALS, DOMAINS = _subgoals()


class Options(Chooser):
    """A root picks a move or an option, which keeps control until it leaves its room or reaches its subgoal.

    Row 0 of the state's tables is the root's. Nobody sees which option is running, so it cannot be fitted.
    """

    name = "options"
    summary = "An actor-critic that can call practised routines, each of which walks to a subgoal"
    source = "after Botvinick, Niv & Barto 2009"
    parameters = (
        rate("alpha_critic", "learning rate of each critic", 0.2),
        rate("alpha_actor", "learning rate of each actor", 0.1),
        Free("gamma", 0.9, 0, 1, description="discount for each move", margin=0.02),
        Free("temperature", 10.0, 0, description="of the softmax, in points", margin=2.0, prior_sd=1.0),
    )
    constants = (
        Parameter("subgoals", 1, 0, 2, description="0 for no options, 1 for doorways, 2 for windows"),
        Parameter(
            "practice", 400, 0, 5000, description="expected visits of each option to each cell beforehand"
        ),
    )
    task_type = FourRooms
    needs = "rooms to walk through"
    has_likelihood, n_uniforms, lanes = False, 1, 16

    def features(self, task: Any, columns: Any) -> dict[str, np.ndarray]:
        return {"cell": np.asarray(columns["cell"], np.int32) - 1}

    def start(self, p: Values, size: int) -> State:
        goals, domains = _own(p)
        pseudo, inside = REWARD * (goals[:, None, None] == LEADS_TO), domains[:, LEADS_TO]

        def practise(_: int, tables: tuple[Array, Array]) -> tuple[Array, Array]:
            critic, actor = tables
            errors = pseudo + p.gamma * inside * critic[:, LEADS_TO] - critic[..., None]
            expected = load_jax().nn.softmax(actor / p.temperature) * errors
            return critic + p.alpha_critic * expected.sum(axis=2), actor + p.alpha_actor * expected

        blank = jnp.zeros(domains.shape), jnp.zeros(inside.shape)
        critic, actor = load_jax().lax.fori_loop(0, p.practice.astype(int), practise, blank)
        return {
            "critic": jnp.concatenate([0 * critic[:1], critic]),
            "actor": jnp.concatenate([0 * actor[:1], actor]),
            "calls": jnp.zeros(domains.T.shape),
            "running": jnp.zeros((), int),
            "began": jnp.zeros((), int),
            "discount": jnp.ones(()),
        }

    def _control(self, p: Values, state: State, trial: Trial) -> Array:
        """Return the row of whoever makes this move."""
        cell = trial["cell"]
        calls = jnp.where(_own(p)[1][:, cell] & (p.subgoals > 0), state["calls"][cell], -jnp.inf)
        chances = (
            load_jax().nn.softmax(jnp.concatenate([state["actor"][0, cell], calls]) / p.temperature).cumsum()
        )
        drawn = (chances > trial["uniforms"][0] * chances[-1]).argmax()
        return jnp.where(state["running"] > 0, state["running"], jnp.maximum(drawn - _MOVES + 1, 0))

    def policy(self, p: Values, state: State, trial: Trial) -> Array:
        return load_jax().nn.log_softmax(
            state["actor"][self._control(p, state, trial), trial["cell"]] / p.temperature
        )

    def learned(self, p: Values, state: State, trial: Trial, chosen: Array) -> tuple[State, Latents]:
        (goals, domains), critic, cell = _own(p), state["critic"], trial["cell"]
        who, move, reward = self._control(p, state, trial), trial["choice"], REWARD * trial["reward"]
        there, going_on = jnp.asarray(LEADS_TO)[cell, move], reward == 0
        runs = (who > 0) & going_on & domains[who - 1, there]
        gain = jnp.where(who > 0, REWARD * (there == goals[who - 1]), reward)
        error = gain + p.gamma * jnp.where(who > 0, runs, going_on) * critic[who, there] - critic[who, cell]
        # The root learns about an option once that has ended, as if it had been one long move.
        began = jnp.where(state["running"] > 0, state["began"], cell)
        worth = state["discount"] * (reward + p.gamma * going_on * critic[0, there])
        late = ((who > 0) & ~runs) * (worth - critic[0, began])
        return {
            "critic": critic.at[who, cell]
            .add(p.alpha_critic * error)
            .at[0, began]
            .add(p.alpha_critic * late),
            "actor": state["actor"].at[who, cell, move].add(p.alpha_actor * error),
            "calls": state["calls"].at[began, who - 1].add(p.alpha_actor * late),
            "running": who * runs,
            "began": began,
            "discount": jnp.where(runs, state["discount"] * p.gamma, 1.0),
        }, {}


def _own(p: Values) -> tuple[Array, Array]:
    """Return the subgoals and the domains of a subject's options."""
    return jnp.where(p.subgoals == 2, *GOALS[::-1]), jnp.where(p.subgoals == 2, *DOMAINS[::-1])
