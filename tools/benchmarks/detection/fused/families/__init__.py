"""One reference in each module, with the kernels that claim to compute it."""
