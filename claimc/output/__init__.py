"""What commands print and save."""
