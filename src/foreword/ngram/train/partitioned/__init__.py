"""Train an n-gram model that does not fit in memory, in parts that threads or a cluster's workers take.

docs/architecture.md explains rows, parts and hubs.
"""
