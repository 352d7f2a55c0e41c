"""The other tools, each installed into the cache folder when it is first needed."""
