"""Sort and search int64 keys, in many subarrays per call."""
