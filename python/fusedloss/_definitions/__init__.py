"""Each loss's parameters, domain and documentation, shared by the kernels and the reference."""
