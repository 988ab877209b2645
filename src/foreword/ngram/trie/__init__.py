"""The arrays that hold a back-off model, plain or compact."""
