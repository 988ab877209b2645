"""Train an n-gram model that does not fit in memory, in parts that threads or a cluster's workers take.

Each token makes a row: the n-gram of the top order that ends with it. Rows are divided by their context, read
backwards, so that an n-gram, its siblings and its left extensions share a part. Counting and smoothing are then local,
and use the same kernels. A context with too many rows for one part, a heavy hitter, is a *hub*: its rows are divided
again by the word before it, and its own n-grams, one for each word at most, are added up from its members. The empty
context is the first hub, and the unigrams are its n-grams. No skew can therefore make a part too large.

`splitter` shuffles the rows into parts, and `router` tells which part follows any context. `part_counts` counts them,
`part_probs` smooths the hubs and then the parts, and `disk_trie` joins all into one trie, in its place in the model's
file. A task reads `DiskArray`s, and writes new ones under fresh names or else the same bytes to the same place, so it
can run twice, on threads or on a cluster. The caller only plans the tasks. All hubs of one depth are taken together.
"""
