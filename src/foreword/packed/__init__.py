"""Arrays of numbers in few bits, which kernels read where they lie."""
