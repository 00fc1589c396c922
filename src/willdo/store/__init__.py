"""Tables and their queries, one noun a file. A query is a plain function that takes a transaction."""
