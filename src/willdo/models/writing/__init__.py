"""From a `Request` to a body that the endpoint accepts and its window holds."""
