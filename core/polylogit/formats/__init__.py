"""A model as a document, as a file, and as a program for other runtimes."""
