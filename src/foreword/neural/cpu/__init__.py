"""Networks on NumPy and our own kernels, which is how they run unless a GPU is used. PyTorch is their twin."""
