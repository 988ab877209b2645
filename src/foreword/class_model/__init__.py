"""The class-based model: an n-gram model over word classes."""
