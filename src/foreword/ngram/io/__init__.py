"""N-grams as text: ARPA files and files of counts."""
