"""What every floor needs from the machine: threads, clusters, memory, files, progress and options."""
