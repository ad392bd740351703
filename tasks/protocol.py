"""What passes between a task and whoever does it. Every array has one row for each subject."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

NONE = -1
"""No option on a channel, or no response."""

EVIDENCE = "evidence"
"""The feature, one wide for each channel, that gives the sensory evidence for its response."""
STOP = "stop"
"""The feature that tells the subject to withhold the response."""
REVERSE = "reverse"
"""The feature that tells the subject to respond away from the evidence."""
ITEM, PROBE = "item", "probe"
"""What may have to be remembered, and what memory is compared with. Axes: ``place``, ``identity``."""
MARKER = "marker"
"""The sign beside an item: first that of a target, then that of one to ignore."""
IMAGE = "image"
"""Which whole stimulus is shown, of all those in the session whose response has to be learned."""
SLOT, PREVIEW = "slot", "preview"
"""The place that the image had when its set was first shown, and the showing of a new set."""
CARD = "card"
"""The value of a card in each dimension, numbered as on the key cards. Axes: ``dimension``, ``channel``."""
ATTRIBUTES = "attributes"
"""The value of a stimulus in each dimension. Axes: ``dimension``, ``value``."""
CONTEXT = "context"
"""The background, such as a colour, on which the rule may depend."""
STATE = "state"
"""Which of a few scenes is shown. What an action is worth there may change, or show only a step later."""
AMOUNT, CHANCE, EFFORT = "amount", "chance", "effort"
"""What each channel's offer is stated to pay, how likely that is, and what it costs. One wide for each."""


@dataclass(frozen=True)
class Display:
    """Everything that a task can show, which sets the size of a circuit.

    Attributes
    ----------
    channels : tuple of tuple of int
        For each response channel (a key, a side), the options that can appear on it.
    features : mapping of str to int
        Other stimulus features and their widths, such as ``{"cue": 1}``.
    axes : mapping of str to int
        The length of each axis of the features that are grids. A grid is flattened row by row.
    graded : bool
        Whether outcomes are gains and losses of any size, and not just rewards of 0 to 1.
    """

    channels: tuple[tuple[int, ...], ...]
    features: Mapping[str, int] = field(default_factory=dict)
    axes: Mapping[str, int] = field(default_factory=dict)
    graded: bool = False


@dataclass(frozen=True)
class Epoch:
    """A stretch of a trial during which the display does not change.

    Attributes
    ----------
    name : str
        Such as ``"interval"``, ``"choice"`` or ``"outcome"``. Manipulations can be limited to it.
    duration : float or ndarray, shape (subjects,)
        Seconds. With `respond`, the deadline.
    phase : str
        The part of the task, such as ``"train"``. Manipulations can be limited to it.
    options : ndarray of int, shape (subjects, channels), optional
        The option shown on each response channel, or `NONE`.
    features : mapping of str to ndarray, shape (subjects, width)
        The strength, from 0 to 1, of each other stimulus feature that is shown.
    respond : bool
        Whether a response is asked for. It ends the epoch.
    reward : ndarray, shape (subjects,), optional
        The outcome delivered now. 0 is a shown lack of reward; NaN or None is no feedback.
    active : ndarray of bool, shape (subjects,), optional
        Who takes part; by default everyone. The others skip the epoch.
    row : mapping of str to ndarray, shape (subjects,)
        The trial's columns that are settled before the response, such as ``coherence``. Abstract models
        read them. A circuit never does.
    loss : ndarray, shape (subjects,), optional
        Where outcomes are graded, the size of the loss within `reward`. The gain is their sum.
    """

    name: str
    duration: float | np.ndarray
    phase: str = ""
    options: np.ndarray | None = None
    features: Mapping[str, np.ndarray] = field(default_factory=dict)
    respond: bool = False
    reward: np.ndarray | None = None
    active: np.ndarray | None = None
    row: Mapping[str, np.ndarray] = field(default_factory=dict)
    loss: np.ndarray | None = None


@dataclass(frozen=True)
class Response:
    """What happened during an epoch.

    Attributes
    ----------
    channel : ndarray of int, shape (subjects,)
        The channel that responded, or `NONE`.
    rt : ndarray, shape (subjects,)
        Seconds from the start of the epoch; NaN without a response, or if the agent has no clock.
    measures : mapping of str to ndarray, shape (subjects,)
        Internal signals during the epoch. ``"dopamine"`` is the dopamine cells' mean rate in Hz for a
        circuit, and the summed prediction error for a model.
    """

    channel: np.ndarray
    rt: np.ndarray
    measures: Mapping[str, np.ndarray] = field(default_factory=dict)


class Agent(Protocol):
    """A batch of subjects: one circuit, or many copies of an abstract model."""

    n_subjects: int

    def present(self, epoch: Epoch) -> Response:
        """Live through an epoch."""
