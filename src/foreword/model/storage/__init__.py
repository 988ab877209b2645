"""What the files of every kind share: the `Format` protocol, the stored lexicon, and any pretrained base."""
