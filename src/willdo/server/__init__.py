"""HTTP: AG-UI, the REST API, the page, and who may reach them."""
