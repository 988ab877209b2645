"""The programs of KenLM and SRILM. Each module's `run` takes that program's own arguments."""
