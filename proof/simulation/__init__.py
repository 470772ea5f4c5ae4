"""The live scheduler's own code, on a simulated clock, network and API server. A seed picks the work and the faults."""
