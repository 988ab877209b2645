"""The files of `foreword decode`: utterances and references going in, and transcripts coming out."""
