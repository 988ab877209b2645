"""`--model auto`: the best mixture that a time budget buys."""
