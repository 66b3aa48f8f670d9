"""The parts of `fusedloss.adapters.torch`."""
