"""Neural language models, on PyTorch."""
