"""`foreword serve`: a JSON API for models, and the page that uses it."""
