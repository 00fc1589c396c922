"""Language models: the router over two tiers, the providers behind it, and the embedded engine."""
