"""What follows the search. `restoration` finishes a CTC recogniser's text, and `evaluation` and `diff` judge it."""
