"""The Open Inference Protocol (KServe V2), with its binary tensor extension."""
