"""What `polylogit predict` is made of."""
