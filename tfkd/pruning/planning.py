"""Choosing what to prune: always the step that loses least for the time that it saves."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

Plan = Mapping[Hashable, int]  # the option taken in each choice
REPRICING = 0.2  # once that share of the cost is gone, what each step would save has changed


@dataclass(frozen=True)
class Choice:
    """Ever smaller options for one part of a network, of which the first leaves it as it is."""

    sizes: Sequence[float]  # the cost is about linear in these, except that 0 may save more
    damages: Sequence[float]


def plan_within(choices: Mapping[Hashable, Choice], cost_of: Callable[[Plan], float], limit: float) -> Plan:
    """The least damage within `limit`, or the cheapest plan where none fits."""
    plan = dict.fromkeys(choices, 0)
    while (cost := cost_of(plan)) > limit:
        savings = {key: _savings(choice, key, plan, cost, cost_of) for key, choice in choices.items()}
        excess, before = cost - limit, dict(plan)
        while excess > max(0, (1 - REPRICING) * cost - limit):
            steps = [
                ((choice.damages[option] - choice.damages[plan[key]]) / min(saved, excess), saved, key, option)
                for key, choice in choices.items()
                for option in range(plan[key] + 1, len(choice.sizes))
                if (saved := savings[key][option] - savings[key][plan[key]]) > 0
            ]
            if not steps:
                break
            _, saved, key, plan[key] = min(steps, key=lambda step: step[0])
            excess -= saved
        if plan == before:
            break
    return plan


def _savings(choice: Choice, key: Hashable, plan: Plan, cost: float, cost_of: Callable[[Plan], float]) -> np.ndarray:
    """For each option, from the costs of the smallest one or two."""
    count = len(choice.sizes)
    priced = range(max(count - 1 - (choice.sizes[-1] == 0), plan[key] + 1), count)
    sizes = [-choice.sizes[option] for option in (plan[key], *priced)]
    return np.interp(np.negative(choice.sizes), sizes, [0, *(cost - cost_of({**plan, key: each}) for each in priced)])
