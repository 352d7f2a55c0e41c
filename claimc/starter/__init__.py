"""What `claimc init` writes."""
