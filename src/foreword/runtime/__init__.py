"""What every floor needs from the machine: compiled kernels, threads, files, progress and options."""
