"""A model as one SQL query. sqlglot, which spells and quotes it for each database, loads on first use."""
