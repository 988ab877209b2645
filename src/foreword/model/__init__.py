"""What a kind of model and a file format must supply, and the work that is written once on that."""
