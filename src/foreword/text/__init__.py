"""From files and strings to arrays of token ids."""
