"""One module for each command. The engine is imported on use, so that `--help` stays quick."""
