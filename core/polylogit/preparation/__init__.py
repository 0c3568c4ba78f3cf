"""From a raw table to features and rows that can be fitted."""
