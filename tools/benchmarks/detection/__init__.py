"""How many faulty kernels `check` catches, and how many correct ones it rejects."""
