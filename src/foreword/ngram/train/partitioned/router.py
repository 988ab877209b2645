"""Which hub or part holds the n-grams after each context."""

from typing import NamedTuple

import numpy as np

from foreword.runtime.arrays import Array, Ids, Ints, Mask
from foreword.text.wordtable import EOS

NOWHERE, ROOT = 0, 1  # the route of a context that nothing follows, and that of the empty one


class Router(NamedTuple):
    """Maps a context to its route: the number of the hub or the part that holds the n-grams after it."""

    keys: Ints  # hub << 32 | word, ascending: where a range of the words before that hub starts
    targets: Ids  # the route of each range
    is_hub: Mask  # for each route

    def extend(self, routes: Ids, words: Array) -> None:
        """Change the routes of some contexts, in place, to those with `words` prepended. Only hubs' routes change."""
        at = np.flatnonzero(self.is_hub.take(routes))
        routes[at] = self.targets[self.keys.searchsorted(routes[at].astype(np.int64) << 32 | words[at], "right") - 1]

    def routes_after(self, context: tuple[int, ...], vocabulary_size: int) -> Ids:
        """For each word w, the route of the context made by appending w to `context`."""
        routes = np.full(vocabulary_size, ROOT, np.uint32)
        routes[EOS] = NOWHERE
        self.extend(routes, np.arange(vocabulary_size))
        for word in reversed(context):
            self.extend(routes, np.broadcast_to(word, vocabulary_size))
        return routes
