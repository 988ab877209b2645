"""`foreword report`: measure models on a text, compare them, and render the result as one HTML page."""
