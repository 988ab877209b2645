"""`train`, `load` and `mix`: choosing the kind of model that a caller means."""
