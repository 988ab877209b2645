"""`train`, `load`, `mix` and `prune`: choosing the kind of model that a caller means."""
