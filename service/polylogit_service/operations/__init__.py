"""What the service does, in plain values and with no HTTP, for the routes and the command line alike."""
