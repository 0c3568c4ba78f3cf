"""The polylogit service. This module stays empty, so that importing the client loads no server code."""
