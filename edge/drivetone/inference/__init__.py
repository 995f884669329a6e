"""Model bundles and the runtimes that execute their networks."""
