"""A moving average of a network's weights (Polyak and Juditsky 1992), which is what is validated and kept.

It cancels the noise of the last steps, so the learning rate can stay high to the end.
"""

import copy

from foreword.neural.network import Network

_SPAN = 0.125  # of the run so far
_STEPS_BETWEEN_UPDATES = 16  # an update passes over the whole table


class Average:
    def __init__(self, network: Network) -> None:
        self._latest = network
        # Moving a copy to its device lays its weights out as cuDNN wants them.
        self.network = copy.deepcopy(network, {id(network.softmax): network.softmax}).to(network.device)

    def follow(self, steps: int) -> None:
        """Call this after each step, with the number so far."""
        interval = min(_STEPS_BETWEEN_UPDATES, 1 + steps // 200)
        if steps % interval == 0:
            share = min(1.0, interval / (_SPAN * steps))
            latest = self._latest.state_dict()
            for name, mean in self.network.state_dict().items():
                mean.lerp_(latest[name], share)
