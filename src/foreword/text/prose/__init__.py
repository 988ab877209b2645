"""Raw prose: where its sentences and words end (Unicode's UAX 29), and how to space tokens again."""
